"""A series into its parts: trend, cycles, level shifts, spikes and noise. It uses neither torch nor a model."""

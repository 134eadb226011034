"""The editing and the classification pipeline."""

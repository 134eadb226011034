"""What everything else stands on: series, their time axis, refusals, and the base of all checkpoints."""

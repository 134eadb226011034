"""Endless commands to editors that were never trained: what the condition finder learns from. See `README.md`."""

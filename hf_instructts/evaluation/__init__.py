"""Metrics, judges and plots."""

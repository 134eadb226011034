"""Implicit features: texts about a series for the classifier's prompt."""

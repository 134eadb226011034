"""Places: where an operation applies."""

"""The editors that are trained on series and their descriptions."""

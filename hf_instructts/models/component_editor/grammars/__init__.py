"""The words that the network marked as a number, a date, a place or a name, as exact values."""

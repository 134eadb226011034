"""The forms that series come in, other than a table with a `series` column. Each has a builder."""

"""Users' files, data sets and instruction wording."""

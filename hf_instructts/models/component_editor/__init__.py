"""The ready editor, which reads an instruction and edits any series with no training on it."""

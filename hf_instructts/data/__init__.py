"""Data sets: loading, splits, file formats, the published sets and the instructions' wording."""

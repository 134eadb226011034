"""The operations, with a file for each family."""

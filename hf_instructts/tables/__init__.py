"""Users' tables: reading them, finding their series, and writing them back."""

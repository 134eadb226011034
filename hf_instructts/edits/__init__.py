"""What can be done to a series. Nothing here uses torch or reads English."""

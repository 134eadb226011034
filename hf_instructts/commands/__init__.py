"""What each `instructts` subcommand does."""

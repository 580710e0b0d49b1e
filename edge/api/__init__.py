"""What a user's program calls. Nothing here prints, exits or changes that program's settings."""

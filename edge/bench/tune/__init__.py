"""`edge tune`: races between settings, and fresh rounds for the winner."""

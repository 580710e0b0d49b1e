"""The SQLite store of raw runs."""

"""What a worker runs between two marks."""

"""A file for each family of detectors."""

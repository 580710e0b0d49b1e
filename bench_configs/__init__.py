"""The suites and studies that ship with the package."""

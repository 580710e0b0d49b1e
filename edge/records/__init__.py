"""The typed values that pass between the packages. No logic and no numpy."""

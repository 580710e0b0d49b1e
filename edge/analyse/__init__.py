"""Pure functions from raw windows to figures and verdicts."""

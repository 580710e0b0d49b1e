"""Board profiles, model profiles and the starter model."""

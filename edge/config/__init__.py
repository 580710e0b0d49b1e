"""Suites, settings and profiles: YAML in, checked values out."""

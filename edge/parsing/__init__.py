"""Reads what people and exporters write: text, tables, YAML, labels and a model's metadata."""

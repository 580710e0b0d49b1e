"""The accuracy pass: match the data's classes to a model's outputs, then score every image."""

"""Photos with labelled boxes."""

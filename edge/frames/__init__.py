"""Camera, image files, video, the test pattern and labelled sets."""

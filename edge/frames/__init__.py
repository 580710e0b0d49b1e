"""Camera, image files, video, a test pattern and image lists. A frame is uint8 RGB (h, w, 3)."""

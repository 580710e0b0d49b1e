"""Camera, image files, video, a test pattern and image lists. A frame is uint8 RGB (h, w, 3)."""

import os

# We name each file or camera that fails, so the libraries' own logs only repeat it.
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
os.environ.setdefault("LIBCAMERA_LOG_LEVELS", "*:ERROR")

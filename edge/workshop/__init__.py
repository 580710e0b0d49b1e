"""Builds, trains, prunes and quantises networks. Needs the extra `workshop`."""

import os

# Each library reads its switch when it is imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["YOLO_OFFLINE"] = "true"
os.environ["YOLO_AUTOINSTALL"] = "false"
os.environ["YOLO_VERBOSE"] = "false"

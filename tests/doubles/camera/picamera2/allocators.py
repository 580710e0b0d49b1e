import os


class DmaAllocator:
    def __init__(self):
        if os.environ.get("FAKE_CAMERA") == "forbidden":
            raise PermissionError(13, "Permission denied", "/dev/dma_heap/vidbuf_cached")

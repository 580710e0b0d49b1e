"""The real ONNX Runtime, made to misbehave by a word in the model file's name.

killed, segfault, hangs, greedy   after a few inferences, so that the first check of the file passes
stillborn                         aborts while loading
chatty                            writes to descriptors 1 and 2
takes20ms                         each inference lasts that long
stutters                          every fourth inference burns 8 ms of CPU time
"""

import importlib
import itertools
import os
import re
import signal
import sys
import time
from pathlib import Path

sys.path.remove(str(Path(__file__).parent))
del sys.modules["onnxruntime"]
real = importlib.import_module("onnxruntime")

FAULTS = {
    "killed": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "segfault": lambda: os.kill(os.getpid(), signal.SIGSEGV),
    "hangs": lambda: time.sleep(3600),
    "greedy": lambda: bytearray(1 << 60),
}


class InferenceSession(real.InferenceSession):
    def __init__(self, path, *args, **kwargs):
        self.name = Path(path).stem
        self.calls = itertools.count()
        if "stillborn" in self.name:
            os.abort()
        if "chatty" in self.name:
            for descriptor in (1, 2):
                os.write(descriptor, b"GPU device discovery failed\n" * 10_000)
        super().__init__(path, *args, **kwargs)

    def run_with_iobinding(self, *args):
        call, until_s = next(self.calls), time.thread_time() + 0.008
        while "stutters" in self.name and call % 4 == 0 and time.thread_time() < until_s:
            pass
        if call == 5:
            for word, fault in FAULTS.items():
                if word in self.name:
                    fault()
        if delay := re.search(r"takes(\d+)ms", self.name):
            time.sleep(int(delay[1]) / 1000)
        super().run_with_iobinding(*args)


real.InferenceSession = InferenceSession

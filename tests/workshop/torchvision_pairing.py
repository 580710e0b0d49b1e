"""Lets PyPI's torchvision, built for CUDA, be imported beside a CPU build of PyTorch.

`make test-workshop` has each Python of its environment run this file at start-up.
With that pair torchvision's compiled operators do not load, and it fails on two that no
classifier uses.
"""

import sys


class DeclareMissingOperators:
    def find_spec(self, name, path, target=None):
        if name == "torchvision._meta_registrations":
            import torch

            for operator in ("nms", "qnms"):
                if not hasattr(torch.ops.torchvision, operator):
                    schema = "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor"
                    torch.library.define(f"torchvision::{operator}", schema)


sys.meta_path.insert(0, DeclareMissingOperators())

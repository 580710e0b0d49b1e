"""What quantising a file came to, and how the terminal and model.yaml word it."""

import math
from typing import Literal

from msgspec import Struct

Verdict = Literal["kept", "undecided", "rejected", "unchecked"]
Figure = Literal["accuracy", "mAP", "agreement"]


class Int8Outcome(Struct, frozen=True, kw_only=True):
    file: str = ""
    verdict: Verdict
    method: str
    layers: int = 0  # those with weights
    float_layers: int = 0
    measure: Figure | None = None
    photos: int = 0  # that judged it; the search saw none of them
    kept: float | None = None  # INT8's accuracy or mAP ÷ FP32's, or the agreement
    agreement: float | None = None
    drift: float | None = None  # of its answers from FP32's, on the search's photos
    fp32_accuracy: float | None = None
    default_kept: float | None = None  # by the runtime's own quantiser, left to its defaults

    def sentence(self) -> str:
        if self.drift is None and self.kept is None:
            return (
                "was calibrated without photos, so it is for timing only. To ship it, give --data."
            )
        how = f"({self.method}, {self.float_layers} of {self.layers} layers in float)."
        if self.kept is None:
            return f"has outputs {self.drift:.1%} from FP32's {how}{_ADVICE[self.verdict]}"
        what = "agreement with FP32" if self.measure == "agreement" else f"of FP32's {self.measure}"
        default = self.default_kept
        # A miss must not round up to the bar.
        kept = self.kept if self.verdict == "kept" else math.floor(self.kept * 1000) / 1000
        return (
            f"keeps {kept:.1%} {what} on {self.photos:,} held-out photos {how}"
            + ("" if default is None else f" The default quantiser keeps {default:.1%}.")
            + _ADVICE[self.verdict]
        )


_ADVICE = {
    "kept": "",
    "unchecked": " Nothing has judged what that costs, so check it on your own task.",
    "undecided": " That is under the bar, but could be chance. Check it on more photos.",
    "rejected": " That misses the bar, so it is rejected. Ship FP32, lower --keep, "
    "or train it for INT8 (`edge model train --qat`).",
}


def cautions(outcomes: list[Int8Outcome]) -> dict[str, str]:
    """For the variants that were handed over without having met the bar."""
    doubtful = (each for each in outcomes if each.verdict in ("undecided", "unchecked"))
    return {each.file: f"{each.file} {each.sentence()}" for each in doubtful}

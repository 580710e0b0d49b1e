"""How much of a short run's time is spent inside its windows."""

import json
import subprocess
import time
from statistics import median

from harness import EDGE, ROUNDS

COMMAND = [*EDGE, "run", "starter", "--rounds", "5", "--seconds", "0.5", "--threads", "1", "--json"]


def one_run():
    began_s = time.monotonic()
    output = subprocess.run(COMMAND, capture_output=True).stdout
    wall_s = time.monotonic() - began_s
    windows = json.loads(output)["raw"]["windows"]
    return sum(it["end_s"] - it["start_s"] for it in windows if it["work"]) / wall_s, wall_s


if __name__ == "__main__":
    shares, walls_s = zip(*(one_run() for _ in range(min(ROUNDS, 3))), strict=True)
    print(
        f"{median(shares):.0%} ({min(shares):.0%} to {max(shares):.0%}) of {median(walls_s):.1f} s"
    )

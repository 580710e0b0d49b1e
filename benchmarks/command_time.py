"""`edge measure`'s time for a command, beside hyperfine's. The two take turns."""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from functools import partial

from harness import EDGE, ratio, take_turns

COMMANDS = {
    "sleep": "sleep 0.05",
    "Python's start": shlex.join([sys.executable, "-c", "import json, logging, asyncio"]),
    "much output": "seq 10000000",
    "a pipeline": "sh -c 'seq 300000 | gzip | wc -c'",
}


def by_edge(command):
    flags = ["--rounds", "1", "--seconds", "0.5", "--power", "estimate", "--json"]
    done = subprocess.run(
        [*EDGE, "measure", *flags, "--", *shlex.split(command)], capture_output=True
    )
    return json.loads(done.stdout)["commands"][0]["seconds"]["value"]


def by_hyperfine(command):
    with tempfile.NamedTemporaryFile() as result:
        flags = ["-N", "--warmup", "2", "--runs", "8", "--export-json", result.name]
        subprocess.run(["hyperfine", *flags, command], capture_output=True, check=True)
        return json.load(result)["results"][0]["mean"]


def main():
    if not shutil.which("hyperfine"):
        print("Left out: hyperfine is not installed.")
        return
    for name, command in COMMANDS.items():
        times_s = take_turns({tool: partial(tool, command) for tool in (by_edge, by_hyperfine)})
        ours, theirs = times_s.values()
        print(f"{name}, {1000 * min(theirs):.0f} ms: {ratio(ours, theirs, 3)}", flush=True)


if __name__ == "__main__":
    main()

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers
from support import warm

TESTS = Path(__file__).parent
SHARED_DATA = TESTS.parent.parent / "shared" / "data"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# Hypothesis also draws literals from whichever modules are loaded, which would undo the seed.
providers._get_local_constants = providers.Constants
# A shell starts a background job with Ctrl-C ignored, and every command would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # as nohup does with this one


def _refuse_constant(name):
    raise ValueError(f"{name} is not JSON")


class Edge:
    """The command line, with a home and a /sys of its own."""

    def __init__(self, folder):
        self.home = folder / "home"
        self.sysfs = folder / "sys"
        self.home.mkdir()
        self.sysfs.mkdir()
        self.env = os.environ | {
            "EDGE_HOME": str(self.home),
            "EDGE_SYSFS": str(self.sysfs),
            "COLUMNS": "80",
            "PYTHONPATH": "",
            "PYTHONDONTWRITEBYTECODE": "",  # or each command would compile the package again
        }
        self.use_double("quiet_board")
        self.shorten(WARMUP_S=0.03, CPU_BASELINE_S=0.05)
        self.shorten(SENSOR_WINDOW_S=0.6, INSTANTS_WINDOW_S=0.6)

    def shorten(self, **waits):
        """Replace the package's constants of these names, in whichever module they are."""
        self.env["FAKE_WAITS"] = json.dumps(json.loads(self.env.get("FAKE_WAITS", "{}")) | waits)

    def take_real_time(self):
        del self.env["FAKE_WAITS"]

    def use_double(self, name, **variables):
        """Put tests/doubles/NAME ahead of the real modules and programs."""
        folder = TESTS / "doubles" / name
        for key in ("PYTHONPATH", "PATH"):
            self.env[key] = os.pathsep.join(filter(None, [str(folder), self.env[key]]))
        self.env |= {key: str(value) for key, value in variables.items()}

    def start(self, *args, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, "-P", "-m", "edge", *map(str, args)]
        return subprocess.Popen(command, env=self.env, text=True, **pipes | options)

    def __call__(self, *args, code=0, fresh=False, **options):
        """Run to the end. `fresh` is for a test of start-up or exit, which a fork would skip."""
        if not fresh and warm.can_fork(self.env, options):
            returncode, stdout, stderr = warm.run(list(map(str, args)), self.env, **options)
        else:
            with self.start(*args, **options) as process:
                try:
                    stdout, stderr = process.communicate(timeout=warm.LIMIT_S)
                finally:
                    process.kill()
            returncode = process.returncode
        assert "Traceback" not in stderr, stderr
        assert returncode == code, stdout[-2000:] + stderr
        return subprocess.CompletedProcess(args, code, stdout, stderr)

    def json(self, *args, code=0):
        return json.loads(self(*args, "--json", code=code).stdout, parse_constant=_refuse_constant)


@pytest.fixture
def edge(tmp_path):
    return Edge(tmp_path)


@pytest.fixture(scope="session")
def data():
    if not SHARED_DATA.is_dir():
        reason = "needs the reference models and photos in ../shared/data"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return SHARED_DATA

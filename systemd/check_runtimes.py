"""For install.sh: fail unless the command loads, and each installed runtime runs the starter."""

import sys

import edge.cli.run  # noqa: F401
from edge.doctor.devices import runtimes

START_AFRESH = (
    "If packages in /opt/edge were changed by hand, run `sudo ./install.sh --uninstall` and "
    "install again. Settings and results stay."
)

if __name__ == "__main__":
    errors = [
        f"error: {finding.check} cannot run the starter model: {finding.detail}"
        for finding in runtimes()
        if finding.status == "fail"
    ]
    if errors:
        sys.exit("\n".join([*errors, START_AFRESH]))

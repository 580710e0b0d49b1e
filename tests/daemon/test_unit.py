"""The unit's hardening must leave the camera, the sensor and the load of others in reach."""

import re
from pathlib import Path

UNIT = Path(__file__).parents[2] / "systemd" / "edge.service"


def test_the_unit_has_the_devices_groups_and_hides_no_device():
    settings = dict(re.findall(r"^(\w+)=(.*)$", UNIT.read_text(), re.MULTILINE))
    assert {"video", "i2c"} <= set(settings["SupplementaryGroups"].split())
    assert not {"PrivateDevices", "ProtectClock", "ProcSubset"} & settings.keys()

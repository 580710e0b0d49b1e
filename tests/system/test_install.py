"""install.sh on Bookworm. What needs a running systemd is in test_service.py."""

import pytest
import yaml
from support import piwheels
from system import images
from system.boards import BRIEF, MEASURED, sh, wait_for

SETTINGS = "/etc/edge/settings.yaml"
SOURCE = "/home/alice/edge-profiler"
MODEL = "/var/lib/edge/models/tiny.onnx"


def snapshot(board):
    """Each file that install.sh could touch, with its inode, size, mode, owner and time."""
    places = "/etc /opt /usr/local /var/lib/edge /home"
    find = f"find {places} -not -type d -not -path /etc/.pwd.lock -printf '%p %i %s %m %u %T@\\n'"
    return set(board(find, code=None).splitlines())


def new_version(board):
    board(f"echo '__version__ = \"99.0\"' > {SOURCE}/edge/__init__.py")


def store_a_run(board, tiny):
    board.write(MODEL, tiny, "alice")
    return board.json(f"edge run {MODEL} {BRIEF}", code=MEASURED)["id"]


def test_shellcheck():
    sh("shellcheck", images.CHECKOUT / "install.sh", images.RIG / "make-root.sh")


def test_first_install_keeps_the_systems_numpy_and_a_second_changes_nothing(board):
    options = "--ina219 0.1 --every 1h --nightly 2:05"
    board.install(options)

    numpy = "-c 'import numpy; print(numpy.__file__)'"
    assert board(f"/opt/edge/current/bin/python {numpy}") == board(f"python3 {numpy}")
    assert set(board("id -nG alice").split()) == {"alice", "edge", "i2c", "video"}
    assert yaml.safe_load(board(f"cat {SETTINGS}")) == {
        "sensor": {"source": "ina219", "shunt_ohms": 0.1},
        "daemon": {"suite": "quick", "every": "1h"},
    }
    assert "\n05 2 * * * edge " in board("cat /etc/cron.d/edge")
    assert board(f"find {SOURCE} -user root") == ""

    before = snapshot(board)
    for again in (options, ""):
        assert "Nothing to change." in board.install(again).stdout
    assert snapshot(board) == before

    board.write("/opt/edge/current/lib/python3.11/site-packages/numpy/__init__.py", "")
    board.install("--every off --nightly off")
    assert board(f"/opt/edge/current/bin/python {numpy}") == board(f"python3 {numpy}")
    assert yaml.safe_load(board(f"cat {SETTINGS}"))["daemon"] == {"suite": "quick"}
    assert not board.succeeds("test -e /etc/cron.d/edge")


def test_a_dry_run_needs_no_root_and_changes_nothing(board):
    before = snapshot(board)
    plan = board(f"{SOURCE}/install.sh --dry-run --ina219 0.01 --nightly 02:30", user="alice")
    assert "Would write /etc/cron.d/edge" in plan
    assert "Would write" in board.install("--dry-run").stdout
    assert snapshot(board) == before

    board.install()
    before = snapshot(board)
    assert board.install("--dry-run").stdout == "Nothing to change.\n"
    assert "Would remove /opt/edge" in board.install("--dry-run --uninstall").stdout
    assert snapshot(board) == before


def test_bad_options_are_refused_before_any_change(board):
    before = snapshot(board)
    for options, hint in {
        "--ina219 0": "R100",
        "--ina219 R100": "R100",
        "--ina219 100": "R100",
        "--ina219": "needs a value",
        "--every hourly": "1h",
        "--nightly 24:00": "23:59",
        "--nightly '2:30 * root id'": "23:59",
        "--user nobody-here": "no user",
        "--nighty 2:30": "unknown option",
    }.items():
        assert hint in board.install(options, code=2).stderr
    assert "sudo" in board.run(f"{SOURCE}/install.sh", "alice", code=2).stderr
    assert snapshot(board) == before


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_options_edit_only_their_own_settings(board, newline):
    lines = ["# lab", "sensor:", "  source: ina219", "  address: 0x41", "  shunt_ohms: 0.1"]
    lines += ["# patient", "lock_wait_s: 900  # seconds", "daemon: {suite: camera, every: 2h}"]
    board.write(SETTINGS, newline.join(lines).encode())
    board.install("--ina219 0.01")

    text = board(f"cat {SETTINGS}")
    assert [lines[0], *lines[5:]] == [line for line in text.splitlines() if line in lines]
    assert yaml.safe_load(text)["sensor"] == {"source": "ina219", "address": 65, "shunt_ohms": 0.01}


def test_i2c_is_enabled_only_for_a_sensor(board):
    double = '#!/bin/sh\n[ "$2" = get_i2c ] && echo 1 || echo "$@" >> /raspi-config.log\n'
    board.run("install /dev/stdin /usr/bin/raspi-config", input=double)
    board.install()
    board.install("--ina219 0.01")
    assert board("cat /raspi-config.log") == "nonint do_i2c 0"


def test_an_upgrade_keeps_settings_results_and_runtimes(board, tiny):
    board.install("--nightly 02:30")
    run_id = store_a_run(board, tiny)
    board(f"echo '# mine' | tee -a {SETTINGS} /etc/edge/suites/nightly.yaml")
    kept = f"cat {SETTINGS} /etc/edge/suites/nightly.yaml /etc/cron.d/edge"
    kept += "; /opt/edge/current/bin/python -m pip freeze --exclude edge-profiler"
    before = board(kept)
    old_edge, old_version = board("readlink -f /usr/local/bin/edge"), board("edge --version")

    new_version(board)
    board.install()

    assert board("edge --version").endswith("99.0")
    assert board(f"{old_edge} --version") == old_version  # a run may still be using it
    assert board(kept) == before
    assert [run["id"] for run in board.json("edge history")] == [run_id]

    board(f"echo >> {SOURCE}/README.md")
    board.install()
    assert len(board("ls /opt/edge/releases").split()) == 2


@pytest.mark.parametrize(
    "damage",
    [
        f"sed -i 's/^    smbus2.*/    smbus2>=999/' {SOURCE}/setup.cfg",
        f"echo 'raise SystemExit(1)' > {SOURCE}/edge/cli/run.py",
        f"truncate --size 999 {SOURCE}/profiles/starter/*.tflite",
        f"truncate --size 999 {SOURCE}/profiles/starter/*.onnx",
    ],
    ids=["pip fails", "it does not start", "LiteRT runs no model", "ONNX Runtime runs no model"],
)
def test_a_failed_upgrade_changes_nothing(board, damage):
    board.install()
    board(damage)
    before = snapshot(board)
    assert "is unchanged" in board.install("--every 1h", code=1).stderr
    assert snapshot(board) == before


@pytest.mark.parametrize("is_upgrade", [False, True])
def test_piwheels_flatbuffers_is_replaced_though_pip_still_offers_it(board, is_upgrade):
    board.install()
    for name, text in piwheels.FILES.items():
        board.write(f"/srv/piwheels/{name}", text)
    wheel = f"/opt/wheels/flatbuffers-{piwheels.VERSION}-py3-none-any.whl"
    board(f"cd /srv/piwheels && python3 -m zipfile --create {wheel} *")
    board("/opt/edge/current/bin/python -m pip install --upgrade flatbuffers")
    assert "piwheels" in board("edge doctor", user="alice", code=1)

    if is_upgrade:
        new_version(board)
    board.install()

    findings = board.json("edge doctor", code=None)["findings"]
    assert [each["status"] for each in findings if each["check"] == "LiteRT"] == ["ok"]


def test_bad_settings_stop_an_upgrade_with_their_cause(board):
    board.install()
    board.write(SETTINGS, "deamon: {every: 1h}")
    assert "daemon" in board.install("--nightly 02:30", code=1).stderr
    assert not board.succeeds("test -e /etc/cron.d/edge")


def test_a_killed_upgrade_leaves_the_old_version_and_can_be_repeated(board):
    board.install()
    old_version = board("edge --version")
    new_version(board)
    with board.start(f"exec setsid --wait sh -c 'echo $$; exec {SOURCE}/install.sh'") as upgrade:
        group = upgrade.stdout.readline().strip()
        assert upgrade.stdout.readline().startswith("Build")
        wait_for(lambda: len(board("ls /opt/edge/releases").split()) == 2, "the new release")
        board(f"kill -KILL -- -{group}")

    assert board("edge --version") == old_version
    board.install()
    assert board("edge --version").endswith("99.0")

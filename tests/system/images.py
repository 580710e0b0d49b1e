"""The boards' file systems. Each is built once, and cached under a hash of what it is made from."""

import fcntl
import hashlib
import os
import shlex
import shutil
import ssl
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from system.boards import Container, mount_layers, sh

RIG = Path(__file__).parent / "rig"
CHECKOUT = RIG.parents[2]
CACHE = Path(os.environ.get("EDGE_TEST_CACHE", "/var/cache/edge-system-tests"))
INSTALLED = (
    "LICENSE README.md bench_configs edge install.sh profiles pyproject.toml setup.cfg systemd"
)


def cached(name, inputs, build):
    """The folder that `build` fills from `inputs`. It replaces those made from other inputs."""
    folder = CACHE / f"{name}@{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}"
    CACHE.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            for stale in CACHE.glob(f"{name}@*"):
                shutil.rmtree(stale)
            folder.mkdir()
            build(folder)
            (folder / "complete").touch()
    return folder


@cache
def mirror():
    """The Debian mirror that this machine's apt uses."""
    found = sh("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    assert found, "the system tests need a Debian host, after `apt-get update`"
    return found[0]


def ssh_key():
    def build(folder):
        sh("ssh-keygen", "-t", "ed25519", "-N", "", "-f", folder / "key")

    return cached("key", (), build) / "key"


@cache
def source_archive():
    """What install.sh reads of the checkout."""
    same_bytes = ["--sort=name", "--mtime=2026-01-01", "--exclude=__pycache__"]
    return subprocess.check_output(["tar", "-cC", CHECKOUT, *same_bytes, *INSTALLED.split()])


def base_root(suite):
    """Debian, with the users alice, who may sudo, and bob."""

    def build(folder):
        root = folder / "root"
        sh(RIG / "make-root.sh", suite, root, mirror())
        for home in ("root", "home/alice"):
            sh("install", "-D", "-m644", f"{ssh_key()}.pub", root / home / ".ssh/authorized_keys")
        sh("chroot", root, "chown", "-R", "alice:", "/home/alice")
        # The board reaches the package index the way this machine does.
        settings = sh(sys.executable, "-m", "pip", "config", "list").splitlines()
        index = [
            line.split(".", 1)[1].replace("'", "") for line in settings if ".index-url=" in line
        ]
        shutil.copy(ssl.get_default_verify_paths().cafile, root / "etc/ssl/rig.pem")
        lines = ["[global]", "cert=/etc/ssl/rig.pem", "timeout=120", *index[-1:]]
        (root / "etc/pip.conf").write_text("\n".join(lines))
        if suite == "trixie":
            pip = "python3 -m pip install --break-system-packages picamera2 numpy==2.2.4"
            sh("chroot", root, "env", "-i", "PATH=/usr/bin", *shlex.split(pip))

    files = [path for path in sorted(RIG.rglob("*")) if path.is_file() and path.suffix != ".pyc"]
    return cached(suite, ([path.read_bytes() for path in files], ssh_key()), build) / "root"


# Boards are offline, and an emulator takes ten times as long over pip. So install.sh runs here
# once, online, and all that it made is then removed but for apt's packages and the built release.
PREPARE = """
set -e
/opt/edge/current/bin/python -m pip download --quiet --dest /opt/wheels setuptools flatbuffers
/opt/edge/current/bin/python -m pip download -q -d /opt/wheels --no-deps openvino openvino-telemetry
printf '[global]\\nno-index=true\\nfind-links=/opt/wheels\\n' > /etc/pip.conf
mv /opt/edge/releases /opt/releases
/home/alice/edge-profiler/install.sh --uninstall
mkdir /opt/edge && mv /opt/releases /opt/edge
rm -r /etc/edge /var/lib/edge /etc/sysusers.d/edge.conf /etc/tmpfiles.d/edge.conf
usermod --groups '' alice
userdel edge
"""


def layers(suite):
    """A board on which install.sh has yet to run, with the checkout in alice's home."""
    base = base_root(suite)

    def build(folder):
        with Container(folder / "board", ssh_key(), [base], online=True) as board:
            board.run("mkdir edge-profiler; tar -xC edge-profiler", "alice", input=source_archive())
            (folder / "install.log").write_text(board.install().stdout)
            board.run(PREPARE)

    return [cached(f"{suite}-prepared", (base, source_archive()), build) / "board/top", base]


def guest_disk():
    stack = layers("trixie")

    def build(folder):
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            format_disk = shlex.join(["mke2fs", "-qt", "ext4", "-d", f"{scratch}/root"])
            script = f"{mount_layers(stack, Path(scratch))} && {format_disk} disk 4G"
            sh("unshare", "--mount", "sh", "-c", script, cwd=folder)

    return cached("disk", stack, build) / "disk"

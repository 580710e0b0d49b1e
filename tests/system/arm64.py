"""An arm64 Debian with the wheel installed, run by qemu-user as a Pi 5's CPU or a Pi 4's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from system import images
from system.boards import DIES_WITH_US, sh

RELEASES = {"bookworm": ("3.11", "1.24.2", 36), "trixie": ("3.13", "2.2.4", 41)}  # last: glibc 2.x

# The kernel cannot start an arm64 program, so this stands in for Python, in workers too.
PYTHON = """#!/qemu /bin/sh
exec /qemu -0 /venv/bin/python /usr/bin/python3 "$@"
"""

# XNNPACK picks its kernels by /proc/cpuinfo, and crashes on an x86's.
CORE = """processor\t: {}
Features\t: {}
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x4
CPU part\t: {}
CPU revision\t: 1

"""
CPUS = {
    "cortex-a76": (
        "fp asimd aes pmull sha1 sha2 crc32 atomics fphp asimdhp asimdrdm lrcpc dcpop asimddp",
        "0xd0b",
    ),
    "cortex-a72": ("fp asimd evtstrm crc32 cpuid", "0xd08"),  # a Pi 4's, without FP16
}


class Arm:
    def __init__(self, root, cpu="cortex-a76"):
        self.root, self.cpu = root, cpu
        cores = (CORE.format(number, *CPUS[cpu]) for number in range(os.cpu_count()))
        (root / cpu).write_text("".join(cores))

    def __call__(self, command, code=(0,)):
        libraries = ":".join(f"/usr/lib/aarch64-linux-gnu/{name}" for name in ("blas", "lapack"))
        script = f"""
            mount -t proc proc {self.root}/proc
            mount --bind {self.root}/{self.cpu} {self.root}/proc/cpuinfo
            mount -t sysfs -o ro sysfs {self.root}/sys
            exec env -i QEMU_CPU={self.cpu} LD_LIBRARY_PATH={libraries} EDGE_HOME=/edge HOME=/root \
                /usr/sbin/chroot {self.root} /venv/bin/python {command}
        """
        unshare = [*DIES_WITH_US, "unshare", "--mount", "--net", "sh", "-ec", script]
        result = subprocess.run(unshare, capture_output=True, text=True, timeout=900)
        assert result.returncode in code, (result.returncode, result.stderr[-3000:])
        return result.stdout.strip()

    def pip(self, command):
        (wheel,) = self.root.glob("wheels/pip-*.whl")
        return self(f"/wheels/{wheel.name}/pip {command}")


def arm_root(suite):
    python, numpy, glibc = RELEASES[suite]

    def build(folder):
        root = folder / "root"
        packages = "--include=dash,libstdc++6,python3-numpy"
        options = [
            "--quiet",
            "--variant=extract",
            "--arch=arm64",
            '--aptopt=APT::Sandbox::User "root"',
        ]
        sh("mmdebstrap", *options, packages, suite, root, images.mirror())
        for name in ("bin", "lib"):
            if not (root / name).exists():
                (root / name).symlink_to(f"usr/{name}")
        for name in ("proc", "sys", "tmp", "data", "venv/bin", "source"):
            (root / name).mkdir(parents=True, exist_ok=True)
        shutil.copy("/usr/bin/qemu-aarch64-static", root / "qemu")
        (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
        (root / "venv/pyvenv.cfg").write_text("home=/usr/bin\ninclude-system-site-packages=true\n")
        sh("install", "/dev/stdin", root / "venv/bin/python", input=PYTHON)

        pip = [sys.executable, "-m", "pip"]
        subprocess.run(["tar", "-xC", root / "source"], input=images.source_archive(), check=True)
        sh(*pip, "wheel", "--no-deps", "--wheel-dir", root / "wheels", root / "source")
        platforms = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, glibc + 1))]
        (wheel,) = root.glob("wheels/*.whl")
        wanted = [f"{wheel}[openvino]", f"numpy=={numpy}", "pip"]
        target = [
            f"--python-version={python}",
            *(f"--platform={name}_aarch64" for name in platforms),
        ]
        sh(*pip, "download", "--only-binary=:all:", "--dest", root / "wheels", *target, *wanted)
        packages = f"'edge-profiler[openvino]' numpy=={numpy}"
        Arm(root).pip(f"install --no-compile --no-index -f /wheels {packages}")

    inputs = (images.source_archive(), Path(__file__).read_text())
    return images.cached(f"{suite}-arm64", inputs, build) / "root"

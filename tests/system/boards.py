"""Test boards, reached over ssh: a container, which is quick, and a guest, which boots."""

import json
import shlex
import socket
import subprocess
import time
from pathlib import Path

# Nothing outlives the tests, however they end.
DIES_WITH_US = ["setpriv", "--pdeathsig", "KILL"]

BRIEF = "--rounds 1 --seconds 0.1 --threads 1"
MEASURED = (0, 4)  # exit codes: other work on this machine may spoil a row


def sh(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{command}\n{result.stdout[-4000:]}{result.stderr[-4000:]}"
    return result.stdout


def wait_for(condition, what, timeout_s=600, pause=lambda: time.sleep(1)):
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, f"waited {timeout_s} s for {what}"
        pause()
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def mount_layers(layers, folder):
    """A shell command that stacks `layers` (top first) at folder/root. Writes go to folder/top."""
    for name in ("top", "work", "root"):
        (folder / name).mkdir(parents=True)
    lower = ":".join(map(str, layers))
    options = f"lowerdir={lower},upperdir={folder}/top,workdir={folder}/work,volatile"
    return shlex.join(["mount", "-t", "overlay", "overlay", "-o", options, f"{folder}/root"])


class Board:
    def __init__(self, folder, key):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.options = {
            "IdentityFile": key,
            "BatchMode": "yes",
            "StrictHostKeyChecking": "no",
            "UserKnownHostsFile": "/dev/null",
            "LogLevel": "ERROR",
            "HostName": "127.0.0.1",
        }

    @property
    def ssh_arguments(self):
        return ["-F/dev/null", *(f"-o{name}={value}" for name, value in self.options.items())]

    def start(self, command, user="root", **options):
        """Run `command` in a fresh login of `user`."""
        if user != "root":
            command = shlex.join(["runuser", "--login", user, "--command", command])
        shared = ["-oControlMaster=auto", "-oControlPersist=60", f"-S{self.folder}/ssh"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        ssh = ["ssh", *self.ssh_arguments, *shared, "root@board", command]
        return subprocess.Popen(ssh, **{"text": True, **pipes, **options})

    def run(self, command, user="root", code=0, input=""):
        """`code` is the exit code to expect, or several, or None for any."""
        with self.start(command, user, text=isinstance(input, str)) as process:
            try:
                stdout, stderr = process.communicate(input, timeout=900)
            finally:
                process.kill()
        report = f"{command}\nexit code {process.returncode}\n{stdout[-4000:]}{stderr[-4000:]}"
        assert code is None or process.returncode in ([code] if type(code) is int else code), report
        assert code is None or "Traceback" not in str(stderr), report
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def __call__(self, command, **options):
        return self.run(command, **options).stdout.strip()

    def succeeds(self, command, user="root"):
        return self.run(command, user, code=None).returncode == 0

    def json(self, command, user="alice", **options):
        return json.loads(self(f"{command} --json", user=user, **options))

    def write(self, path, content, user="root"):
        self.run(f"mkdir -p {Path(path).parent} && cat > {path}", user, input=content)

    def install(self, options="", code=0):
        return self.run(f"cd edge-profiler && sudo ./install.sh {options}", "alice", code)

    def stop(self):
        """Cut the power."""
        self.process.kill()
        self.process.wait()
        (self.folder / "ssh").unlink(missing_ok=True)

    def _boot(self, command):
        with (self.folder / "console.log").open("a") as log:
            self.process = subprocess.Popen(
                [*DIES_WITH_US, *map(str, command)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _is_up(self, condition):
        assert self.process.poll() is None, (self.folder / "console.log").read_text()
        return condition()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()


class Container(Board):
    """A root in namespaces of its own, with no init and, unless `online`, no network."""

    def __init__(self, folder, key, layers, online=False):
        super().__init__(folder, key)
        script = f"""
            {mount_layers(layers, folder)}
            cd {shlex.quote(str(folder))}/root
            mount -t proc proc proc
            mount -t sysfs -o ro sysfs sys
            mount -t tmpfs -o mode=755 tmpfs run
            mount -t tmpfs tmpfs dev/shm
            mount -t devpts -o newinstance,ptmxmode=666,gid=5 devpts dev/pts
            mount --bind dev/pts/ptmx dev/ptmx
            mkdir run/sshd
            {"" if online else "ip link set lo up"}
            hostname {folder.name}
            echo 127.0.0.1 localhost {folder.name} > etc/hosts
            exec chroot . bash -c 'touch /run/ready; sleep infinity & wait'
        """
        namespaces = ["--mount", "--pid", "--ipc", "--uts", *([] if online else ["--net"])]
        self._boot(["unshare", *namespaces, "--kill-child", "sh", "-ec", script])
        init = wait_for(lambda: self._is_up(self._ready_init), "the container")
        self.enter = ["nsenter", f"--target={init}", "--all", "--root", "--wd"]
        self.options["ProxyCommand"] = shlex.join([*self.enter, "/usr/sbin/sshd", "-i"])

    def _ready_init(self):
        found = subprocess.run(
            ["pgrep", "-P", str(self.process.pid)], capture_output=True, text=True
        )
        init = found.stdout.strip()
        return init and Path(f"/proc/{init}/root/run/ready").exists() and init


class Guest(Board):
    """A virtual machine with systemd. Its network carries our ssh connection and nothing else."""

    def __init__(self, folder, key, root, disk):
        super().__init__(folder, key)
        (kernel,) = root.glob("boot/vmlinuz-*")
        (initrd,) = root.glob("boot/initrd.img-*")
        sh("qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", disk, folder / "disk")
        machine = ["qemu-system-x86_64", "-cpu", "max", "-display", "none", "-monitor", "none"]
        machine += ["-no-reboot", "-kernel", kernel]
        # An emulated guest's clock counts instructions, so a busy host trips none of its timeouts.
        speed = ["-accel", "kvm", "-smp", 2] if _kvm_boots(machine) else ["-icount", "shift=0"]
        self._qemu = [
            *machine,
            *speed,
            *("-m", "3G"),
            *("-initrd", initrd, "-serial", "stdio", "-device", "virtio-rng"),
            *(
                "-append",
                "root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off preempt=full",
            ),
            *("-drive", f"file={folder}/disk,if=virtio"),
        ]
        self.power_on()

    def wait_for(self, condition, what):
        """Pauses by the guest's own clock, or a slow guest would do little but answer us."""
        return wait_for(condition, what, pause=lambda: self.run("sleep 2"))

    def power_on(self):
        port = self.options["Port"] = free_port()
        self.options["ConnectTimeout"] = 20
        network = f"user,model=virtio,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:{port}-:22"
        self._boot([*self._qemu, "-nic", network])
        wait_for(lambda: self._is_up(lambda: self.succeeds("true")), "the guest to boot")
        self.run("systemctl is-system-running --wait", code=None)


def _kvm_boots(machine):
    """Inside some virtual machines /dev/kvm opens, yet runs no kernel.

    With no disk, a kernel that does run panics at once, and qemu ends.
    """
    probe = ["timeout", "6", *machine, "-accel", "kvm", "-nic", "none", "-append", "panic=-1"]
    return subprocess.run(probe, capture_output=True).returncode == 0

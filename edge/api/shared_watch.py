"""One watch for all of a program's spans. Sampling costs energy, so it stops after the last."""

import os
import platform
import threading
import time
from contextlib import suppress

from edge.config.places import places, sysfs_root
from edge.config.settings import SETTINGS_VARIABLE
from edge.errors import EdgeError
from edge.meter.watch import Watch

LINGER_S = 2.0
_RUNS_SEARCHED = 200
_SETTLED_IDLE_METHOD = 2


class SharedWatch:
    def __init__(self, key: object, power: str | None) -> None:
        self.pid = os.getpid()
        self.watch = Watch(power).__enter__()
        self.borrowers = 0
        self._key = key
        self._returned_s = time.monotonic()
        self._idle_w = self.watch.wattmeter.idle_w
        threading.Thread(target=self._close_when_unused, daemon=True).start()

    def give_back(self) -> None:
        with _turn:
            self.borrowers -= 1
            self._returned_s = time.monotonic()

    def idle_w(self) -> float | None:
        """The estimate's own, or the latest that a run on this board took from this sensor."""
        if self._idle_w is None:
            with suppress(EdgeError, OSError):
                self._idle_w = _stored_idle_w(self.watch)
        return self._idle_w

    def _close_when_unused(self) -> None:
        while True:
            time.sleep(LINGER_S / 2)
            with _turn:
                if not self.borrowers and time.monotonic() - self._returned_s >= LINGER_S:
                    del _watches[self._key]
                    break
        self.watch.__exit__()


def borrow_watch(power: str | None) -> SharedWatch:
    key = (power, _settings_stamp(), sysfs_root())
    with _turn:
        if key not in _watches:
            _watches[key] = SharedWatch(key, power)
        _watches[key].borrowers += 1
        return _watches[key]


def _settings_stamp() -> tuple[object, int | None]:
    path = os.environ.get(SETTINGS_VARIABLE) or places().settings_file
    try:
        return path, os.stat(path).st_ctime_ns  # noqa: PTH116
    except OSError:
        return path, None


def _stored_idle_w(watch: Watch) -> float | None:
    from edge.store.store import open_store

    with open_store(write=False) as store:
        for run in store.select(
            "hostname = ? AND origin != 'import' ORDER BY seq DESC LIMIT ?",
            platform.node(),
            _RUNS_SEARCHED,
            skip_damaged=True,
        ):
            is_settled = run.conditions.method >= _SETTLED_IDLE_METHOD
            if is_settled and run.power.idle_w and run.power.source == watch.meter.source:
                # The PMIC's watts go through a fit, which a calibration may have changed since.
                fit = watch.wattmeter.fit
                if fit is None or store.load(run.id).plan.profile.pmic == fit:
                    return run.power.idle_w
    return None


def _after_fork() -> None:
    global _turn
    _turn = threading.RLock()
    _watches.clear()


_watches: dict[object, SharedWatch] = {}
_turn = threading.RLock()  # a signal handler may measure too
os.register_at_fork(after_in_child=_after_fork)

"""Notices when the suite or one of its model files has changed, and has stopped changing."""

import time
from dataclasses import dataclass

from edge.config.model_files import models_under
from edge.config.places import places
from edge.config.suite import Options
from edge.config.targets import DEFAULT_SUITE, resolve
from edge.errors import EdgeError, explained

SETTLE_S = 3.0

_SHORTEST_GAP_S, _LONGEST_GAP_S = 3.0, 60.0
_CPU_SHARE = 0.001  # a big models folder is looked at less often


@dataclass(frozen=True)
class Job:
    targets: tuple[str, ...]
    series: str
    fingerprint: str


class SuiteWatch:
    def __init__(self, suite: str) -> None:
        self._suite = suite
        self._seen: Job | str | None = None
        self._seen_since_s = 0.0
        self._looked_s = 0.0
        self._next_look_s = 0.0

    @property
    def job(self) -> Job | None:
        """None while the files are changing, or wrong."""
        return self._seen if isinstance(self._seen, Job) and self._is_settled() else None

    @property
    def problem(self) -> str | None:
        """A half-copied bundle is no problem yet."""
        return self._seen if isinstance(self._seen, str) and self._is_settled() else None

    def poll(self, now_s: float) -> None:
        if now_s >= self._next_look_s:
            self.look(now_s)

    def look(self, now_s: float) -> None:
        cpu_before_s = time.process_time()
        try:
            seen: Job | str = job_for(self._suite)
        except (EdgeError, OSError) as error:
            seen = explained(error)
        if seen != self._seen:
            self._seen, self._seen_since_s = seen, now_s
        self._looked_s = now_s
        gap_s = (time.process_time() - cpu_before_s) / _CPU_SHARE
        gap_s = min(_LONGEST_GAP_S, max(_SHORTEST_GAP_S, gap_s))
        self._next_look_s = now_s + (gap_s if self._is_settled() else SETTLE_S)

    def _is_settled(self) -> bool:
        return self._looked_s >= self._seen_since_s + SETTLE_S


def job_for(suite: str) -> Job:
    if suite != DEFAULT_SUITE:
        request = resolve([suite], Options())
        return Job((suite,), f"daemon-{request.name}", request.fingerprint())
    # With the default settings, a model that is copied to the board gets profiled.
    folder = places().models_dir
    targets = (suite, str(folder)) if folder.is_dir() and any(models_under(folder)) else (suite,)
    return Job(targets, f"daemon-{suite}", resolve(targets, Options()).fingerprint())

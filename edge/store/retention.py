"""Thins the daemon's scheduled runs, which would otherwise fill the SD card."""

from edge.store.store import Store

# Both limits are counts, so a clock that jumps cannot age a run out.
_THIN = """
WITH scheduled AS (SELECT seq, started, status FROM runs WHERE scheduled AND origin = 'daemon'),
recent AS (SELECT seq FROM scheduled ORDER BY seq DESC LIMIT :runs),
daily AS (
    SELECT max(seq) AS seq FROM scheduled WHERE status = 'complete'
    GROUP BY substr(started, 1, 10) ORDER BY seq DESC LIMIT :days
)
DELETE FROM runs
WHERE seq IN (SELECT seq FROM scheduled EXCEPT SELECT seq FROM recent EXCEPT SELECT seq FROM daily)
    AND id NOT IN (SELECT run FROM baselines)
"""


def thin(store: Store, keep_runs: int, keep_days: int) -> None:
    """Keep the latest `keep_runs`, and the last complete run of each of `keep_days` days."""
    with store.connection:
        store.connection.execute(_THIN, {"runs": keep_runs, "days": keep_days})

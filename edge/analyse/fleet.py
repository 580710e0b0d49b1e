"""How a series' variants spread across boards, and which boards stand out."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from statistics import median

from edge.analyse.baseline import Key, by_variant, identity
from edge.errors import ExitCode
from edge.records.board import Basis
from edge.records.fleet import Board, Fleet, FleetVariant, Outlier, Spread
from edge.records.results import Interval, Row, Summary

LEAST_BOARDS_FOR_OUTLIERS = 3
LEAST_OUTLIER_CHANGE = 0.05
OUTLIER_DEVIATIONS = 3.5
_MAD_TO_DEVIATION = 1.4826
_STALE = timedelta(days=2)


def survey(runs: Sequence[Summary]) -> Fleet:
    """`runs` holds one run for each board. Only boards of one model and basis are compared."""
    names = board_names(runs)
    named = dict(sorted(((names[run.machine.identity], run) for run in runs), key=lambda it: it[0]))
    rows = {name: by_variant(run.results) for name, run in named.items()}
    groups: dict[tuple[str, Basis], dict[Key, dict[str, Row]]] = {}
    for name, run in named.items():
        variants = groups.setdefault((_model(run), run.power.basis), {})
        for key, row in rows[name].items():
            variants.setdefault(key, {})[name] = row
    sizes = Counter((_model(run), run.power.basis) for run in runs)
    typical_start = sorted(datetime.fromisoformat(run.started) for run in runs)[len(runs) // 2]
    boards = []
    for name, run in named.items():
        group = _model(run), run.power.basis
        oddities = _oddities(name, groups[group], sizes[group])
        boards.append(_board(name, run, [*_problems(run, typical_start), *oddities]))
    compared = (
        _variant(*group, by_board)
        for group, _ in sizes.most_common()
        for by_board in groups[group].values()
    )
    return Fleet(series=runs[0].name, boards=boards, variants=list(filter(None, compared)))


def board_names(runs: Sequence[Summary]) -> dict[str, str]:
    """By identity: the latest hostname, with the serial where boards share a hostname."""
    boards = {run.machine.identity: run.machine for run in sorted(runs, key=lambda r: r.started)}
    users = Counter(board.hostname for board in boards.values())
    return {
        identity: f"{it.hostname}-{it.serial}"
        if users[it.hostname] > 1 and it.serial
        else it.hostname
        for identity, it in boards.items()
    }


def _model(run: Summary) -> str:
    return re.sub(r" Rev \S+$", "", run.machine.board)


def _board(name: str, run: Summary, problems: Sequence[str]) -> Board:
    temperatures_c = (row.temperature_c for row in run.results if row.temperature_c is not None)
    return Board(
        name=name,
        model=_model(run),
        basis=run.power.basis,
        run=run.id,
        started=run.started,
        temperature_c=max(temperatures_c, default=None),
        problems=list(dict.fromkeys(problems)),
    )


def _problems(run: Summary, typical_start: datetime) -> Iterator[str]:
    if (behind := typical_start - datetime.fromisoformat(run.started)) > _STALE:
        yield f"its latest run is {behind.days} days older than most boards'"
    if run.check and run.check.exit_code == ExitCode.REGRESSION:
        yield run.check.headline
    for row in run.results:
        if row.status != "ok":
            yield from row.problems


def _oddities(name: str, variants: Mapping[Key, Mapping[str, Row]], boards: int) -> Iterator[str]:
    """Where a board did not run what most of its peers ran."""
    for by_board in variants.values():
        hashes = Counter(row.sha256 for row in by_board.values())
        ((usual, users),) = hashes.most_common(1)
        sample = next(iter(by_board.values()))
        file = f"{sample.model} {sample.precision.upper()}"
        if name not in by_board and len(by_board) > boards / 2:
            yield f"it lacks a variant of {file} that most boards ran"
        elif name in by_board and by_board[name].sha256 != usual and users > len(by_board) / 2:
            yield f"its file of {file} is not the one that most boards have"


def _variant(board_model: str, basis: Basis, by_board: Mapping[str, Row]) -> FleetVariant | None:
    figures = {
        name: (row.energy_j_per_image, row.throughput_ips)
        for name, row in by_board.items()
        if row.status == "ok" and row.energy_j_per_image and row.throughput_ips
    }
    if not figures:
        return None
    return FleetVariant(
        **identity(next(iter(by_board.values()))),
        board_model=board_model,
        basis=basis,
        energy_j_per_image=_spread({name: pair[0] for name, pair in figures.items()}),
        throughput_ips=_spread({name: pair[1] for name, pair in figures.items()}),
    )


def _spread(intervals: Mapping[str, Interval]) -> Spread:
    values = {name: interval.value for name, interval in intervals.items()}
    centre = median(values.values())
    # The median's own spread, which an outlier cannot widen.
    deviation = _MAD_TO_DEVIATION * median(abs(value - centre) for value in values.values())
    limit = max(OUTLIER_DEVIATIONS * deviation, LEAST_OUTLIER_CHANGE * centre)
    outliers = [
        Outlier(name, interval.value, interval.value / centre - 1)
        for name, interval in intervals.items()
        if len(values) >= LEAST_BOARDS_FOR_OUTLIERS
        and centre > 0
        and abs(interval.value - centre) > max(limit, _half_width(interval))
    ]
    return Spread(
        median=centre,
        least=min(values.values()),
        most=max(values.values()),
        by_board=values,
        outliers=outliers,
    )


def _half_width(interval: Interval) -> float:
    return 0.0 if interval.high is None else interval.high - interval.value

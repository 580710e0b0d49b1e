"""Steps the board from idle to flat out, and notes what a meter and the PMIC show at each load."""

from abc import ABC, abstractmethod
from contextlib import ExitStack, suppress

from msgspec.structs import replace

from edge.analyse.calibration import Calibration, Step, calibrate
from edge.analyse.series import wattmeter_of
from edge.analyse.spoilage import others_draw, supply_and_heat
from edge.bench.bench import Bench
from edge.bench.live import Watcher
from edge.bench.opening import open_bench
from edge.bench.plan import describe_variant, variant_of
from edge.bench.schedule import Schedule
from edge.board.cpu import usable_cores
from edge.config.boards import profile_file
from edge.config.settings import Settings
from edge.config.targets import Request
from edge.errors import ConditionsError, DeviceError
from edge.meter.sampler import Sampler
from edge.meter.sources import open_power
from edge.meter.span import Sensed, mean_reading_w
from edge.parsing.yaml_file import as_yaml
from edge.records.doubts import Doubt, Kind
from edge.records.raw import Plan, Variant, Window
from edge.store.files import replace_file

_MOST_MODELS = 4
_DUTY = 0.4  # of a paced load


class Operator(Watcher, ABC):
    """The person who calibrates."""

    @abstractmethod
    def begin(self, number: int, count: int, name: str) -> None:
        """A load starts."""

    @abstractmethod
    def read_meter(self, possible_w: tuple[float, float]) -> float:
        """The watts that their meter showed during the load. Asked only without a sensor."""


def calibrate_board(request: Request, operator: Operator) -> Calibration:
    """The request's power source is the meter, unless that is the estimate."""
    with open_bench(request, operator) as bench, ExitStack() as stack:
        pmic = None
        with suppress(DeviceError):
            pmic = stack.enter_context(Sampler(open_power("pmic", Settings(), bench.plan.profile)))
        ladder = _Ladder(bench, pmic, operator)
        ladder.climb()
    meter = bench.plan.meter
    name = "typed readings" if meter.basis == "estimated" else f"the {meter.source} sensor"
    return calibrate(ladder.steps, ladder.plan, name)


def save(calibration: Calibration) -> Calibration:
    """Writes the profile where later runs find it, and keeps the one before it beside it."""
    path = profile_file(calibration.profile.name)
    if path.exists():
        replace_file(path.with_name(f"{path.name}.bak"), path.read_bytes())
    replace_file(path, as_yaml(calibration.profile))
    return replace(calibration, file=str(path))


class _Ladder:
    def __init__(self, bench: Bench, pmic: Sampler | None, operator: Operator):
        self.plan = replace(bench.plan, variants=_peak_variants(bench.plan), rounds=1)
        self.steps: list[Step] = []
        self._bench = bench
        self._pmic = pmic
        self._operator = operator
        self._count = 1 + len(self.plan.variants) + 2
        self._rails_w: float | None = None

    def climb(self) -> None:
        peaks = self.plan.variants
        schedule = Schedule(self._bench, self.plan, self._read_rails)
        self._begin(None)
        doubts = schedule.rest(self.plan.window_s)
        self._record("idle", schedule.analysis.raw.windows[-1], doubts)
        rates_ips = [self._load(schedule, index) for index in range(len(peaks))]
        paced = [
            variant_of(self.plan.models, peaks[i].model, peaks[i].threads, _paced_fps(rates_ips[i]))
            for i in (0, -1)
        ]
        self.plan = replace(self.plan, variants=[*peaks, *paced])
        schedule = Schedule(self._bench, self.plan, self._read_rails)
        for index in (len(peaks), len(peaks) + 1):
            self._load(schedule, index)

    def _load(self, schedule: Schedule, index: int) -> float:
        """Returns its images a second."""
        name = self._begin(self.plan.variants[index])
        schedule.take_round([index])
        series = schedule.analysis.series[index]
        if series.failure:
            raise DeviceError(f"nothing was saved, as the load '{name}' failed: {series.failure}")
        self._record(name, series.usable[-1].window, [] if series.clean else series.causes)
        return series.usable[-1].figures.throughput_ips

    def _begin(self, variant: Variant | None) -> str:
        name = describe_variant(self.plan.models[variant.model], variant) if variant else "idle"
        if self._pmic:
            self._pmic.pace(variant.fps if variant else None)
        self._operator.begin(len(self.steps) + 1, self._count, name)
        return name

    def _record(self, name: str, window: Window, doubts: list[Doubt]) -> None:
        if doubts:
            raise ConditionsError(
                f"nothing was saved, because during the load '{name}', {doubts[0].text}"
            )
        is_typed = not wattmeter_of(self.plan).sees_the_board
        possible_w = self.plan.profile.possible_w
        meter_w = self._operator.read_meter(possible_w) if is_typed else mean_reading_w(window)
        self.steps.append(Step(name, window, meter_w, self._rails_w))

    def _read_rails(self, window: Window) -> list[Doubt]:
        """Also what spoils a window for the PMIC, or for a meter that the run cannot read."""
        if self._pmic and not window.failure:
            rails = replace(window, trace=self._pmic.trace(window.start_s, window.end_s))
            if doubt := Sensed(self._pmic.meter, self.plan.profile).doubt(rails):
                return [doubt]
            self._rails_w = mean_reading_w(rails)
        others = Kind.OTHERS_DRAW if others_draw(window) else None
        return [kind.doubt() for kind in (*supply_and_heat(window, self.plan), others) if kind]


def _peak_variants(plan: Plan) -> list[Variant]:
    """The first model on more and more cores, then the others on all of them."""
    cores = usable_cores()
    loads = [(0, threads) for threads in sorted({1, (cores + 1) // 2, cores})]
    loads += [(model, cores) for model in range(1, min(len(plan.models), _MOST_MODELS))]
    return [variant_of(plan.models, model, threads, None) for model, threads in loads]


def _paced_fps(peak_ips: float) -> float:
    return float(f"{_DUTY * peak_ips:.2g}")

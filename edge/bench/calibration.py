"""Steps the board from idle to flat out, and notes what a meter and the PMIC show at each load."""

from abc import ABC, abstractmethod
from contextlib import ExitStack, suppress

from msgspec.structs import replace

from edge.analyse.calibration import Calibration, Step, calibrate
from edge.analyse.spoilage import others_draw, spoilers
from edge.bench.bench import Bench, open_bench
from edge.bench.plan import describe_variant, usable_cores, variant_of
from edge.bench.publisher import Watcher
from edge.config.boards import profile_file, profile_yaml
from edge.config.settings import Settings
from edge.config.targets import Request
from edge.errors import ConditionsError, DeviceError
from edge.meter.sampler import Sampler
from edge.meter.sources import open_power
from edge.meter.span import integrate, sensor_problem
from edge.records.doubts import Doubt, Kind
from edge.records.raw import Plan, Variant, Window
from edge.store.files import replace_file

_TRIES = 3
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
    replace_file(path, profile_yaml(calibration.profile))
    return replace(calibration, file=str(path))


class _Ladder:
    def __init__(self, bench: Bench, pmic: Sampler | None, operator: Operator):
        self.plan = replace(bench.plan, variants=[])
        self.steps: list[Step] = []
        self._bench = bench
        self._pmic = pmic
        self._operator = operator
        self._count = 0

    def climb(self) -> None:
        peaks = _peak_variants(self.plan)
        paced = [peaks[0], peaks[-1]]
        self._count = 1 + len(peaks) + len(paced)
        self._take(None)
        rates_ips = {variant: _rate_ips(self._take(variant)) for variant in peaks}
        for variant in paced:
            fps = float(f"{_DUTY * rates_ips[variant]:.2g}")
            self._take(variant_of(self.plan.models, variant.model, variant.threads, fps))

    def _take(self, variant: Variant | None) -> Window:
        name = _describe(variant, self.plan)
        if variant:
            self.plan = replace(self.plan, variants=[*self.plan.variants, variant])
        if self._pmic:
            self._pmic.pace(variant.fps if variant else None)
        for _ in range(_TRIES):
            self._bench.cool()
            self._operator.begin(len(self.steps) + 1, self._count, name)
            window = self._measure(variant)
            rails_w, problem = self._rails_w(window)
            problem = next(iter(self._spoilers(window)), problem)
            if problem is None:
                self.steps.append(Step(name, window, self._meter_w(window), rails_w))
                return window
        assert problem
        raise ConditionsError(f"nothing was saved, because at '{name}' {problem.text}")

    def _measure(self, variant: Variant | None) -> Window:
        if variant is None:
            return self._bench.rest(0, self.plan.window_s)
        window = self._bench.measure(self.plan, len(self.plan.variants) - 1, 0)
        if window.failure:
            raise DeviceError(window.failure)
        return window

    def _spoilers(self, window: Window) -> list[Doubt]:
        causes = spoilers(window, self.plan, self.steps[0].window if self.steps else None)
        return causes or ([Kind.OTHERS_DRAW.doubt()] if others_draw(window) else [])

    def _meter_w(self, window: Window) -> float:
        if self.plan.meter.basis == "estimated":
            return self._operator.read_meter(self.plan.profile.possible_w)
        return _mean_w(window)

    def _rails_w(self, window: Window) -> tuple[float | None, Doubt | None]:
        """The PMIC's mean, or what was wrong with it."""
        if self._pmic is None:
            return None, None
        trace = self._pmic.trace(window.start_s, window.end_s)
        if problem := sensor_problem(trace, window.start_s, window.end_s, self._pmic.meter):
            return None, problem
        return _mean_w(replace(window, trace=trace)), None


def _peak_variants(plan: Plan) -> list[Variant]:
    """The first model on more and more cores, then the others on all of them."""
    cores = usable_cores()
    loads = [(0, threads) for threads in sorted({1, (cores + 1) // 2, cores})]
    loads += [(model, cores) for model in range(1, min(len(plan.models), _MOST_MODELS))]
    return [variant_of(plan.models, model, threads, None) for model, threads in loads]


def _describe(variant: Variant | None, plan: Plan) -> str:
    return "idle" if variant is None else describe_variant(plan.models[variant.model], variant)


def _rate_ips(window: Window) -> float:
    return (window.work.images if window.work else 0) / window.duration_s


def _mean_w(window: Window) -> float:
    energy_j = integrate(window.trace.power, window.start_s, window.end_s)
    return energy_j / window.duration_s

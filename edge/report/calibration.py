"""A calibration's loads and fits, for the terminal."""

from rich.console import Console

from edge.analyse.calibration import Calibration
from edge.report.screen import new_table
from edge.wording import printable


def print_calibration(calibration: Calibration, out: Console) -> None:
    estimate, pmic = calibration.profile.estimate, calibration.profile.pmic
    has_pmic = calibration.steps[0].pmic_w is not None
    headers = ["meter W", "estimate W", *(["PMIC W"] if has_pmic else [])]
    table = new_table(["load"], headers, gap=3)
    for step in calibration.steps:
        fitted = [w for w in (step.estimate_w, step.pmic_w) if w is not None]
        cells = [f"{w:.2f} {w / step.meter_w - 1:+6.1%}" for w in fitted]
        table.add_row(printable(step.name), f"{step.meter_w:.2f}", *cells)
    out.print(table)
    out.print("Each load is predicted by a fit that left it out.\n", style="dim")
    out.print(
        f"Estimate: {estimate.idle_w:.2f} W + {estimate.load_w:.2f} W × "
        f"utilisation^{estimate.exponent:g}, within {estimate.error:.0%}"
    )
    if has_pmic and pmic:
        out.print(f"PMIC: {pmic.slope:.3f} × rails {pmic.offset_w:+.2f} W, within {pmic.error:.0%}")
    if calibration.caution:
        out.print(calibration.caution, style="yellow")
    saved = f"Saved in {calibration.file}. Later runs use it." if calibration.file else "Not saved."
    out.print(printable(saved), soft_wrap=True)

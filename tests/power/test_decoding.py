"""Published replies and register values give exactly their watts."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.errors import DeviceError
from edge.meter.ina219 import decode
from edge.meter.pmic import rail_watts

PUBLISHED_SUMS_W = {
    "idle_2gb_wifi": 1.906957,
    "idle_haos": 1.967811,
    "idle_kiosk": 2.182265,
    "light_load": 2.282210,
    "medium_load": 5.921612,
    "heavy_load": 10.799894,
}
amounts = st.integers(0, 20 * 10**8).map(lambda count: count / 1e8)
rails = st.dictionaries(
    st.from_regex(r"[A-Z0-9][A-Z0-9_]{0,9}", fullmatch=True),
    st.tuples(amounts, amounts),
    min_size=1,
    max_size=12,
)


def lines_of(rails):
    currents = [f"{name:>10}_A current(1)={a:.8f}A" for name, (a, _) in rails.items()]
    return currents + [f"{name:>10}_V volt(9)={v:.8f}V" for name, (_, v) in rails.items()]


@pytest.mark.parametrize(
    ("shunt", "bus", "ohms", "current_a", "bus_v", "clipped"),
    [
        (0x2710, 0x2712, 0.1, 1.0, 5.0, False),
        (0xD8F0, 0x2712, 0.1, -1.0, 5.0, False),
        (0x2710, 0x9C42, 0.1, 1.0, 20.0, False),
        (0x2710, 0x2713, 0.1, 1.0, 5.0, False),  # the overflow flag is set
        (0x7D00, 0x2712, 0.1, 3.2, 5.0, True),
        (0x8300, 0x2712, 0.1, -3.2, 5.0, True),
        (0x7CFF, 0x2712, 0.1, 3.1999, 5.0, False),
        (0x03E8, 0x2712, 0.01, 1.0, 5.0, False),
        (0x00C8, 0x2712, 0.002, 1.0, 5.0, False),
    ],
)
def test_ina219_registers(shunt, bus, ohms, current_a, bus_v, clipped):
    assert decode(shunt, bus, ohms) == pytest.approx((current_a, bus_v, clipped))


@pytest.mark.parametrize(("name", "sum_w"), PUBLISHED_SUMS_W.items())
def test_published_pmic_replies(data, name, sum_w):
    watts = rail_watts((data / "pmic" / f"{name}.txt").read_text())
    assert len(watts) == 12
    assert sum(watts.values()) == pytest.approx(sum_w, abs=1e-6)


def test_published_replies_that_are_cut_are_refused(data):
    heavy = (data / "pmic/heavy_load.txt").read_text().splitlines()
    for reply in ((data / "pmic/truncated.txt").read_text(), "\n".join(heavy[:19])):
        with pytest.raises(DeviceError, match="cut short"):
            rail_watts(reply)


@given(rails, st.randoms())
def test_rails_pair_by_name_and_a_lone_voltage_adds_nothing(rails, random):
    lines = [*lines_of(rails), "lone_V volt(24)=5.10000000V"]
    random.shuffle(lines)
    assert rail_watts("\n".join(lines)) == {name: a * v for name, (a, v) in rails.items()}


@given(rails, st.data())
def test_a_reply_cut_anywhere_is_refused(rails, data):
    reply = "\n".join(lines_of(rails))
    with pytest.raises(DeviceError):
        rail_watts(reply[: data.draw(st.integers(0, len(reply) - 1))])


@given(rails, st.sampled_from(["nan", "inf", "", "-1.0", "1e9", "9" * 400 + ".0", "١.٠"]))  # noqa: RUF001
def test_a_value_that_is_no_reading_is_refused(rails, value):
    with pytest.raises(DeviceError):
        rail_watts(re.sub(r"=[\d.]+", f"={value}", "\n".join(lines_of(rails)), count=1))

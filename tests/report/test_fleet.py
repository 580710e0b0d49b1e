import pytest
from support.reports import csv_rows, page
from support.runs import Spec, build_run, import_runs


def board(hostname, *specs, started="2026-03-09T03:00:00Z", machine=(), **options):
    return build_run(
        *specs, machine={"hostname": hostname, **dict(machine)}, started=started, **options
    )


def usual_boards():
    return [board(f"pi{n}", Spec(ips=ips)) for n, ips in enumerate((98, 99, 100, 101, 102))]


def test_the_spread_and_the_outlier(edge):
    import_runs(edge, *usual_boards(), board("slow", Spec(ips=80)), board("quick", Spec(ips=104)))
    (variant,) = edge.json("report", "--fleet")["variants"]
    speed = variant["throughput_ips"]
    assert (speed["least"], speed["median"], speed["most"]) == pytest.approx((80, 100, 104))
    assert [(it["board"], round(it["change"], 3)) for it in speed["outliers"]] == [("slow", -0.2)]

    table = edge("report", "--fleet").stdout
    assert "1 of 7 boards stands out: slow." in table
    assert "0.0625 J/img, 25% more" in table
    assert max(map(len, table.splitlines())) <= 80
    rows = csv_rows(edge("report", "--fleet", "-f", "csv").stdout)
    assert [row["board"] for row in rows if row["energy_j_per_image_outlier"] == "True"] == ["slow"]
    assert "slow" in page(edge, "--fleet").plot("Test board, measured")


def test_a_board_too_noisy_to_tell_is_no_outlier(edge):
    import_runs(edge, *usual_boards(), board("noisy", Spec(ips=85), noise=0.4, seed=7))
    (variant,) = edge.json("report", "--fleet")["variants"]
    assert abs(variant["throughput_ips"]["by_board"]["noisy"] - 100) > 7
    assert variant["throughput_ips"]["outliers"] == []


def test_bases_and_board_models_are_never_mixed(edge):
    guess = board("guess", Spec(ips=50), source="estimate")
    older = board("older", Spec(ips=30), machine={"board": "Old board"})
    revised = board("revised", machine={"board": "Test board Rev 1.1"})
    import_runs(edge, *usual_boards(), guess, older, revised)
    variants = edge.json("report", "--fleet")["variants"]
    assert [(it["basis"], list(it["energy_j_per_image"]["by_board"])) for it in variants] == [
        ("measured", ["pi0", "pi1", "pi2", "pi3", "pi4", "revised"]),
        ("estimated", ["guess"]),
        ("measured", ["older"]),
    ]
    headline = "None of 6 boards stands out. Not compared: guess, older."
    assert headline in edge("report", "--fleet").stdout


def test_each_boards_latest_complete_run_of_the_commonest_series(edge):
    latest = board("a", started="2026-03-09T03:00:00Z")
    earlier = board("a", started="2026-03-08T03:00:00Z")
    cut_short = board("a", started="2026-03-10T03:00:00Z", status="interrupted")
    other = board("b")
    import_runs(edge, latest, earlier, cut_short, other, board("a", name="trial"))
    fleet = edge.json("report", "--fleet")
    assert [it["run"] for it in fleet["boards"]] == [latest.plan.id, other.plan.id]
    assert edge.json("report", "--fleet", "trial")["series"] == "trial"
    assert "Too few boards" in edge("report", "--fleet").stdout


def test_boards_flashed_with_one_hostname_are_told_apart(edge):
    import_runs(edge, *(board("raspberrypi", machine={"serial": end}) for end in ("0a", "0b")))
    names = [it["name"] for it in edge.json("report", "--fleet")["boards"]]
    assert names == ["raspberrypi-0a", "raspberrypi-0b"]


def test_what_is_wrong_with_a_board_is_named(edge):
    odd = {
        "dead": (board("dead", Spec(failure="it crashed")), "it crashed"),
        "hot": (board("hot", Spec(ips=50, throttled=True)), "throttled"),
        "late": (board("late", started="2026-03-01T03:00:00Z"), "8 days older"),
        "other": (board("other", Spec(name="else")), "lacks a variant of net"),
        "swapped": (board("swapped", Spec(weights="new")), "not the one that most boards have"),
    }
    import_runs(edge, *usual_boards(), *(raw for raw, _ in odd.values()))
    fleet = edge.json("report", "--fleet")
    problems = {it["name"]: it["problems"] for it in fleet["boards"] if it["problems"]}
    assert problems.keys() == odd.keys()
    assert all(cause in problems[name][0] for name, (_, cause) in odd.items())
    assert not {"dead", "hot"} & fleet["variants"][0]["throughput_ips"]["by_board"].keys()


def test_a_fleet_whose_every_variant_failed(edge):
    import_runs(edge, board("a", Spec(failure="it crashed")))
    assert "a: it crashed" in page(edge, "--fleet").texts


def test_refusals_name_the_fix(edge):
    assert "edge import" in edge("report", "--fleet", code=2).stderr
    import_runs(edge, board("a"))
    assert "'nihgtly'" in edge("report", "--fleet", "nihgtly", code=2).stderr
    assert "own metrics" in edge("report", "--fleet", "-f", "prom", code=2).stderr


def test_the_default_series_counts_boards_that_share_a_hostname(edge):
    clones = [build_run(rounds=1, machine={"serial": serial}) for serial in "abc"]
    named = [build_run(rounds=1, name="trial", machine={"hostname": name}) for name in "xy"]
    import_runs(edge, *clones, *named)
    assert edge.json("report", "--fleet")["series"] == "nightly"

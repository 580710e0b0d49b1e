from support.runs import Spec, build_run, import_runs


def test_an_empty_store(edge):
    assert edge.json("history") == []
    assert "edge run" in edge("history").stdout
    edge("history", "--accept", "nothing", code=2)


def test_runs_are_listed_newest_first_and_can_be_narrowed(edge):
    runs = [build_run(), build_run(name="quick"), build_run(machine={"hostname": "shed"})]
    first, quick, shed = import_runs(edge, *runs)

    def ids(*arguments):
        return [run["id"] for run in edge.json("history", *arguments)]

    assert ids() == [shed, quick, first]
    assert ids("nightly") == [shed, first]
    assert ids("--board", "bench") == [quick, first]
    assert ids("--limit", 1) == [shed]
    edge("history", "nihgtly", code=2)


def test_each_board_has_its_own_trend_whatever_the_order_of_import(edge):
    bench = [build_run(Spec(power_w=watts), rounds=1) for watts in (5, 5.5, 6)]
    shed = [build_run(Spec(power_w=w), rounds=1, machine={"hostname": "shed"}) for w in (8, 4)]
    import_runs(edge, *reversed(bench + shed))
    printed = edge("history").stdout
    trends = {block.splitlines()[0]: block for block in printed.split("\n\n")}
    assert "+20%" in trends["nightly on bench"]
    assert "2.0× less" in trends["nightly on shed"]
    assert max(map(len, printed.splitlines())) <= 80


def test_a_narrow_table_keeps_the_id_and_the_board(edge):
    run = {"id": "20270102-030000-abcdef", "name": "garments-classifier-v2"}
    import_runs(edge, build_run(**run, machine={"hostname": "shed-camera-01"}))
    assert {run["id"], "shed-camera-01"} <= set(edge("history").stdout.split())


def test_the_table_is_cut_and_the_json_is_whole(edge):
    ids = import_runs(edge, *(build_run(rounds=1) for _ in range(25)))
    printed = edge("history").stdout
    assert [run_id for run_id in ids if run_id in printed] == ids[5:]
    assert len(edge.json("history")) == 25


def test_listing_needs_no_numpy_and_no_utf8(edge):
    import_runs(edge, build_run(name="[bold]é"), build_run(name="[bold]é"))
    edge.env |= {"PYTHONPROFILEIMPORTTIME": "1", "PYTHONIOENCODING": "ascii"}
    listed = edge("history")
    assert "[bold]? on bench" in listed.stdout
    assert "edge.store.listing" in listed.stderr
    assert "numpy" not in listed.stderr


def test_boards_with_one_hostname_have_a_trend_each(edge):
    watts = {"aaaaaa": (5, 6), "bbbbbb": (8, 4)}
    import_runs(
        edge,
        *(
            build_run(Spec(power_w=power_w), rounds=1, machine={"serial": serial})
            for serial, nights in watts.items()
            for power_w in nights
        ),
    )
    trends = {block.splitlines()[0]: block for block in edge("history").stdout.split("\n\n")}
    assert "+20%" in trends["nightly on bench-aaaaaa"]
    assert "2.0× less" in trends["nightly on bench-bbbbbb"]

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.colours import colour_photos

import edge as api

QUICKLY = {"rounds": 1, "seconds": 0.05, "threads": [1]}


@pytest.fixture(autouse=True)
def _environment(edge, monkeypatch):
    for name, value in edge.env.items():
        monkeypatch.setenv(name, value)


def test_a_run_from_a_thread_is_stored_and_judged(edge, bundle, tmp_path, capfd):
    photos = colour_photos(tmp_path / "photos", each=4, noise=40)
    keywords = QUICKLY | {"data": photos, "min_accuracy": 0.99, "frame_size": (64, 48)}

    with ThreadPoolExecutor() as pool:
        run = pool.submit(api.run, bundle, check=False, **keywords).result()

    stored = edge.json("report", run.id)
    assert isinstance(run, api.Document) and run.raw.plan.frame_size == (64, 48)
    assert run.results[0].accuracy.top1 == stored["results"][0]["accuracy"]["top1"] < 0.99
    assert run.check.exit_code == 3
    assert capfd.readouterr() == ("", "")


def test_against_pairs_the_files(bundle):
    run = api.run(bundle, against=bundle / "colours.onnx", source="pattern", **QUICKLY)

    assert run.results[0].against.pairs == 1


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"rounds": 0}, "`rounds` wants a whole number"),
        ({"min_accuracy": 0.9}, "`min_accuracy` needs labelled photos. Give `data` too."),
        ({"threads": 256}, "`threads`.*256"),
    ],
)
def test_errors_name_keywords_and_not_flags(bundle, keywords, message):
    with pytest.raises(api.InputError, match=message):
        api.run(bundle, **keywords)


def test_a_check_that_cannot_start_is_a_failed_night(edge):
    with pytest.raises(api.InputError):
        api.run("absent.onnx", check=True)

    assert [run["check"]["exit_code"] for run in edge.json("history")] == [1]


def test_ctrl_c_is_raised_again_and_leaves_no_process(edge, bundle, program):
    source = """
        import psutil, signal, threading
        family = []
        def interrupt():
            live = os.environ["EDGE_HOME"] + "/run/live.json"
            while not (os.path.exists(live) and "measuring" in open(live).read()):
                time.sleep(0.05)
            family.extend(psutil.Process().children(recursive=True))
            os.kill(os.getpid(), signal.SIGINT)
        threading.Thread(target=interrupt, daemon=True).start()
        try:
            edge.run(sys.argv[1], source="pattern", seconds=60, threads=1)
        except KeyboardInterrupt:
            print(json.dumps([len(family), len(psutil.wait_procs(family, 5)[1])]))
    """

    started, alive = program(source, bundle)

    assert started >= 2 and alive == 0
    assert [run["status"] for run in edge.json("history")] == ["interrupted"]

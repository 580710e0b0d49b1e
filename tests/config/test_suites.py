import os

import pytest
from support.colours import QUICKLY, colour_model

from edge.cli.options import options_from
from edge.config.intended import intended_series
from edge.config.places import shipped_dir
from edge.config.suite import Options, load_suite
from edge.config.targets import commands_name, resolve
from edge.errors import InputError

CLEAN = "targets: [m.onnx]\nthreads: [1, 2]\nframe_size: 320x240\nseconds: 90\ncheck: true\n"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def names(*targets):
    return [(file.name, file.family) for file in resolve(targets, Options()).files]


def test_a_flag_wins_and_paths_are_relative_to_the_suite(edge, tmp_path):
    colour_model(tmp_path / "work" / "nets" / "m.onnx")
    suite = "targets: nets\nthreads: 1,2\nframe-size: 64x48\nsource: pattern\n"
    document = edge.json("run", write(tmp_path / "work" / "mine.yaml", suite), *QUICKLY)
    assert (document["name"], document["raw"]["plan"]["frame_size"]) == ("mine", [64, 48])
    assert [(row["model"], row["threads"]) for row in document["results"]] == [("m", 1)]


@pytest.mark.parametrize(
    "text",
    [
        ("\ufeff" + CLEAN).replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        "# mine\n---\n\nTargets: .\\m.onnx\nTHREADS: 1, 2\nFrame size: [320, 240]\nseconds: 1.5m\n"
        "Check: Yes\nfps:\n",
        "targets:\n- m.onnx\n- m.onnx\n--threads: '1 2 2'\nframe-size: 320 × 240\nseconds: 90 s\n"
        "check: on\n",
    ],
)
def test_a_suite_as_people_write_it_equals_the_clean_one(tmp_path, text):
    write(tmp_path / "m.onnx")
    clean = resolve([write(tmp_path / "s.yaml", CLEAN)], Options())
    assert clean.options == Options(threads=[1, 2], frame_size=(320, 240), seconds=90, check=True)
    assert resolve([write(tmp_path / "s.yaml", text)], Options()) == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("targets: [starter]\nthread: 2", "line 2: unknown key 'thread'. Did you mean 'threads'?"),
        ("targets: [starter]\nfps: 1\nfps: 2", "line 3: 'fps' is there twice"),
        ("targets: [starter]\nframe-size: 64x64\nframe_size: 32x32", "is there twice"),
        ("targets:\n\t- starter", "line 2: not valid YAML"),
        ("targets: [starter]\nfps: 0,5", "fps wants a rate"),
        ("targets: [starter]\nmin_effect: 5", "such as 5%"),
        ("targets: [starter]\ndata: fotos", "fotos does not exist"),
        ("- starter", "keys with values"),
        ("", "has no targets"),
        ("targets: [s.yaml]", "is a suite too"),
        ("targets: [startr]", "Did you mean 'starter'?"),
        (b"PK\3\4\0\0", "Save it as UTF-8"),
    ],
)
def test_a_wrong_suite_gets_exit_2_and_the_fix(edge, tmp_path, text, message):
    assert message in edge("run", write(tmp_path / "s.yaml", text), code=2).stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"threads": ("0",)}, "--threads wants a whole number"),
        ({"fps": ("nan",)}, "--fps wants a rate"),
        ({"seconds": "0"}, "--seconds wants a time"),
        ({"frame_size": "99999x99999"}, "--frame-size wants"),
        ({"power": "ina"}, "one of auto, ina219"),
        ({"name": "a\x1b[2J"}, "printable"),
        ({"mean": "127.5"}, "go together"),
        ({"mean": "1,2", "std": "3"}, "one number, or three"),
        ({"mean": "0", "std": "0"}, "--std wants"),
        ({"mean": "0", "std": "1", "normalize": "raw"}, "only one"),
        ({"mean": "0.485,0.456,0.406", "std": "0.229"}, "mean 123.675,116.28,103.53"),
    ],
)
def test_a_wrong_flag_names_what_it_wants(flags, message):
    with pytest.raises(InputError, match=message):
        options_from(flags)


def test_normalize_replaces_the_suites_mean_and_std(tmp_path):
    write(tmp_path / "m.onnx")
    suite = write(tmp_path / "s.yaml", "targets: m.onnx\nmean: 10\nstd: [2, 3, 4]")
    assert resolve([suite], Options()).options == Options(mean=(10, 10, 10), std=(2, 3, 4))
    assert resolve([suite], Options(normalize="raw")).options == Options(normalize="raw")


def test_a_bare_run_is_the_quick_suite_which_a_user_can_replace(tmp_path):
    request = resolve([], Options())
    assert (request.name, len(request.files)) == ("quick", 5)
    assert request.files == resolve(["starter"], Options()).files
    write(tmp_path / "home" / "models" / "mine" / "model.yaml", "name: Mine")
    write(tmp_path / "home" / "models" / "mine" / "fp32.onnx")
    write(tmp_path / "home" / "suites" / "quick.yaml", "targets: [mine]")
    assert names() == names("models") == [("Mine", "Mine")]


def test_the_shipped_suites_load():
    suites = [load_suite(path) for path in shipped_dir("bench_configs").glob("*.yaml")]
    assert suites and all(suite.targets or suite.train for suite in suites)


def test_only_the_models_folder_may_be_empty_and_only_beside_others(tmp_path):
    write(tmp_path / "m.onnx")
    (tmp_path / "empty").mkdir()
    assert names("m.onnx", "models") == [("m", "m")]
    for targets in (["models"], ["m.onnx", "empty"]):
        with pytest.raises(InputError, match=r"holds no \.tflite, \.onnx, ncnn .* file"):
            names(*targets)


def test_a_zoo_name_says_how_to_build_it(edge):
    assert "edge model build resnet-18" in edge("run", "resnet-18", code=2).stderr


def test_precisions_of_one_network_share_a_family(tmp_path):
    for name in ("net.onnx", "net-INT8.onnx", "net_full_integer_quant.TFLITE", "net_v2.onnx"):
        write(tmp_path / "d" / name)
    for stray in ("._net.onnx", "notes.txt", ".cache/old.onnx"):
        write(tmp_path / "d" / stray)
    assert [family for _, family in names("d")] == ["net", "net", "net", "net_v2"]


def test_files_of_one_name_get_their_folder(tmp_path):
    for name in ("v1/m.onnx", "v1/m_int8.onnx", "v2/m.onnx", "fp32/n.onnx", "int8/n.onnx"):
        write(tmp_path / name)
    assert names("v1", "v2") == [("v1/m", "v1/m"), ("v1/m_int8", "v1/m"), ("v2/m", "v2/m")]
    assert names("fp32", "int8") == [("fp32/n", "n"), ("int8/n", "n")]


def test_copies_of_a_bundle_and_spare_files_in_one_are_told_apart(tmp_path):
    for folder in ("old", "new"):
        write(tmp_path / folder / "model.yaml", "name: net")
        write(tmp_path / folder / "int8.onnx")
    assert names("old", "new") == [("old/net", "old/net"), ("new/net", "new/net")]
    write(tmp_path / "new" / "int8_qat.onnx")
    assert names("new") == [("net/int8", "net"), ("net/int8_qat", "net")]


def test_too_many_variants_are_refused(edge, tmp_path):
    for index in range(334):
        write(tmp_path / "many" / f"{index}.onnx")
    assert "1,000 variants" in edge("run", "many", "--threads", "1,2,3", code=2).stderr


def test_the_fingerprint_follows_files_and_options_but_not_presentation(tmp_path):
    def fingerprint(**options):
        return resolve(["b"], Options(**options)).fingerprint()

    model = write(tmp_path / "b" / "m.onnx")
    write(tmp_path / "b" / "model.yaml", "name: b")
    seen = [fingerprint(), fingerprint(threads=[1])]
    assert fingerprint(quiet=True, json=True, check=True, name="x") == seen[0]
    os.utime(model, (1, 1))
    seen.append(fingerprint())
    write(tmp_path / "b" / "model.yaml", "name: b\npreprocessing: {bgr: true}")
    assert len({*seen, fingerprint()}) == 4


def test_paths_lose_their_dots_and_still_name_the_same_files(tmp_path):
    real = tmp_path.resolve() / "real"
    write(real / "suites" / "s.yaml", "data: ../photos\nsource: ../suites/../latest\n")
    (real / "latest").symlink_to(write(real / "clip.mp4"))
    (tmp_path / "link").symlink_to(real / "suites")
    options = load_suite(tmp_path / "link" / "s.yaml").options
    assert (options.data, options.source) == (real / "photos", str(real / "latest"))


@pytest.mark.parametrize(
    "text",
    [
        "name: shed\ncheck: true\nround: 3",
        "targets: [m.onnx\nName: 'shed'  # north\r\n check: yes\r\n",
        "# name: old\nname: shed\ncheck: true\nthreads: many\ntrain:\n  name: net",
        '{"name": "shed", "check": true, "round": 3}',
        "name shed\ncheck:true",
    ],
)
def test_a_broken_suite_keeps_its_series_and_its_check(tmp_path, text):
    write(tmp_path / "s.yaml", text.encode("utf-16"))
    assert intended_series(["s.yaml"], None) == ("shed", True)


@pytest.mark.parametrize(
    ("files", "are_several"),
    [
        (["b/model.yaml", "b/x.onnx", "m.onnx"], True),
        (["x.onnx", "y.onnx"], True),
        (["b/model.yaml", "b/x.onnx", "b/y.tflite"], False),
        (["model_unquant.tflite", "model.tflite", "model_int8.onnx"], False),
        (["fp32/m.onnx", "int8/m.onnx"], False),
    ],
)
def test_several_models_in_a_folder_are_several_targets(tmp_path, files, are_several):
    for file in files:
        write(tmp_path / "nets" / file)
    assert resolve(["nets"], Options()).options.several_targets == are_several


def test_a_fault_in_a_suites_keys_is_told_in_keys_and_one_in_the_flags_in_flags(tmp_path):
    write(tmp_path / "s.yaml", "targets: starter\nmin_accuracy: 90%")
    with pytest.raises(InputError, match=r"s\.yaml: `min_accuracy` needs .* Give `data` too"):
        resolve(["s.yaml"], Options())
    with pytest.raises(InputError, match=r"^--min-accuracy needs .* Give --data too"):
        resolve(["s.yaml"], Options(min_accuracy=0.5))


def test_a_long_commands_series_keeps_whole_words_and_stays_its_own():
    command = (
        "/opt/birds/.venv/bin/python /opt/birds/wake.py --model ship --threshold 0.5 --frames "
    )
    first, second = (commands_name([command + count]) for count in "12")

    assert first.startswith("python wake.py --model ship --threshold 0.5...")
    assert first != second and len(first) <= 60
    assert commands_name(["python ./wake.py"]) == "python ./wake.py"


def test_a_mistyped_folder_of_photos_gets_the_name_beside_it(tmp_path):
    (tmp_path / "animals").mkdir()
    with pytest.raises(InputError, match=r"animal does not exist\. Did you mean 'animals'"):
        resolve(["starter"], Options(data=tmp_path / "animal"))


def test_a_name_pasted_with_a_no_break_space_is_the_same_series(tmp_path):
    suite = write(tmp_path / "s.yaml", "name: night\N{NO-BREAK SPACE}one")
    assert load_suite(suite).options.name == "night one"

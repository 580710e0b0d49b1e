import contextlib
import resource

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from edge.config.bundle import load_bundle
from edge.config.suite import load_suite
from edge.errors import InputError
from edge.parsing.yaml_file import read_yaml

LAUGHS = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20)
)
MERGES = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(12)
)
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100))
PAST_A_LIMIT = {
    "size": ("#" * 5_000_000, "limit of 4 MB"),
    "nesting": ("targets: " + "[" * 1_000_000, "limit of 32 levels"),
    "nesting by alias": (CHAIN, "limit of 32 levels"),
    "aliases": (LAUGHS, "limit of 200,000 values"),
    "merges": (MERGES, "limit of 200,000 values"),
    "long text by alias": (f"name: &a {'x' * 10**6}\nfps: [{'*a,' * 10**4}]", "200,000 values"),
    "alias inside itself": ("targets: &a [*a]", "limit of 200,000 values"),
}


def _cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (800 * 2**20,) * 2)


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_suite_past_a_limit_is_refused_under_a_memory_cap(edge, tmp_path, case):
    text, message = PAST_A_LIMIT[case]
    (tmp_path / "s.yaml").write_text(text)
    edge.env["OPENBLAS_NUM_THREADS"] = "1"
    assert message in edge("run", tmp_path / "s.yaml", code=2, preexec_fn=_cap_memory).stderr


def test_anchors_and_merges_within_the_limits_work(tmp_path):
    text = "a: &a {x: 1, y: [2]}\nb: {<<: *a, x: 3}\nc: *a\n"
    (tmp_path / "f.yaml").write_text(text)
    assert read_yaml(tmp_path / "f.yaml") == yaml.safe_load(text)


def test_python_tags_are_not_run(tmp_path):
    (tmp_path / "f.yaml").write_text(f"!!python/object/apply:os.mkdir ['{tmp_path}/made']")
    with contextlib.suppress(InputError):
        read_yaml(tmp_path / "f.yaml")
    assert not (tmp_path / "made").exists()


def test_a_bundles_labels_stay_as_typed(tmp_path):
    (tmp_path / "model.yaml").write_text("labels: [no, on, 007, 1.10, null, 12:30, 2024-01-01]")
    bundle = load_bundle(tmp_path)
    assert bundle.labels == ["no", "on", "007", "1.10", "null", "12:30", "2024-01-01"]
    assert bundle.name == tmp_path.name


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("preprocessing: {normalise: unit}", "Did you mean 'normalize'"),
        ("preprocessing: {resize: fit}", "`resize` wants one of crop, letterbox"),
        ("preprocessing: {mean: [1, 1, 1], std: [0, 9, 9]}", "std above 0"),
        ("preprocessing: {mean: [.5, .5, .5], std: [.5, .5, .5]}", "mean 127.5,127.5,127.5"),
        ("preprocessing: {crop_fraction: 87.5}", "wants a number from 0.1 to 1, not '87.5'"),
        ("name: a\nmacs: many", "line 2: `macs` wants a whole number from 0, not 'many'"),
        ("spinning: maybe", "`spinning` wants true or false"),
        ("labels: {0: cat}", "`labels` wants a list in .*, not keys with values"),
        ("classes: [cat]", "`classes` wants `KEY: VALUE` lines"),
        ("preprocessing: {mean: [1, 2]}", "`mean` wants a list of 3 numbers .* not a list of 2"),
        ("preprocessing: {mean: [1, b, 3]}", "each item of `mean` wants a number, not 'b'"),
    ],
)
def test_a_wrong_bundle_names_its_fault(tmp_path, text, message):
    (tmp_path / "model.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_bundle(tmp_path)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=12,
)


@given(VALUES)
def test_whatever_pyyaml_writes_is_read_back(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "any.yaml"
    path.write_text(yaml.safe_dump(value))
    assert read_yaml(path) == value


KEYS = ["targets", "threads", "fps", "mean", "seconds", "frame-size", "data", "labels", "<<", "?"]
PIECES = [*KEYS, *"\n\t ,[]{}'\"~=-", ": ", "&a ", "*a", "!!int ", "!x ", "1", ".nan", "0x_", "\0"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text())
def test_any_text_is_a_suite_or_an_input_error(tmp_path_factory, text):
    folder = tmp_path_factory.getbasetemp()
    (folder / "model.yaml").write_text(text)
    for load, path in ((load_suite, folder / "model.yaml"), (load_bundle, folder)):
        try:
            load(path)
        except InputError as error:
            assert str(folder / "model.yaml") in str(error)

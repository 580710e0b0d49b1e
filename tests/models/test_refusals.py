"""What a runtime cannot run is told in our words, with one line of its own, and a fix."""

import re

import numpy as np
import onnx
import pytest
from ai_edge_litert.tools import flatbuffer_utils
from support.networks import channel_onnx, channel_tflite

import edge
from edge.errors import InputError


def refusal(path, **keywords):
    with pytest.raises(InputError) as error:
        edge.load(path, normalize="unit", **keywords)
    assert not re.search(r"ONNXRuntimeError|::|\.cc|\.h\b|https:|\n|\.\.", str(error.value))
    return str(error.value)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda model: setattr(model.graph.node[0], "op_type", "Fancy"), "Fancy"),
        (lambda model: setattr(model, "ir_version", 99), "IR version: 99"),
        (lambda model: setattr(model.opset_import[0], "version", 99), "opset"),
    ],
)
def test_an_onnx_file_from_a_later_release(tmp_path, spoil, cause):
    path = channel_onnx(tmp_path / "m.onnx")
    model = onnx.load(path)
    spoil(model)
    onnx.save(model, path)
    assert re.search(rf"\(.*{cause}.*\)\. Run `pip install --upgrade onnxruntime`", refusal(path))


def test_a_tflite_file_with_an_operator_of_its_own(tmp_path):
    path = channel_tflite(tmp_path / "m.tflite")
    model = flatbuffer_utils.read_model(str(path))
    code = model.operatorCodes[0]
    code.builtinCode, code.deprecatedBuiltinCode, code.customCode = 32, 32, "Fancy"
    flatbuffer_utils.write_model(model, str(path))
    assert re.search(r"lacks one of its operators.*Fancy\)\. Run", refusal(path))


def test_a_dynamic_input_that_fits_one_size_names_the_keyword_that_mends_it(tmp_path):
    path = tmp_path / "m.onnx"
    value = onnx.helper.make_tensor_value_info
    graph = onnx.helper.make_graph(
        [
            onnx.helper.make_node("Flatten", ["x"], ["flat"]),
            onnx.helper.make_node("MatMul", ["flat", "w"], ["y"]),
        ],
        "net",
        [value("x", onnx.TensorProto.FLOAT, [1, 3, "h", "w"])],
        [value("y", onnx.TensorProto.FLOAT, [1, 4])],
        [onnx.numpy_helper.from_array(np.ones((3 * 8 * 8, 4), np.float32), "w")],
    )
    opsets = [onnx.helper.make_opsetid("", 13)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    assert "Give `size` if it was not made for images of 224x224" in refusal(path)
    assert edge.load(path, normalize="unit", size=8).info.class_count == 4


def test_a_photo_in_the_models_place(tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"\xff\xd8\xff\xe0" + bytes(20))
    assert "a photo, not a model" in refusal(tmp_path / "a.jpg")


def test_a_text_file_in_the_models_place(tmp_path):
    (tmp_path / "labels.txt").write_text("0 cat\n1 dog\n")
    assert "labels.txt is not a model. Give a .tflite" in refusal(tmp_path / "labels.txt")


def test_a_tables_headings_are_no_labels(tmp_path):
    (tmp_path / "names.csv").write_text("id,name\n")
    model = channel_onnx(tmp_path / "m.onnx", classes=2)
    assert "headings but no labels" in refusal(model, labels=tmp_path / "names.csv")

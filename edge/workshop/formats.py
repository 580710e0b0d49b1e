"""How the workshop writes and quantises each runtime's files. Only exporting needs PyTorch."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from edge.workshop.int8.graph import Graph
from edge.workshop.int8.litert_graph import LiteRTGraph
from edge.workshop.int8.onnx_graph import OnnxGraph

if TYPE_CHECKING:
    from edge.workshop.network import Network


class Format(NamedTuple):
    export: Callable[["Network", Path], None]
    graph: type[Graph]  # for the quantiser


def _to_onnx(network: "Network", path: Path) -> None:
    import torch

    program = torch.onnx.export(
        network,
        (network.example(),),
        input_names=["pixels"],
        output_names=["logits"],
        opset_version=18,
        dynamo=True,
        verbose=False,
    )
    assert program
    # The exporter notes each node's source file, which is the builder's own business.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    program.model.graph.metadata_props.clear()
    program.save(path, external_data=False)


def _to_litert(network: "Network", path: Path) -> None:
    import litert_torch

    litert_torch.convert(network, (network.example(),)).export(str(path))


FORMATS = {"litert": Format(_to_litert, LiteRTGraph), "onnxruntime": Format(_to_onnx, OnnxGraph)}

"""Finds the boxes among a graph's outputs, and the family that says how to read them.

A shape only lists the families that could fit. The metadata or the graph must settle which.
"""

from typing import NamedTuple

from msgspec.structs import replace

from edge.errors import OutOfScopeError
from edge.records.model import BoxUnits, Convention, DetectorSpec, Family, InputSpec, Model
from edge.runtimes.graph import SSD_OPERATOR, Graph, Node, Tensor
from edge.runtimes.image_input import describe_tensors
from edge.runtimes.litert import RUNTIME as LITERT
from edge.tasks.detect import evidence
from edge.tasks.detect.families import FAMILIES
from edge.tasks.detect.families.yolox import strides_of

_ANCHORS = 3  # in each of YOLOv5's cells
_FINISHED_COLUMNS = 6  # a box, a score and a class
_MOST_FINISHED_BOXES = 1000


class _Table(NamedTuple):
    """One way to see an output. A length is None where the graph leaves it open."""

    boxes: int | None
    columns: int | None
    boxes_last: bool


class _Head(NamedTuple):
    outputs: list[Tensor]
    families: list[Family]  # that fit, the likeliest first
    is_sure: bool
    class_count: int  # 0 if it is unknown
    boxes_last: bool = False


def with_outputs(model: Model, graph: Graph) -> Model:
    """`graph.metadata` holds what the bundle and the files beside it say, too."""
    finisher = next((node for node in graph.nodes if node.operator == SSD_OPERATOR), None)
    head = _ssd_head(graph, finisher) if finisher else _yolo_head(graph, model.input)
    if not head:
        raise OutOfScopeError(
            f"{model.file} gives {describe_tensors(graph.outputs)}, which no known detector does."
        )
    first, *more = map(graph.outputs.index, head.outputs)
    family = head.families[0]
    units = FAMILIES[family].box_units or graph.metadata.box_units
    spec = DetectorSpec(
        family=family,
        box_units=units or _usual_units(graph, family, model.input),
        boxes_last=head.boxes_last,
        quantization=[(each.scale or 1.0, each.zero_point) for each in head.outputs]
        if any(each.scale for each in head.outputs)
        else [],
        unsettled=_unsettled(graph, head),
        other_families=[] if head.is_sure else head.families[1:],
    )
    return replace(
        model,
        detector=spec,
        output_index=first,
        more_outputs=more,
        output_kind="probabilities",
        class_count=head.class_count,
    )


def _ssd_head(graph: Graph, finisher: Node) -> _Head | None:
    """The operator's own order is fixed, however the converter ordered the graph's outputs."""
    by_origin = {output.origin(): output for output in graph.outputs}
    outputs = [by_origin[tensor] for tensor in finisher.outputs if tensor in by_origin]
    count = finisher.options.get("num_classes")
    if len(outputs) != 4:
        return None
    return _Head(outputs, ["ssd"], True, count if isinstance(count, int) and count > 0 else 0)


def _yolo_head(graph: Graph, image: InputSpec) -> _Head | None:
    # Older YOLOv5 exports also give each level's undecoded map, which has five axes.
    outputs = [each for each in graph.outputs if len(each.shape or ()) != 5]
    if len(outputs) != 1 or not (outputs[0].dtype.startswith("float") or outputs[0].scale):
        return None
    output, said = outputs[0], graph.metadata
    for table in _tables(output):
        if not (fitting := _fitting(table, image, graph)):
            continue
        is_said = said.family in fitting
        shown = said.family if is_said else _shown(graph, output, table, fitting)
        if not is_said and _has_other_columns(output, table):
            return None
        families = [shown] if shown else fitting
        count = _class_count(graph, table, families[0], image)
        return _Head(outputs, families, bool(shown), count, table.boxes_last)
    return None


def _tables(output: Tensor) -> list[_Table]:
    shape = (None, None) if output.shape is None else output.shape
    if len(shape) < 2 or shape[:-2] not in ((), (1,), (None,)):
        return []
    first, second = shape[-2:]
    return [_Table(first, second, False), _Table(second, first, True)]


def _fitting(table: _Table, image: InputSpec, graph: Graph) -> list[Family]:
    """The families that give this shape, the likeliest first."""
    boxes, columns, boxes_last = table
    said = graph.metadata
    if columns is None:
        is_usual_way_up = boxes_last == (said.family == "yolov8")
        return [said.family] if said.family and boxes is None and is_usual_way_up else []
    has_cells = bool(boxes and strides_of(image, boxes))
    if boxes_last:
        is_named = said.family == "yolov8" and columns == 4 + len(said.labels or ())
        return ["yolov8"] if columns > 4 and (has_cells or is_named) else []
    fitting: list[Family] = []
    if columns == _FINISHED_COLUMNS and (boxes or 0) <= _MOST_FINISHED_BOXES:
        fitting += ["end-to-end", "rt-detr"]
    if boxes is None:
        return [*fitting, "yolov5"] if said.family == "yolov5" else fitting
    if columns > 5 and has_cells:
        fitting += ["yolov5", "yolox", "yolox-decoded"]
    elif columns > 5 and strides_of(image, boxes / _ANCHORS):
        fitting += ["yolov5"]
    return [*fitting, "yolov8"] if columns > 4 and has_cells else fitting


def _shown(graph: Graph, output: Tensor, table: _Table, fitting: list[Family]) -> Family | None:
    """The family whose head the graph ends in."""
    if "end-to-end" in fitting and evidence.selects_boxes(graph):
        if evidence.samples_features(graph):
            return "rt-detr"
        is_transformer = any(layer.kind == "dense" for layer in graph.learnt_layers())
        return None if is_transformer else "end-to-end"
    if "yolox" in fitting and evidence.has_exponential(graph):
        return "yolox-decoded"
    if not table.columns or _score_columns(output, table) != table.columns - 4:
        return None
    if evidence.starts_undecoded(output):
        return "yolox" if "yolox" in fitting else None
    if "yolov8" in fitting:
        return "yolov8" if table.boxes_last or evidence.has_softmax(graph) else None
    return "yolov5" if "yolov5" in fitting else None


def _score_columns(output: Tensor, table: _Table) -> float:
    return evidence.sigmoid_values(output) / table.boxes if table.boxes else 0


def _has_other_columns(output: Tensor, table: _Table) -> bool:
    """Such as key points or an angle. YOLOv6 has one, a constant, in the place of objectness."""
    scores = _score_columns(output, table)
    spare = 0 if table.boxes_last else 1
    return bool(scores and table.columns and table.columns - 4 - scores > spare)


def _class_count(graph: Graph, table: _Table, family: Family, image: InputSpec) -> int:
    first_class = FAMILIES[family].first_class
    if first_class and table.columns:
        return table.columns - first_class
    if graph.metadata.labels:
        return len(graph.metadata.labels)
    sigmoids = [node.outputs[0] for node in graph.nodes if node.kind == "sigmoid"]
    tables = _tables(sigmoids[-1]) if sigmoids else []
    return next((t.columns or 0 for t in tables if t.boxes and strides_of(image, t.boxes)), 0)


def _usual_units(graph: Graph, family: Family, image: InputSpec) -> BoxUnits:
    """Those of Ultralytics' exporters, whose newest for LiteRT leaves finished boxes in pixels."""
    is_newest = family == "end-to-end" and image.layout == "nchw"
    return "fractions" if graph.runtime == LITERT.name and not is_newest else "pixels"


def _unsettled(graph: Graph, head: _Head) -> list[Convention]:
    """A family's usual input counts only where the graph's first layer agrees with it."""
    family, said = head.families[0], graph.metadata
    traits = FAMILIES[family]
    is_plain = head.is_sure and evidence.takes_pixels_as_given(graph)
    for_bytes = evidence.is_scaled_for_bytes(graph)
    is_usual = is_plain and for_bytes in (None, traits.scaling == "raw")
    is_ssd = family == "ssd"
    is_exporters = bool(said.task and said.family == family)
    settled: dict[Convention, bool] = {
        "family": head.is_sure,
        "box units": bool(said.box_units or (head.is_sure and traits.box_units) or is_exporters),
        "scaling": is_usual and (not is_ssd or evidence.is_mobile_network(graph)),
        "channel order": is_usual or is_ssd,
        "resize": head.is_sure,
    }
    return [convention for convention, is_settled in settled.items() if not is_settled]

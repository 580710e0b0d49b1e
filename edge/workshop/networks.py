"""From a name to a Network: the zoo's, timm's, or one that a bundle keeps."""

from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
import timm
import torch
from msgspec.structs import replace
from timm.data import ImageNetInfo, infer_imagenet_subset
from timm.models.efficientnet import _gen_efficientnet
from torch import Tensor, nn

from edge.config.bundle import ZooEntry, zoo
from edge.config.places import places
from edge.config.targets import bundle_folders
from edge.errors import DeviceError, InputError
from edge.progress import hushed
from edge.wording import did_you_mean, reason_of
from edge.workshop import require
from edge.workshop.network import CHECKPOINT_FILE, Card, Network
from edge.workshop.recipe import Design
from edge.workshop.surgery import add_squeeze_excite, make_dense

# EfficientNet's compound scaling: each is raised to the power phi.
DEPTH_BASE, WIDTH_BASE, RESOLUTION_BASE = 1.2, 1.1, 1.15


def open_network(design: Design, labels: list[str] | None = None) -> Network:
    """The network with its own classes, or with a new head for `labels`."""
    if _is_published(design.network):
        network = _create(design, len(labels) if labels and design.untrained else None)
    elif design == Design(network=design.network):
        network = open_bundle(design.network)
    else:
        _bundle_folder(design.network)
        raise InputError(
            f"{design.network} is a bundle, so its weights, size and layers are settled. "
            "Drop the flags that change them."
        )
    if labels and labels != network.card.labels:
        network.core.reset_classifier(len(labels))
        if isinstance(head := network.core.get_classifier(), nn.Linear) and not design.untrained:
            nn.init.zeros_(head.weight)  # a random head's first gradients would undo pretraining
        network.card = replace(network.card, labels=labels, class_count=len(labels))
    network.eval()
    return network


def open_built_or_new(name: str, largest_size: int | None = None) -> Network:
    """A bundle of that name if one has its weights, else the pretrained network."""
    folder, size = places().models_dir / name, None
    if (folder / CHECKPOINT_FILE).is_file():
        name = str(folder)
    elif largest_size and _is_published(name):
        size = min(_entry(name).size, largest_size)
    network = open_network(Design(network=name, size=size))
    if network.card.untrained:
        raise InputError(f"{name} is untrained, so it has learnt nothing to show. Train it first.")
    return network


def open_bundle(name: str) -> Network:
    folder = _bundle_folder(name)
    path = folder / CHECKPOINT_FILE
    try:
        with safetensors.safe_open(path, "pt") as file:
            card = msgspec.json.decode((file.metadata() or {})["card"], type=Card)
        state = safetensors.torch.load_file(path)
    except (OSError, KeyError, msgspec.MsgspecError, safetensors.SafetensorError) as error:
        raise InputError(
            f"{folder} has no usable {CHECKPOINT_FILE}. Name a bundle that `edge model build`, "
            "`train` or `prune` made without --no-checkpoint."
        ) from error
    network = _create(replace(card.design, weights=None, untrained=True), card.class_count)
    network.card = card
    _restore(network, state)
    return network


def _is_published(name: str) -> bool:
    return name in zoo() or timm.is_model(name)


def _bundle_folder(name: str) -> Path:
    for folder in (Path(name), bundle_folders().get(name)):
        if folder and folder.is_dir():
            return folder
    hint = did_you_mean(name, [*zoo(), *timm.list_models()]) or " See `edge model list`."
    raise InputError(f"found no bundle or network to open under the name {name}.{hint}")


def _create(design: Design, class_count: int | None) -> Network:
    entry = _entry(design.network)
    scaled_size = round(entry.size * RESOLUTION_BASE ** (design.phi or 0))
    size = design.size or scaled_size
    if design.phi is not None and not (design.network == "efficientnet-b0" and design.untrained):
        raise InputError(
            "--phi scales efficientnet-b0 to a shape that has no published weights. "
            "Name efficientnet-b0, and add --untrained."
        )
    core = (_yolo_core if entry.yolo else _timm_core)(entry, design, size, class_count)
    if isinstance(core, timm.models.VGG):
        make_dense(core, size)
    if design.squeeze_excite:
        add_squeeze_excite(core)
    config = core.pretrained_cfg
    imagenet = None if design.untrained or design.weights else infer_imagenet_subset(core)
    start = "random weights" if design.untrained else Path(design.weights or "pretrained").name
    card = Card(
        design=replace(design, weights=None),
        size=size,
        mean=tuple(config["mean"]),
        std=tuple(config["std"]),
        resize="crop",
        crop_fraction=config["crop_pct"],
        class_count=core.num_classes,
        labels=_imagenet_labels(imagenet) if imagenet else None,
        licence=entry.licence,
        origin=f"{'ultralytics' if entry.yolo else 'timm'} {entry.timm or design.network}, {start}",
        untrained=design.untrained,
    )
    network = Network(card, core)
    network.eval()
    try:
        with torch.no_grad():
            network(network.example())
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"{design.network} cannot take {size}-pixel images "
            f"({reason_of(error)}). Give another --size, such as a larger multiple of 32."
        ) from error
    return network


def _entry(name: str) -> ZooEntry:
    if name in zoo():
        return zoo()[name]
    try:
        config = timm.get_pretrained_cfg(name)
    except RuntimeError as error:
        known = timm.list_pretrained(f"{name.partition('.')[0]}.*")
        hint = did_you_mean(name, known) or " Leave out what follows the dot, for its default ones."
        raise InputError(f"timm has no weights named {name}.{hint}") from error
    size = config.input_size[-1] if config else 224
    return ZooEntry(timm=name, size=size, licence=(config and config.license) or "unknown")


def _yolo_core(entry: ZooEntry, design: Design, size: int, class_count: int | None) -> Any:
    require("yolo")
    if not design.untrained or design.weights or design.squeeze_excite:
        raise InputError(
            f"{design.network} has no published classifier weights, and takes neither --weights "
            "nor --squeeze-excite. Add --untrained, to train it from scratch or to time it."
        )
    from edge.workshop.yolo import YoloClassifier

    assert entry.yolo
    return YoloClassifier(entry.yolo, class_count)


def _timm_core(entry: ZooEntry, design: Design, size: int, class_count: int | None) -> Any:
    assert entry.timm
    config = timm.get_pretrained_cfg(entry.timm)
    options: dict[str, Any] = {"num_classes": class_count, "exportable": True}
    is_vit = timm.models.is_model_in_modules(entry.timm, ["vision_transformer"])
    if is_vit or (config and config.fixed_input_size):
        options["img_size"] = size
    if is_vit:
        options["dynamic_img_size"] = False  # LiteRT cannot resample inside the graph
    if design.phi is not None:  # timm's public B0 fixes both multipliers at 1
        width, depth = WIDTH_BASE**design.phi, DEPTH_BASE**design.phi
        return _gen_efficientnet("efficientnet_b0", width, depth, num_classes=class_count or 1000)
    if design.weights:
        if design.untrained:
            raise InputError("--weights and --untrained contradict each other. Give one.")
        file = _find_weights(Path(design.weights), [design.network, entry.timm])
        count = _class_count(file, config.classifier if config else None)
        options["pretrained_cfg_overlay"] = {"file": str(file), "num_classes": count}
        options["pretrained_cfg_overlay"]["custom_load"] = False
    try:
        with hushed():
            return timm.create_model(entry.timm, pretrained=not design.untrained, **options)
    except Exception as error:  # the hub's client and each checkpoint format have their own
        reason = reason_of(error)
        if design.untrained:
            raise InputError(
                f"timm cannot make {entry.timm} for {size} pixels ({reason}). Give another --size."
            ) from error
        if design.weights:
            raise InputError(
                f"{design.weights} does not fit the layers of {entry.timm} ({reason}). "
                "Name the network that it was saved from."
            ) from error
        raise DeviceError(
            f"could not get the weights timm/{entry.timm} from huggingface.co ({reason}). "
            "Download them elsewhere and give --weights, or give --untrained for the cost alone."
        ) from error


def _imagenet_labels(subset: str) -> list[str]:
    info = ImageNetInfo(subset)
    return [info.index_to_description(index) for index in range(info.num_classes())]


def _restore(network: Network, state: dict[str, Tensor]) -> None:
    """Loads `state`, whose layers are narrower than the network's if it was pruned."""
    for key, tensor in network.state_dict(keep_vars=True).items():
        tensor.data = state[key]
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            if layer.groups == layer.out_channels > 1:
                layer.groups = layer.weight.shape[0]
            layer.out_channels = layer.weight.shape[0]
            layer.in_channels = layer.weight.shape[1] * layer.groups
        elif isinstance(layer, nn.BatchNorm2d):
            layer.num_features = len(layer.weight)
        elif isinstance(layer, nn.Linear):
            layer.out_features, layer.in_features = layer.weight.shape


def _find_weights(place: Path, names: list[str]) -> Path:
    """`place` itself, or the file for a network of one of these names in that folder."""
    stems = [*names, *(f"{name}/model" for name in names), "model"]
    files = (
        place / (stem + suffix) for stem in stems for suffix in (".safetensors", ".pth", ".pt")
    )
    if found := next((path for path in (place, *files) if path.is_file()), None):
        return found
    raise InputError(
        f"found no weights at {place}. Give a checkpoint, or a folder with {names[0]}.safetensors."
    )


def _class_count(file: Path, classifier: object) -> int:
    try:
        with torch.no_grad():
            return len(timm.models.load_state_dict(str(file))[f"{classifier}.weight"])
    except Exception as error:  # each checkpoint format has its own
        raise InputError(
            f"{file} is not this network's state_dict, which has a tensor {classifier}.weight. "
            "Save it with torch.save(model.state_dict(), FILE), or name the network that it fits."
        ) from error

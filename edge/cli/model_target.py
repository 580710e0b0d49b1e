"""The MODEL argument of the commands that work on models outside a run."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from edge.cli.output import remark
from edge.config.suite import Options
from edge.config.targets import resolve
from edge.errors import InputError
from edge.models.family import share_within_families
from edge.models.scope import in_scope
from edge.records.model import Model
from edge.tasks.inspect import inspect_model
from edge.wording import some_of


def models_of(targets: Sequence[str], flags: Options) -> list[Model]:
    request = resolve(targets, flags)
    readings = ((file, partial(inspect_model, file, request.options)) for file in request.files)
    return share_within_families(in_scope(readings, remark))


def one_model(target: str, flags: Options) -> Model:
    """Of a bundle's variants, the FP32 one, which the others are judged against."""
    models = models_of([target], flags)
    if len({model.family for model in models}) > 1:
        names = some_of([Path(model.file).name for model in models])
        raise InputError(f"{target} holds several models: {names}. Name one of the files.")
    model = min(models, key=lambda model: (model.precision != "fp32", model.runtime))
    if len(models) > 1:
        remark(f"using {model.file}; name a file to use another variant.")
    return model

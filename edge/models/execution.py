"""How a file is run: on which runtime, and with which settings."""

from msgspec.structs import replace

from edge.config.bundle import BUNDLE_FILE, Bundle
from edge.config.model_files import ModelFile
from edge.config.suite import Options
from edge.config.targets import FoundFile
from edge.errors import OutOfScopeError
from edge.records.model import Model


def with_execution(model: Model, file: ModelFile, options: Options) -> Model:
    bundle = file.bundle or Bundle()
    if isinstance(file, FoundFile) and bundle.runtime not in (None, model.runtime):
        raise OutOfScopeError(
            f"{file.path} is not for {bundle.runtime}, the runtime in its {BUNDLE_FILE}. "
            "Name the file to use it."
        )
    return replace(model, threads=bundle.threads, spinning=bundle.spinning)

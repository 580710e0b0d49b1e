"""Files that a reader must never see half written."""

import os
import tempfile
from pathlib import Path


def replace_file(path: Path, data: bytes, durable: bool = True) -> None:
    """Swap in a world-readable file. `durable` makes it whole after a power cut too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".tmp")
    try:
        with os.fdopen(descriptor, "wb") as file:
            os.fchmod(descriptor, 0o644)
            file.write(data)
            if durable:
                file.flush()
                os.fsync(descriptor)
        Path(name).replace(path)
    except BaseException:
        Path(name).unlink(missing_ok=True)
        raise

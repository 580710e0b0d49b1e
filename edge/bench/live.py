"""The live-state file: replaced whole by whoever measures, and only read by everyone else."""

from contextlib import suppress

import msgspec

from edge.config.places import places
from edge.records.live import LiveState
from edge.store.files import replace_file


def write_live(state: LiveState) -> None:
    # The file is only for viewers, so failing to write it must not cost a measurement.
    with suppress(OSError):
        replace_file(places().live_file, msgspec.json.encode(state), durable=False)


def clear_live() -> None:
    with suppress(OSError):
        places().live_file.unlink()


def read_live() -> LiveState | None:
    try:
        return msgspec.json.decode(places().live_file.read_bytes(), type=LiveState)
    except (OSError, UnicodeError, msgspec.DecodeError):
        return None

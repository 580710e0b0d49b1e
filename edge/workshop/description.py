"""Writes a bundle's model.yaml."""

from pathlib import Path

import msgspec
import yaml

from edge.config.bundle import BUNDLE_FILE, Bundle
from edge.store.files import write_file
from edge.workshop.outcomes import Int8Outcome


def write_description(folder: Path, bundle: Bundle) -> None:
    plain = msgspec.json.decode(msgspec.json.encode(bundle))
    text = yaml.safe_dump(
        plain, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120
    )
    write_file(folder / BUNDLE_FILE, text.encode())


def cautions(outcomes: list[Int8Outcome]) -> dict[str, str]:
    """For the variants that were handed over without having met the bar."""
    doubtful = (each for each in outcomes if each.verdict in ("undecided", "unchecked"))
    return {each.file: f"{each.file} {each.sentence()}" for each in doubtful}

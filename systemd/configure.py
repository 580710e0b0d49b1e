"""For install.sh: write a copy of the settings with its options applied, and check that copy.

usage: configure.py CURRENT NEW SHUNT_OHMS EVERY    (an empty value changes nothing)
"""

import sys
from pathlib import Path

import yaml

from edge.config.settings import load_settings
from edge.errors import InputError
from edge.parsing.user_file import as_text
from edge.parsing.yaml_file import read_yaml


def with_section(text, name, section):
    """Replace one top-level section, so that the comments and layout around it survive."""
    entry = yaml.safe_dump({name: section}, default_flow_style=None, sort_keys=False).rstrip()
    root = yaml.compose(text)
    for key, value in root.value if root else []:
        if key.value == name:
            return text[: key.start_mark.index] + entry + text[end_of(value) :]
    return f"{text.rstrip()}\n{entry}\n"


def end_of(node):
    # A block's own end lies past the comments that follow it.
    if isinstance(node, yaml.MappingNode) and not node.flow_style:
        return end_of(node.value[-1][1])
    return node.end_mark.index


def changed_sections(settings, shunt_ohms, every):
    sections = {name: dict(settings.get(name) or {}) for name in ("sensor", "daemon")}
    if shunt_ohms:
        sections["sensor"] |= {"source": "ina219", "shunt_ohms": float(shunt_ohms)}
    if every == "off":
        sections["daemon"].pop("every", None)
    elif every:
        sections["daemon"]["every"] = every
    return {name: new for name, new in sections.items() if new != (settings.get(name) or {})}


def main(current, new, shunt_ohms, every):
    load_settings(current)
    content = current.read_bytes()
    for name, section in changed_sections(read_yaml(current) or {}, shunt_ohms, every).items():
        content = with_section(as_text(content), name, section).encode()
    new.write_bytes(content)
    load_settings(new)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
    except InputError as error:
        sys.exit(f"error: {error}")

"""Parses YAML within limits, guided by the record that it is to fill."""

import re
from collections.abc import Callable
from itertools import repeat
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import inspect as types

from edge.errors import InputError
from edge.parsing.user_file import read_text
from edge.parsing.wanted import in_words
from edge.parsing.yaml_file import key_name
from edge.wording import did_you_mean

MAX_MB = 4
MAX_DEPTH = 32
MAX_VALUES = 200_000  # with every alias written out

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULL = "tag:yaml.org,2002:null"
_MAP = "tag:yaml.org,2002:map"
_MERGE = "tag:yaml.org,2002:merge"
# Web pages lay YAML out with no-break spaces, which YAML takes for letters.
_PASTED_SPACES = re.compile(r"(?:^|(?<=[:,-]))[ \xa0]+", re.MULTILINE)
_ANY = types.AnyType()
_SCALARS: dict[type, type] = {types.IntType: int, types.FloatType: float, types.BoolType: bool}
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels. Flatten it."


class Reader:
    def __init__(self, path: Path, as_text: bool):
        self._path = path
        self._as_text = as_text
        self._constructor = yaml.constructor.SafeConstructor()

    def read(self, record: Any = Any) -> object:
        text = read_text(self._path, MAX_MB, "Save it as UTF-8.")
        return self.parse(_PASTED_SPACES.sub(lambda spaces: " " * len(spaces[0]), text), record)

    def parse(self, content: str, record: Any = Any) -> object:
        try:
            self._check_limits(content)
            root = yaml.compose(content, _Loader)
            if record is Any:
                return None if root is None else self._value(root, _ANY)
            if root is None or root.tag == _NULL:
                root = yaml.MappingNode(_MAP, [])
            return self._converted(root, self._value(root, types.type_info(record)), record)
        except yaml.MarkedYAMLError as error:
            reason = " ".join(filter(None, [error.context, error.problem]))
            if "nesting depth" in reason:  # libyaml scans ahead, and meets its own limit first
                raise self._error(error.problem_mark, _TOO_DEEP) from None
            raise self._error(
                error.problem_mark,
                f"not valid YAML ({reason}). Indent with spaces, put a space after each colon, "
                "and put 'single quotes' around text with special characters.",
            ) from None
        except yaml.YAMLError:
            message = f"{self._path} holds control characters. Save it as plain text, in UTF-8."
            raise InputError(message) from None

    def _check_limits(self, content: str) -> None:
        """Runs on the parser's events, since building a deep or much-aliased tree is the harm."""
        count = 0
        anchors: dict[str | None, tuple[int, int]] = {}  # values and levels below each
        parents: list[tuple[str | None, int]] = []  # anchor, and the count at its start
        deepest = [0]  # level reached within each parent
        for event in yaml.parse(content, _Loader):
            if isinstance(event, yaml.CollectionStartEvent):
                parents.append((event.anchor, count))
                deepest.append(len(parents))
                anchors[event.anchor] = (MAX_VALUES, 0)  # used inside itself, it never ends
                count += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                (anchor, start), level = parents.pop(), deepest.pop()
                anchors[anchor] = (count - start, level - len(parents))
                deepest[-1] = max(deepest[-1], level)
            elif isinstance(event, yaml.AliasEvent):
                values, levels = anchors.get(event.anchor, (1, 0))
                deepest[-1] = max(deepest[-1], len(parents) + levels)
                count += values
            elif isinstance(event, yaml.ScalarEvent):
                anchors[event.anchor] = (1 + len(event.value) // 100, 0)
                count += anchors[event.anchor][0]
            if deepest[-1] > MAX_DEPTH:
                raise self._error(event.start_mark, _TOO_DEEP)
            if count > MAX_VALUES:
                reason = f"over the limit of {MAX_VALUES:,} values, with its aliases written out."
                raise self._error(event.start_mark, reason + " Shorten it.")

    def _value(self, node: yaml.Node, wanted: types.Type, name: str = "the file") -> object:
        """`name` is what a message calls this value."""
        if node.tag == _NULL and not (isinstance(wanted, types.StrType) and node.value):
            return None
        wanted = _member_for(node, wanted)
        if isinstance(wanted, types.StructType):
            return self._converted(node, self._fields(node, wanted), wanted.cls)
        if isinstance(wanted, types.ListType) and isinstance(node, yaml.ScalarNode):
            return [self._value(node, wanted.item_type, name)]
        if not _has_shape(node, wanted):
            raise self._mismatch(node, wanted, name)
        if isinstance(node, yaml.MappingNode):
            key_type, value_type = (getattr(wanted, a, _ANY) for a in ("key_type", "value_type"))
            return {
                self._value(k, key_type, name): self._value(v, value_type, f"`{k.value[:60]}`")
                for k, v in self._pairs(node)
            }
        if isinstance(node, yaml.SequenceNode):
            items = getattr(wanted, "item_types", None) or repeat(
                getattr(wanted, "item_type", _ANY)
            )
            pairs = zip(node.value, items, strict=False)
            return [self._value(item, kind, f"each item of {name}") for item, kind in pairs]
        try:
            return self._scalar(node, wanted)
        except (ValueError, msgspec.ValidationError):
            raise self._mismatch(node, wanted, name) from None

    def _scalar(self, node: yaml.Node, wanted: types.Type) -> object:
        if self._as_text or isinstance(wanted, types.StrType):
            return node.value
        if isinstance(wanted, types.LiteralType):
            choices = {str(choice).lower(): choice for choice in wanted.values}
            if node.value.lower() not in choices:
                raise ValueError
            return choices[node.value.lower()]
        if isinstance(wanted, types.IntType) and node.value.lower().startswith("0x"):
            return int(node.value, 16)  # in quotes too, as JSON must write it
        try:
            value = self._constructor.construct_object(node)
        except (ValueError, LookupError, AttributeError):  # it only looks like a date or a number
            value = node.value
        if kind := _SCALARS.get(type(wanted)):
            value = msgspec.convert(value, kind, strict=False)
        low, high = _bounds(wanted)
        if (low is not None and not low <= value) or (high is not None and not value <= high):
            raise ValueError
        return value

    def _converted(self, node: yaml.Node, value: object, record: Any) -> object:
        try:
            return msgspec.convert(value, record, strict=False)
        except msgspec.ValidationError as error:
            own = error.__cause__  # from the record's own checks
            reason = f"{own}." if own else f"a value is empty or wrong ({error}). Correct it."
            raise self._error(node.start_mark, reason) from None

    def _mismatch(self, node: yaml.Node, wanted: types.Type, name: str) -> InputError:
        given = "keys with values" if isinstance(node, yaml.MappingNode) else f"'{node.value[:60]}'"
        if isinstance(node, yaml.SequenceNode):
            given = f"a list of {len(node.value)}"
        return self._error(node.start_mark, f"{name} wants {in_words(wanted)}, not {given}.")

    def _fields(self, node: yaml.Node, record: types.StructType) -> dict[str, object]:
        fields = {key_name(field.encode_name): field for field in record.fields}
        if not isinstance(node, yaml.MappingNode):
            fix = f"Write `KEY: VALUE` lines for {', '.join(fields)}."
            if isinstance(node, yaml.ScalarNode) and hasattr(record.cls, "in_place_of"):
                fix = record.cls.in_place_of(node.value)
            raise self._error(node.start_mark, f"expected keys with values. {fix}")
        values = {}
        for key, value_node in self._pairs(node, key_name):
            field = fields.get(key_name(key.value))
            if field is None:
                hint = did_you_mean(key_name(key.value), fields)
                hint = hint or f" The keys here are {', '.join(fields)}."
                raise self._error(key.start_mark, f"unknown key '{key.value[:60]}'.{hint}")
            if (value := self._value(value_node, field.type, f"`{key.value}`")) is not None:
                values[field.encode_name] = value
        for name, field in fields.items():
            if field.required and field.encode_name not in values:
                raise self._error(node.start_mark, f"`{name}` is missing. Add it, with a value.")
        return values

    def _pairs(
        self, node: yaml.MappingNode, spelling: Callable[[str], str] = str
    ) -> list[tuple[yaml.Node, yaml.Node]]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != _MERGE:
                if spelling(key.value) in seen:
                    raise self._error(key.start_mark, f"'{key.value}' is there twice. Keep one.")
                seen.add(spelling(key.value))
        merged = yaml.MappingNode(node.tag, list(node.value))
        self._constructor.flatten_mapping(merged)
        for key, _ in merged.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key.start_mark, "a key must be a plain word. Put it in quotes.")
        return list(merged.value)

    def _error(self, mark: Any, reason: str) -> InputError:
        line = f", line {mark.line + 1}" if mark else ""
        return InputError(f"{self._path}{line}: {reason}")


def _member_for(node: yaml.Node, wanted: types.Type) -> types.Type:
    """The one member of a union that this node can be."""
    if isinstance(wanted, types.Metadata):
        return _member_for(node, wanted.type)
    if not isinstance(wanted, types.UnionType):
        return wanted
    members = [_member_for(node, m) for m in wanted.types if not isinstance(m, types.NoneType)]
    fitting = [each for each in members if isinstance(node, _node_kind(each))] or members[-1:]
    return fitting[0] if len(fitting) == 1 else _ANY


def _has_shape(node: yaml.Node, wanted: types.Type) -> bool:
    if isinstance(wanted, types.TupleType) and len(node.value) != len(wanted.item_types):
        return False
    return isinstance(wanted, types.AnyType) or isinstance(node, _node_kind(wanted))


def _bounds(wanted: types.Type) -> tuple[Any, Any]:
    return getattr(wanted, "ge", None), getattr(wanted, "le", None)


def _node_kind(member: types.Type) -> type[yaml.Node]:
    if isinstance(member, types.StructType | types.DictType):
        return yaml.MappingNode
    if isinstance(member, types.CollectionType | types.TupleType):
        return yaml.SequenceNode
    return yaml.ScalarNode

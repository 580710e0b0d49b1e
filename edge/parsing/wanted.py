"""What a record's field wants, in words for a message."""

from msgspec import inspect as types


def in_words(wanted: types.Type) -> str:
    match wanted:
        case types.UnionType():
            return in_words(wanted.types[0])
        case types.IntType():
            return " ".join(["a whole number", *_limits(wanted)])
        case types.FloatType():
            return " ".join(["a number", *_limits(wanted)])
        case types.BoolType():
            return "true or false"
        case types.LiteralType():
            return f"one of {', '.join(map(str, wanted.values))}"
        case types.TupleType():
            return f"a list of {len(wanted.item_types)} numbers in [square brackets]"
        case types.ListType():
            return "a list in [square brackets]"
        case types.DictType():
            return "`KEY: VALUE` lines"
    return "one value"


def _limits(number: types.IntType | types.FloatType) -> list[str]:
    up_to = "to" if number.gt is None else "and up to"
    bounds = {"from": number.ge, "above": number.gt, up_to: number.le, "and under": number.lt}
    return [f"{words} {bound:.10g}" for words, bound in bounds.items() if bound is not None]

"""Gives a model what the search found, with the origin and the note that say so."""

from msgspec.structs import replace

from edge.records.conventions import describe_normalization, in_bgr, normalization_flags
from edge.records.model import Model
from edge.tasks.classify.matching import ClassMatch
from edge.tasks.classify.search import SearchResult, Trial


def with_scaling(model: Model, found: SearchResult) -> Model:
    scaling = found.best.normalization
    origin = f"the best of the usual conventions on --data ({found.best.result})"
    advice = ""
    if found.ties:
        others = "; ".join(describe_normalization(tie.normalization) for tie in found.ties[:2])
        origin = (
            f"one of {len(found.ties) + 1} conventions that tie on --data ({found.best.result})"
        )
        advice = f" As good: {others}. Give the flags that match its training, or more photos."
    name = f"{describe_normalization(scaling)} ({normalization_flags(scaling)})"
    order = {"channel order": origin} if scaling.bgr else {}
    return replace(
        model,
        normalization=scaling,
        normalization_inferred=False,
        origins=order | model.origins | {"normalization": origin},
        notes=[*model.notes, f"Preprocessing is {name}: {origin}.{advice}"],
    )


def with_pixels(model: Model, found: SearchResult) -> Model:
    """Where only the channel order changes, the scaling keeps its origin."""
    before, after, origin = model.normalization, found.best.normalization, _best_fit(found.best)
    if after == before:
        return model
    if not before or after not in (in_bgr(before), replace(before, bgr=True)):
        return with_scaling(model, found)
    return replace(
        model,
        normalization=after,
        origins=model.origins | {"channel order": origin},
        notes=[*model.notes, f"The channel order is BGR (--bgr): {origin}."],
    )


def with_class_order(model: Model, assumed: ClassMatch, best: Trial) -> Model:
    if best.match is assumed:
        return model
    facts = ["class order", "labels"] if best.match.labels else ["class order"]
    origins = model.origins | dict.fromkeys(facts, _best_fit(best))
    return replace(model, labels=best.match.labels or model.labels, origins=origins)


def _best_fit(trial: Trial) -> str:
    return f"the best fit on --data ({trial.result})"

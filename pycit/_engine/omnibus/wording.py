"""What a part says about x and y, in words."""

from collections.abc import Sequence

from pycit._engine.omnibus.modifiers import Modifier, Source
from pycit._engine.omnibus.sides import Function
from pycit.results.wording import list_names

_ASPECTS = {1: "mean", 2: "spread", 3: "skew"}


def aspect(y: Function) -> str:
    """What the mean of this function of y measures."""
    return "mean" if y.joint else _ASPECTS.get(y.degree, "shape")


def finding(x: Function, y: Function, positive: bool, beside_slope: bool) -> str:
    """A curve `beside_slope` need not turn back."""
    subject, beside_slope = _subject(y), beside_slope and y.degree == 1
    if aspect(y) == "shape":
        return f"{subject} changes with {x.name}" if x.level is None else f"{subject} differs {where(x)}"
    if x.level is not None:
        return f"{subject} is {height(positive)} {where(x)}"
    if _is_straight(x):
        return f"{subject} {direction(positive)} with {x.name}"
    if x.degree > 2:
        return (
            f"{subject} changes unevenly with {x.name}" if beside_slope else f"{subject} rises and falls with {x.name}"
        )
    if beside_slope:
        return f"{subject} curves {'upward' if positive else 'downward'} along {x.name}"
    return f"{subject} is {height(positive)} at both ends of {x.name}"


def jointly(x_names: Sequence[str], y_names: Sequence[str], strongest: str) -> str:
    return f"{list_names(y_names, 4)} and {list_names(x_names, 4)} are associated overall; most clearly, {strongest}"


def modified(x: Function, y: Function, modifier: Modifier, sources: list[Source], positive: bool) -> str:
    if x.level is not None:
        subject = f"the effect of {x.name} being {x.level} on {_subject(y)}"
    elif _is_straight(x):
        subject = f"the slope of {_subject(y)} on {x.name}"
    else:
        subject = f"the curve of {_subject(y)} along {x.name}"
    return f"{subject} {along(modifier, sources, positive if _is_straight(x) and aspect(y) != 'shape' else None)}"


def along(modifier: Modifier, sources: list[Source], positive: bool | None) -> str:
    """How an effect moves with a modifier; in no stated direction, if its sign has no plain meaning."""
    source = sources[modifier.sources[0]]
    if len(modifier.sources) > 1 or positive is None:
        return f"changes with {modifier_name(modifier, sources)}"
    if source.level is not None:
        return f"is {height(positive)} {where(source)}"
    return f"{direction(positive)} with {source.name}"


def modifier_name(modifier: Modifier, sources: list[Source]) -> str:
    names = list(dict.fromkeys(sources[j].name for j in modifier.sources))
    return " and ".join(names) + " together" * (len(names) > 1)


def group_names(modifier: Modifier, sources: list[Source]) -> tuple[str, str]:
    """Of the rows in which the modifier is below its mean, and above."""
    first, name = sources[modifier.sources[0]], modifier_name(modifier, sources)
    if len(modifier.sources) == 1:
        if first.level is not None:
            return f"{name} is not {first.level}", f"{name} is {first.level}"
        return f"lower {name}", f"higher {name}"
    if modifier.sources == modifier.sources[:1] * 2:
        return f"middling {name}", f"extreme {name}"
    return f"one part of the range of {name}", "the rest"


def _subject(y: Function) -> str:
    if y.level is not None:
        return f"the chance that {y.name} is {y.level}"
    return y.name if aspect(y) == "mean" else f"{y.name}'s {aspect(y)}"


def _is_straight(x: Function) -> bool:
    return x.degree == 1 or x.joint


def where(function: Function | Source) -> str:
    return f"where {function.name} is {function.level}"


def height(positive: bool) -> str:
    return "higher" if positive else "lower"


def direction(positive: bool) -> str:
    return "rises" if positive else "falls"

"""What a part says about x and y, in words."""

from pycit._engine.omnibus.modifiers import Modifier, Source
from pycit._engine.omnibus.sides import Function

_ASPECTS = {1: "mean", 2: "spread", 3: "skew"}


def aspect(y: Function) -> str:
    """What the mean of this function of y measures."""
    return "chance" if y.level is not None else "mean" if y.joint else _ASPECTS.get(y.degree, "shape")


def finding(x: Function, y: Function, modifier: Modifier | None, sources: list[Source], positive: bool) -> str:
    if modifier is not None:
        return f"{_association(x, y)} {_along(modifier, sources, positive if _is_signed(x, y) else None)}"
    subject = _subject(y)
    if aspect(y) == "shape":
        return f"{subject} " + (f"changes with {x.name}" if x.level is None else f"differs {_where(x)}")
    if x.level is not None:
        return f"{subject} is {'higher' if positive else 'lower'} {_where(x)}"
    if x.degree == 1 or x.joint:
        return f"{subject} {'rises' if positive else 'falls'} with {x.name}"
    if x.degree == 2:
        return f"{subject} is {'higher' if positive else 'lower'} at both ends of {x.name}"
    return f"{subject} rises and falls with {x.name}"


def _subject(y: Function) -> str:
    if y.level is not None:
        return f"the chance that {y.name} is {y.level}"
    return y.name if y.degree == 1 or y.joint else f"{y.name}'s {aspect(y)}"


def _where(function: Function | Source) -> str:
    return f"where {function.name} is {function.level}"


def _is_signed(x: Function, y: Function) -> bool:
    return (x.degree == 1 or x.joint) and aspect(y) != "shape"


def _association(x: Function, y: Function) -> str:
    if x.level is not None:
        return f"the difference in {_subject(y)} {_where(x)}"
    return (
        f"the slope of {_subject(y)} on {x.name}"
        if x.degree == 1 or x.joint
        else f"the curve of {_subject(y)} in {x.name}"
    )


def _along(modifier: Modifier, sources: list[Source], positive: bool | None) -> str:
    if len(modifier.sources) > 1 or positive is None:
        return f"changes with {modifier_name(modifier, sources)}"
    source = sources[modifier.sources[0]]
    if source.level is not None:
        return f"is {'higher' if positive else 'lower'} {_where(source)}"
    return f"{'rises' if positive else 'falls'} with {source.name.rstrip()}"


def modifier_name(modifier: Modifier, sources: list[Source]) -> str:
    names = list(dict.fromkeys(sources[j].name.rstrip() for j in modifier.sources))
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

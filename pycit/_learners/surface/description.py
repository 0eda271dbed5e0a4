"""A basis in words: each kind of term, with the variables in it."""

from collections.abc import Iterable

from pycit._learners.surface.groupings import ByGroup, Levels, Wave
from pycit._learners.surface.inputs import Scaler
from pycit._learners.surface.terms import (
    Box,
    Harmonics,
    Index,
    Linear,
    Products,
    RadialBasis,
    Reduced,
    SingleIndex,
    Term,
)

_MAX_NAMES = 6  # of one kind


def describe(terms: Iterable[Term], scaler: Scaler, absorbed: dict[str, list[str]]) -> str:
    kinds = {kind: dict.fromkeys(names) for kind, names in absorbed.items() if names}
    for term in terms:
        kinds.setdefault(term.kind, {}).update(dict.fromkeys(_variables(term, scaler)))
    parts = []
    for kind, names in kinds.items():
        more = f" and {len(names) - _MAX_NAMES} more" * (len(names) > _MAX_NAMES)
        parts.append(f"{kind}: {', '.join(list(names)[:_MAX_NAMES])}{more}" if names else kind)
    return "; ".join(parts) or "constant"


def _variables(term: Term, scaler: Scaler) -> list[str]:
    """Those of an interaction are joined by colons."""
    numbers = scaler.number_names
    match term:
        case Reduced():
            return _variables(term.term, scaler)
        case Linear():
            return [numbers[j] for j in sorted(term.columns)]
        case SingleIndex():
            return [numbers[j] for j in term.index.leading]
        case Products():
            return [f"{numbers[a]}:{numbers[b]}" for a, b in zip(term.left, term.right, strict=True)]
        case Box():
            return [":".join(dict.fromkeys(numbers[cut[0]] for cut in term.cuts))]
        case Harmonics():
            return [numbers[term.column]]
        case RadialBasis():
            axes = ("+".join(numbers[j] for j in (a.leading if isinstance(a, Index) else [a])) for a in term.axes)
            return [":".join(axes)]
        case ByGroup():
            parts = term.grouping.parts
            names = sorted(scaler.group_names[p.column] if isinstance(p, Levels) else numbers[p.column] for p in parts)
            return [":".join([*names, numbers[term.multiplier.column]] if isinstance(term.multiplier, Wave) else names)]
    return []

"""Parsing ``y ~ x | z`` into the terms of each role."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from pycit._data.expressions import Code, parse_code
from pycit._data.tables import check_names

_NAME = r"(?:`[^`]+`|[^\W\d][\w.]*)"
_PLAIN_TERM = re.compile(rf"C\(\s*({_NAME})\s*\)|({_NAME})|\.")
_SUM = rf"\s*(?:C\(\s*{_NAME}\s*\)|{_NAME}|\.)\s*"
_SUM = rf"({_SUM}(?:\+{_SUM})*)"
_PLAIN_FORMULA = re.compile(rf"{_SUM}~{_SUM}(?:\|{_SUM})?")
_DOT = "\0"  # stands for "." until the columns that the other parts use are known


class Factor(NamedTuple):
    """A column, possibly marked as a category by C(), or Python code over columns."""

    text: str
    variables: tuple[str, ...]
    kind: str = "column"  # or "category", "code"
    code: Code | None = None


Term = tuple[Factor, ...]  # several factors are an interaction


def parse_formula(formula: str, available: Sequence[Any], reserved: Collection[Any]) -> list[list[Term]]:
    """Return the terms of x, y and z. A dot is every column that is neither used elsewhere nor reserved."""
    plain = _PLAIN_FORMULA.fullmatch(formula)
    parts: list[list[Term]]
    if plain:  # formulaic takes a millisecond to parse, and a second to import
        parts = [[(_plain_factor(term),) for term in _PLAIN_TERM.finditer(part)] for part in plain.groups("")]
    else:
        parts = _parse(formula, available, [_DOT])
    dotted = [j for j, part in enumerate(parts) if _DOT in variables_of(part)]
    if dotted:
        if dotted not in ([1], [2]):
            raise ValueError(f"In the formula {formula!r}, '.' may stand either for x or for z.")
        at = dotted[0]
        used = {*reserved, *variables_of(parts[0]), *variables_of(parts[3 - at])}
        others = [name for name in available if name not in used]
        if plain:
            rest = [(Factor(str(name), (name,)),) for name in others]
            parts[at] = [new for term in parts[at] for new in (rest if term[0].text == _DOT else [term])]
        else:
            parts[at] = _parse(formula, available, others)[at]
    y, x, z = (list(dict.fromkeys(part)) for part in parts)
    return [x, y, z]


def variables_of(terms: list[Term]) -> list[str]:
    """Return the columns that the terms use, each once."""
    return list(dict.fromkeys(name for term in terms for factor in term for name in factor.variables))


def _plain_factor(match: re.Match[str]) -> Factor:
    name = (match[1] or match[2] or _DOT).strip("`")
    return Factor(name, (name,), "category" if match[1] else "column")


def _parse(formula: str, available: Sequence[Any], dot: Sequence[Any]) -> list[list[Term]]:
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    shape = f"The formula {formula!r} must have the form 'y ~ x | z' or 'y ~ x'"
    advice = "A name with spaces or signs goes in `backticks`, and a chain of methods in I(...)."
    # formulaic fills in the second key only when it adds intercepts.
    context = {
        "__formulaic_variables_available__": list(map(str, dot)),
        "__formulaic_variables_used_lhs__": [],
    }
    try:
        parser = DefaultFormulaParser(include_intercept=False)
        tokens = [token for token in parser.get_tokens(formula, context=context) if token.token != "."]
        _refuse_arithmetic_in_y(formula, tokens)
        parsed: Any = parser.get_terms(formula, context=context)
        sides = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
        if sides[0] is None or isinstance(sides[0], tuple):
            raise ValueError(f"{shape}.")
        parts = [sides[0], *(sides[1] if isinstance(sides[1], tuple) else (sides[1], []))]
        if len(parts) != 3:
            raise ValueError(f"{shape}.")
        terms = [[_factors(term, available) for term in part] for part in parts]
    except (FormulaicError, SyntaxError) as error:
        raise ValueError(f"{shape}: {str(error).splitlines()[0].rstrip('.')}. {advice}") from None
    # formulaic would pass over a mistyped name after a minus sign.
    check_names([token.token for token in tokens if token.kind.value == "name"], available, "formula")
    return [[term for term in part if term] for part in terms]


def _refuse_arithmetic_in_y(formula: str, tokens: list[Any]) -> None:
    """R computes ``after - before ~ x``. formulaic would take the second column out, and test the first alone."""
    signs = "".join(token.token for token in tokens if token.kind.value == "operator")
    if sign := re.match(r"[^~]*?([-*/^])[^~]*~", signs):
        raise ValueError(
            f"In the formula {formula!r}, {sign[1]!r} before '~' is not arithmetic. To compute y, put it in I(...), "
            "as in 'I(after - before) ~ x'. A name with signs goes in `backticks`."
        )


def _factors(term: Any, available: Sequence[Any]) -> Term:
    factors = []
    for factor in term.factors:
        if factor.eval_method.value == "lookup":
            factors.append(Factor(factor.expr, (factor.expr,)))
        elif factor.eval_method.value == "python":
            if plain := _PLAIN_TERM.fullmatch(factor.expr):
                factors.append(_plain_factor(plain))
            else:
                code = parse_code(factor.expr, available)
                factors.append(Factor(factor.expr, code.columns(), "code", code))
    return tuple(factors)

"""What a test states about itself, for the analyses, the adapters and the command line."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from inspect import cleandoc, signature
from textwrap import fill
from typing import TypeVar, cast

from pycit._base import Data, Option, Options
from pycit._data.imputations import imputations_in
from pycit.methods._imputed import on_each, refuse_imputations
from pycit.methods._keywords import KEYWORDS, Keyword, check_split
from pycit.results import Result

F = TypeVar("F", bound=Callable[..., Result])
# Raises for checked values that exclude each other. It gets every option, defaults included.
Rule = Callable[[Options], object]
# Joins the results of several imputations. It gets the options that were given.
Pool = Callable[[Sequence[Result], Options], Result]


@dataclass(frozen=True)
class TestSpec:
    """`options` and `defaults` cover every keyword but those of the question.

    A `symmetric` test treats x and y alike. Any other predicts y from x, which may work one way only.
    """

    __test__ = False  # or pytest would collect it

    options: Mapping[str, Keyword]
    defaults: Options
    symmetric: bool
    rule: Rule | None
    pool: Pool | None

    @property
    def designs(self) -> frozenset[str]:
        """The keywords by which it can be told that the rows are no simple random sample."""
        return frozenset(self.with_role("design"))

    def with_role(self, *roles: str) -> dict[str, Option]:
        """The keywords of these roles, and their defaults."""
        return {name: self.defaults[name] for name, keyword in self.options.items() if keyword.role in roles}

    def check_value(self, name: str, value: Option) -> Option:
        return value if value is self.defaults[name] else self.options[name].check(value, name)

    def check(self, given: Options) -> dict[str, Option]:
        """Check, without data, those of the `given` keywords that are options, and return them checked."""
        checked = {name: self.check_value(name, value) for name, value in given.items() if name in self.options}
        if checked:
            check_split(checked)
            if self.rule is not None:
                self.rule({**self.defaults, **checked})
        return checked


def specified(
    *, symmetric: bool, rule: Rule | None = None, pool: Pool | None = None, **own: Keyword
) -> Callable[[F], F]:
    """Give a test its `TestSpec` and its Parameters section, and check its options before each call.

    `own` describes the keywords that `KEYWORDS` lacks, or that mean something else in this test.
    With `pool`, the test takes a list of imputations as its `data`.
    """

    def decorate(function: F) -> F:
        parameters = signature(function).parameters
        keywords = {name: own.get(name) or KEYWORDS[name] for name in parameters}
        options = {name: keyword for name, keyword in keywords.items() if keyword.role != "question"}
        spec = TestSpec(options, {name: parameters[name].default for name in options}, symmetric, rule, pool)

        @wraps(function)
        def test(*question: Data, **given: Option) -> Result:
            given |= spec.check(given)
            if "data" not in parameters or (frames := imputations_in(given.get("data"))) is None:
                return function(*question, **given)
            if pool is None:
                refuse_imputations(function.__name__)

            def on_one(frame: Data, seed: int) -> Result:
                return function(*question, **given | {"data": frame, "rng": seed})

            return pool(on_each(on_one, frames, given.get("rng")), given)

        test.__doc__ = _with_parameters(function.__doc__ or "", keywords, function.__annotations__["return"].__name__)
        vars(test)["spec"] = spec
        return cast(F, test)

    return decorate


def spec_of(test: Callable[..., Result]) -> TestSpec:
    return vars(test)["spec"]


def _with_parameters(docstring: str, keywords: Mapping[str, Keyword], returns: str) -> str:
    lines = ["Parameters", "----------"]
    for name, keyword in keywords.items():
        lines += [f"{name} : {keyword.kind}", fill(keyword.text, 100, initial_indent="    ", subsequent_indent="    ")]
    lines += ["", "Returns", "-------", returns, "", "Notes\n"]
    return cleandoc(docstring).replace("Notes\n", "\n".join(lines), 1)

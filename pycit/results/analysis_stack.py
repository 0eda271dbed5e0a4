"""Very many results of one test, held as arrays and built one at a time when they are asked for."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pycit._base import Array
from pycit.results.result import Result

# A row's own numbers. All else is as in the one of the templates that it names.
STACKED = np.dtype(
    [(key, float) for key in ("statistic", "pvalue", "estimate", "std_error", "r2_x", "sd_x", "sd_y")]
    + [("nobs", np.intp), ("template", np.intp)]
)


class StackedResults(Mapping[Hashable, Result]):
    """One record for each of `names`, whose interval is the estimate within so many normal standard errors.

    `singles` are further rows, with results of their own.
    """

    def __init__(
        self,
        names: Sequence[Hashable],
        records: Array,
        templates: Sequence[Result],
        singles: Mapping[Hashable, Result] | None = None,
    ) -> None:
        self._places = dict(zip(names, range(len(records)), strict=True))
        self._records, self._templates, self.singles = records, tuple(templates), dict(singles or {})

    def with_singles(self, singles: Mapping[Hashable, Result]) -> "StackedResults":
        return StackedResults(list(self._places), self._records, self._templates, singles)

    def __len__(self) -> int:
        return len(self._places) + len(self.singles)

    def __iter__(self) -> Iterator[Hashable]:
        yield from self._places
        yield from self.singles

    def __contains__(self, name: object) -> bool:
        return name in self._places or name in self.singles

    def __getitem__(self, name: Hashable) -> Result:
        if name not in self._places:
            return self.singles[name]
        statistic, pvalue, estimate, std_error, r2, *sds, nobs, kind = self._records[self._places[name]].tolist()
        like = self._templates[kind]
        own = {"estimate": estimate, "std_error": std_error, "pvalue": pvalue, "residual_sds": tuple(sds)}
        return replace(
            like,
            x_names=(str(name),),
            statistic=statistic,
            pvalue=pvalue,
            effect=like.effect and replace(like.effect, name=str(name), **own),
            diagnostics={"r2_x": r2, **like.diagnostics},
            nobs=nobs,
            n_dropped=like.n_dropped + like.nobs - nobs,
            n_train=nobs,
            n_test=nobs,
        )

    def column(self, key: str, names: Sequence[Hashable]) -> Array:
        """One of the records' numbers for each of `names`; NaN for a name that has no record."""
        return np.append(self._records[key], np.nan)[self._places_of(names)]

    def numbers(self, names: Sequence[Hashable], alpha: float) -> dict[str, Array]:
        """The same for all the columns of a frame."""
        from scipy.special import ndtri

        places, keys = self._places_of(names), ("statistic", "pvalue", "estimate", "std_error", "nobs")
        numbers = {key: np.append(self._records[key], np.nan)[places] for key in keys}
        reach = -ndtri(alpha / 2) * numbers["std_error"]
        return numbers | {"ci_low": numbers["estimate"] - reach, "ci_high": numbers["estimate"] + reach}

    def _places_of(self, names: Sequence[Hashable]) -> Array:
        return np.array([self._places.get(name, -1) for name in names], np.intp)


def singles_of(results: Mapping[Hashable, Result]) -> Mapping[Hashable, Result]:
    """The results that exist already."""
    return results.singles if isinstance(results, StackedResults) else results


def pvalues_of(results: Mapping[Hashable, Result], names: Sequence[Hashable]) -> Array:
    """NaN for a name that has no result."""
    pvalues = results.column("pvalue", names) if isinstance(results, StackedResults) else np.full(len(names), np.nan)
    singles = singles_of(results)
    for place in np.flatnonzero(np.isnan(pvalues)).tolist():
        if names[place] in singles:
            pvalues[place] = singles[names[place]].pvalue
    return pvalues

"""An analysis of several imputations: run on each, and pooled row by row."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial, wraps
from inspect import signature
from typing import TypeVar, cast

import numpy as np

from pycit._base import Data, Option, Options
from pycit._data.imputations import imputations_in
from pycit.analysis.adjustment import adjusted
from pycit.analysis.keywords import check_method
from pycit.analysis.rows import Attempt, attempt
from pycit.methods import SPECS
from pycit.methods._imputed import on_each, refuse_imputations
from pycit.results import Analysis, Result

F = TypeVar("F", bound=Callable[..., Analysis])


def over_imputations(analysis: F) -> F:
    """Let an analysis take a list of frames as its `data`."""
    parameters = signature(analysis)

    @wraps(analysis)
    def run(*question: Data, **given: Option) -> Analysis:
        call = parameters.bind(*question, **given)
        if (frames := imputations_in(call.arguments.get("data"))) is None:
            return analysis(*question, **given)
        call.apply_defaults()
        if (
            "method" in call.arguments
            and SPECS[method := check_method(call.arguments["method"], "method")].pool is None
        ):
            refuse_imputations(method)

        def on_one(frame: Data, seed: int) -> Analysis:
            call.arguments.update(data=frame, rng=seed)
            if (found := analysis(*call.args, **call.kwargs)).partial:
                raise KeyboardInterrupt  # no row has all its imputations
            return found

        return _pooled(on_each(on_one, frames, call.arguments["rng"]), given)

    return cast(F, run)


def _pooled(analyses: list[Analysis], options: Options) -> Analysis:
    first = analyses[0]
    names = tuple(dict.fromkeys(name for analysis in analyses for name in analysis.names))
    rows: dict[Hashable, Attempt] = {name: attempt(partial(_pooled_row, name, analyses, options)) for name in names}
    results = {name: row.result for name, row in rows.items() if isinstance(row.result, Result)}
    if not results:
        raise cast(Exception, rows[names[0]].result)
    pvalues = np.array([result.pvalue for result in results.values()])
    warnings = {name: tuple(dict.fromkeys(w for a in analyses for w in a.warnings.get(name, ()))) for name in results}
    return replace(
        first,
        names=names,
        results=results,
        refusals={name: str(row.result) for name, row in rows.items() if name not in results},
        warnings={name: messages for name, messages in warnings.items() if messages},
        pvalues_adjusted=dict(zip(results, adjusted(pvalues, first.adjust, first.alpha), strict=True))
        if first.adjust
        else {},
    )


def _pooled_row(name: Hashable, analyses: list[Analysis], options: Options) -> Result:
    for number, analysis in enumerate(analyses, 1):
        if name not in analysis.results:
            raise ValueError(analysis.refusals.get(name, f"Frame {number} of data has no such rows."))
    results = [analysis.results[name] for analysis in analyses]
    spec = SPECS[results[0].method]
    if spec.pool is None:
        refuse_imputations(results[0].method)
    return spec.pool(results, {name: value for name, value in options.items() if name in spec.options})

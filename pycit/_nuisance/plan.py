"""Which rows are fitted on and which are tested on."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from pycit._base import Array, Option, Rng, Rows, check_count, check_flag, child_seed
from pycit._data import Sample
from pycit._designs import Design
from pycit._learners.folds import DEFAULT_FOLDS, assign_folds, hold_out, strata_of
from pycit._nuisance.categories import check_splittable, has_unit_effects
from pycit._parallel import check_n_jobs
from pycit._product_law import FAR_TAIL, ORDINARY_LEVELS, Tolerance

MAX_REPEATS = 10_000
MAX_FOLDS = 1000
LEAST_PART = 5


class Scheme(NamedTuple):
    """At most one of: a held-out share or mask, and a number of folds. Neither tests on every row."""

    test_size: float | Array | None = None
    n_folds: int | None = None
    whole_units: bool = False  # the parts must not share a unit, even where z singles the units out
    refits_z: bool = False  # something is fitted on z in the training rows alone, whatever the learner


LEAVE_OUT = Scheme()
CROSS_FIT = Scheme(n_folds=4)
HOLD_OUT = Scheme(test_size=0.35, refits_z=True)
HALVES = Scheme(test_size=0.5)


def as_seed(rng: Rng) -> int:
    """An int is the seed; otherwise one is drawn, without touching NumPy's global generator."""
    if rng is None or isinstance(rng, np.random.Generator):
        return int(np.random.default_rng(rng).integers(2**32))
    if isinstance(rng, bool) or not isinstance(rng, Integral):
        raise TypeError(f"rng must be an int, a numpy.random.Generator or None; got {rng!r}.")
    if rng < 0:
        raise ValueError(f"rng must not be negative; got {rng}.")
    return int(rng)


@dataclass(frozen=True)
class Plan:
    """A split that the user asks for is followed to the letter.

    Under a test's own split, `shares_rows` is true: a regression on z alone is then fitted once, and
    predicts each row from all the others, which makes it both more accurate and quicker.
    """

    scheme: Scheme
    shares_rows: bool
    in_sample: bool
    n_repeats: int
    seed: int
    n_jobs: int | None
    reference: str = "auto"
    unit_effects: bool = False  # z singles out the design's units, so a fit on z needs rows of each

    @classmethod
    def of(
        cls,
        default: Scheme,
        test_size: Option,
        n_folds: int | None,
        n_repeats: int,
        rng: Rng,
        n_jobs: int | None,
        in_sample: bool = False,
        reference: str = "auto",
    ) -> "Plan":
        given = {"test_size": test_size is not None, "n_folds": n_folds is not None}
        asked = [name for name, used in (given | {"in_sample": check_flag(in_sample, "in_sample")}).items() if used]
        if len(asked) > 1:
            raise ValueError(f"{asked[0]} and {asked[1]} exclude each other; give one of them.")
        n_repeats = check_count(n_repeats, "n_repeats", 1, MAX_REPEATS)
        n_folds = None if n_folds is None else check_count(n_folds, "n_folds", 2, MAX_FOLDS)
        scheme = Scheme(_checked_share(test_size), n_folds, default.whole_units)
        if n_repeats > 1 and (in_sample or isinstance(scheme.test_size, np.ndarray)):
            raise ValueError(f"n_repeats needs random splits, but {asked[0]} fixes the split.")
        if n_repeats > 1 and not asked and default is LEAVE_OUT:
            # Leaving each row out has nothing random to repeat.
            scheme, asked = Scheme(n_folds=DEFAULT_FOLDS), ["n_repeats"]
        return cls(
            scheme if asked else default,
            not asked,
            in_sample,
            n_repeats,
            as_seed(rng),
            check_n_jobs(n_jobs),
            reference=reference,
        )

    @property
    def is_fixed(self) -> bool:
        """A split that is fixed, not drawn, marks a call that repeats another's analysis."""
        return self.in_sample or isinstance(self.scheme.test_size, np.ndarray)

    @property
    def is_random(self) -> bool:
        """Whether the result rests on a single random split."""
        return self.n_repeats == 1 and not self.is_fixed and bool(self.scheme.n_folds or self.scheme.test_size)

    @property
    def tolerance(self) -> Tolerance | None:
        """For the normal law."""
        return None if self.reference == "normal" else ORDINARY_LEVELS if self.is_fixed else FAR_TAIL

    def suited_to(self, sample: Sample, method: str, additive: bool) -> "Plan":
        """With an `additive` g, only its part in x is learned from the training rows."""
        if not self.shares_rows and not self.in_sample:
            share = 1 / self.scheme.n_folds if self.scheme.n_folds else np.mean(np.asarray(self.scheme.test_size))
            check_splittable(sample.z, float(share))
        if not has_unit_effects(sample):
            return self
        if self.scheme.whole_units and not self.shares_rows:
            raise ValueError(f"With the clusters' own effects in z, {method} is valid only under its own split.")
        whole = self.scheme.whole_units or (additive and self.shares_rows and not self.scheme.refits_z)
        return replace(self, unit_effects=True, scheme=self.scheme._replace(whole_units=whole))

    def parts(self, sample: Sample, seed: int) -> list[tuple[Rows, Rows]]:
        """The (training, test) rows of each split of one repeat."""
        test_size, n_folds, whole_units, _ = self.scheme
        if test_size is None and n_folds is None:
            return [(slice(None), slice(None))]
        strata = strata_of(sample.y, sample.x)
        units = sample.design.units
        if self.unit_effects and not whole_units and units is not None:
            strata, units = [units, *strata], None  # each part then needs its share of every unit
        if n_folds is not None:
            folds = assign_folds(len(sample), n_folds, strata, units, seed)
            if folds.max() + 1 < n_folds and not self.shares_rows:
                kind = "rows" if units is None else "clusters"
                raise ValueError(f"n_folds={n_folds} needs as many {kind}, and there are {folds.max() + 1}.")
            return [(folds != fold, folds == fold) for fold in range(folds.max() + 1)]
        assert test_size is not None
        if isinstance(test_size, np.ndarray):
            held = _kept_mask(test_size, sample, units)
        else:
            held = hold_out(len(sample), test_size, strata, units, seed)
        train, crossed = ~held, sample.design.crossed_units
        if crossed is not None and not self.is_fixed and (whole_units or not self.unit_effects):
            also_held = hold_out(len(sample), 0.5, [], crossed, child_seed(seed, 1))
            train, held = train & ~also_held, held & also_held
        n_train, n_test = np.count_nonzero(train), np.count_nonzero(held)
        if min(n_train, n_test) < LEAST_PART:
            raise ValueError(
                f"test_size leaves {n_train} training and {n_test} test rows; at least {LEAST_PART} of each are needed."
            )
        return [(train, held)]

    def describe(self, n_splits: int, design: Design) -> str:
        if self.scheme.n_folds:
            text = f"{n_splits}-fold cross-fitting"
        elif isinstance(self.scheme.test_size, np.ndarray):
            text = "hold-out of the marked rows"
        elif self.scheme.test_size:
            text = f"{self.scheme.test_size:.0%} hold-out"
        elif self.in_sample:
            text = "in-sample"
        else:
            unit = "row" if design.units is None else "block" if design.ordered else "cluster"
            text = f"each {unit} predicted from other {unit}s"
        if self.shares_rows and (self.scheme.n_folds or self.scheme.test_size):
            text += "; fits on z alone predict each row from all the others"
        return text + (f", {self.n_repeats} repeats" if self.n_repeats > 1 else "")


def _checked_share(test_size: Option) -> float | Array | None:
    if test_size is None:
        return None
    if isinstance(test_size, Real) and 0 < float(test_size) < 1:
        return float(test_size)
    mask = np.asarray(test_size)
    if mask.ndim == 1 and mask.dtype == bool:
        return mask
    shown = repr(test_size) if mask.ndim == 0 else f"an array of {mask.dtype}"
    raise ValueError(f"test_size must be a share between 0 and 1, or a boolean array of test rows; got {shown}.")


def _kept_mask(mask: Array, sample: Sample, units: Array | None) -> Array:
    if len(mask) != len(sample.kept):
        raise ValueError(f"test_size marks {len(mask)} rows, but the data has {len(sample.kept)}.")
    held = mask[sample.kept]
    if units is not None and np.intersect1d(units[held], units[~held]).size:
        raise ValueError("test_size puts rows of one cluster in both parts; mark whole clusters.")
    if not held.all() and any(np.ptp(codes[~held]) == 0 for role in (sample.y, sample.x) for codes in strata_of(role)):
        raise ValueError("test_size leaves one class of x or y in the training rows; at least 2 are needed.")
    return held

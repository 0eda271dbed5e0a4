"""The default g: the fit of y on z, which never sees x, plus a small part in x."""

from dataclasses import dataclass, replace

import numpy as np

from pycit._base import Array
from pycit._data import Columns
from pycit._joint.at_z import MeanLoss, Refits, gathered, predict_at
from pycit._joint.base import Family, JointModel
from pycit._joint.x_fit import AdditiveAtZ, Shrinker
from pycit._joint.x_part import ROWS_FOR_LAYOUT, Features, XPart
from pycit._learners import Fit, Learner
from pycit._learners.losses import Loss
from pycit._nuisance import Fits, Part
from pycit._nuisance.split import PARTS
from pycit.conditional._joint import Conditional
from pycit.conditional._laws import Learned
from pycit.conditional._resampling import Observed, Resampler, Tiles

_MAX_TYPICAL_DRAWS = 16
# A refit's part in x is clipped at this multiple of its root mean square. Otherwise one outlying x could
# dominate the real fit's risk, while the refits, whose slopes are near zero, would not feel it.
_REFIT_BOUND = 2.5
_LEAST_SHARE, _CLEAR_CHI_SQUARE = 1 / 3, 16.0  # see `_share_to_keep`


class AdditiveFamily(Family):
    """For the default learner."""

    def fit(self, resampled: bool = False) -> JointModel:
        return self._fit(resampled, shrunken=False)

    def fit_to_average(self) -> JointModel:
        return self._fit(resampled=False, shrunken=True)

    def _fit(self, resampled: bool, shrunken: bool) -> JointModel:
        train, test, fits = self.split.train, self.split.test, self.fits
        x_fits = fits.on_training_rows() if resampled else fits
        reduced_train, reduced_test = (_reduced_fit(fits, part, resampled) for part in PARTS)
        if x_fits.all_rows:
            fits.conditional()  # for its diagnostics
            features = fits.common.get("features of x", lambda: _features_of_all_rows(fits.unsplit()))
            on_train, on_test = (features.take(rows) for rows in self.split.rows.values())
        else:
            on_train, on_test = self._features([x_fits.conditional(part) for part in PARTS], reduced_train)
        x, residual, weights = train.x.values, train.y.dense() - reduced_train, train.design.weights
        residual = residual if weights is None else residual * weights[:, None]
        shrinker = Shrinker(on_train, residual, x[None])
        coefficients = shrinker.fit(Observed(x).tiles())
        at_z = AdditiveAtZ(reduced_test, on_test, coefficients)
        prediction = predict_at(at_z, test.x.values)
        self.record(at_z.description, prediction - reduced_test + _reduced_fit(fits, "test", False))
        if shrunken:
            share = _share_to_keep(shrinker.chi_square(coefficients))
            coefficients, prediction = share * coefficients, reduced_test + share * (prediction - reduced_test)
            at_z = AdditiveAtZ(reduced_test, on_test, coefficients)

        def x_part(rows: tuple[Columns, Columns] | None) -> Array:
            features, seed = on_train, self.split.stream("unlabeled")
            if rows is not None:
                features = on_train.part.at(rows[1], x_fits.law().at(rows[1]), seed)
            values = x if rows is None else rows[0].values
            return predict_at(AdditiveAtZ(np.zeros((len(values), 1)), features, coefficients), values)

        return JointModel(at_z, prediction, x_part, False, reduced_train, reduced_test)

    def without_x(self, learner: Learner) -> Array:
        same = learner == self.fits.models.learner
        return _reduced_fit(self.fits, "test", False) if same else super().without_x(learner)

    def regress_on_z(self, g: JointModel, learner: Learner) -> Fit:
        # The features are centred given z, so little is left to fit, and no constant: their mean on the training
        # rows is chance, and with a large cluster it has the opposite sign to that on the test rows.
        chance = np.average(g.x_part(None), axis=0, weights=self.split.train.design.weights)
        return super().regress_on_z(replace(g, x_part=lambda rows: g.x_part(rows) - chance), learner.for_prediction())

    def refits(self, laws: list[Conditional] | None, train_resampler: Resampler) -> Refits:
        train, test, fits = self.split.train, self.split.test, self.fits
        if laws is None:
            overall = Learned(fits.models.learner).learn(train.z.select([]), train.x, fits.fit_plan("x"))
            laws = [overall.at(part.z.select([])) for part in (train, test)]
        reduced_train, reduced_test = (_reduced_fit(fits, part, True) for part in PARTS)
        on_train, on_test = self._features(laws, reduced_train)
        # Draws of their own, so that the real x and its permutations are all treated alike.
        n_draws = min(_MAX_TYPICAL_DRAWS, 1 + ROWS_FOR_LAYOUT // len(train))
        typical_x = gathered(train_resampler.tiles(-1, n_draws), len(train))
        shrinker = Shrinker(on_train, train.y.dense() - reduced_train, typical_x)
        return _AdditiveRefits(shrinker, on_test, reduced_test, test.y.dense(), fits.loss)

    def _features(self, laws: list[Conditional], reduced_train: Array) -> tuple[Features, Features]:
        """In each part, centred under that part's law."""
        train, seed = self.split.train, self.split.stream("features")
        part = XPart(train.x, train.z, train.y.dense() - reduced_train, laws[0])
        return part.at(train.z, laws[0], seed), part.at(self.split.test.z, laws[1], seed // 2)


def _share_to_keep(chi_square: float) -> float:
    """s = 1 - (2 / 3) min(1, 16 / t^2) of the part in x, whose score is t, when g is compared with its average over x.

    The statistic is then about t (1 - s / 2). What it loses is Jensen's gap, which guards against a wrong law of x.
    Up to t = 4, where power is decided, s is a third. A wrong law can give a large t, and there s tends to 1.
    """
    return 1 - (1 - _LEAST_SHARE) * _CLEAR_CHI_SQUARE / max(chi_square, _CLEAR_CHI_SQUARE)


def _reduced_fit(fits: Fits, part: Part, resampled: bool) -> Array:
    """The fit of y on z.

    A test that resamples x holds y and z fixed, so it may use the fitted values themselves. Their
    residuals are small just where z is sparse, which is where the law of x errs most.
    """
    fit = fits.regress("y", fits.models.learner, part)
    return fit.in_sample(fits.split.part(part).y.dense()) if resampled else fit.prediction


def _features_of_all_rows(fits: Fits) -> Features:
    law, sample = fits.conditional(), fits.split.sample
    part = XPart(sample.x, sample.z, sample.y.dense() - _reduced_fit(fits, "test", False), law)
    return part.at(sample.z, law, fits.split.stream("features"))


@dataclass(frozen=True)
class _AdditiveRefits:
    shrinker: Shrinker
    features: Features
    reduced: Array
    y: Array
    loss: Loss
    description = "auto (the fit on z, plus a part in x refitted in closed form)"
    cost = None

    def risks(self, train: Tiles, test: Tiles) -> Array:
        coefficients = self.shrinker.fit(train)
        at_z = AdditiveAtZ(self.reduced, self.features, coefficients, _REFIT_BOUND * self.shrinker.size(coefficients))
        return MeanLoss(at_z, self.y, self.loss)(test)

"""The scores of the tests that compare two losses."""

from pycit._base import Array
from pycit._engine.scores import Scores
from pycit._joint import JointModel
from pycit._nuisance import Fits


def loss_gaps(fits: Fits, g: JointModel, without_x: Array) -> Scores:
    """Each test row's loss under a prediction that does not know x, less its loss under g.

    A g that ignores x is no evidence for it, whatever rounding or another fit makes of the difference.
    """
    test, loss = fits.split.test, fits.loss
    y, without_x = test.y.dense(), g.prediction if g.ignores_x else without_x
    return Scores(
        test,
        loss.each(y, without_x) - loss.each(y, g.prediction),
        left=g.prediction - without_x,
        right=-loss.gradient(y, without_x),
        fitted=without_x + (y - without_x) / len(fits.split.sample),
        tolerance=fits.plan.tolerance,
    )

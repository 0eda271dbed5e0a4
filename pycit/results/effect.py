"""An estimate and its confidence interval."""

import math
from dataclasses import dataclass, field

from pycit._base import check_alpha
from pycit._product_law import SlopeTest


@dataclass(frozen=True)
class Effect:
    """The size of the dependence, in tests that estimate one.

    Attributes
    ----------
    estimand : str
        What is estimated, in words.
    estimate, std_error : float
    df : float
        Degrees of freedom of the t reference; infinite for the normal.
    ratio_moments : tuple of float, optional
        For an estimate mean(a) / mean(b): the variance of mean(a), its covariance with mean(b) and
        the variance of mean(b), each over mean(b)**2. The interval is then Fieller's.
    alpha_divisor : int
        Widens the interval to agree with a p-value that was multiplied by this.
    test : SlopeTest, optional
        For skewed or sparse scores, the saddlepoint test that the interval inverts.

    Examples
    --------
    >>> low, high = Effect("slope", estimate=2.0, std_error=0.5).conf_int()
    >>> round(low, 2), round(high, 2)
    (1.02, 2.98)
    """

    estimand: str
    estimate: float
    std_error: float
    df: float = math.inf
    ratio_moments: tuple[float, float, float] | None = None
    alpha_divisor: int = 1
    test: SlopeTest | None = field(default=None, repr=False, compare=False)

    def conf_int(self, alpha: float = 0.05) -> tuple[float, float]:
        """Return the two-sided interval of level ``1 - alpha``.

        Where the data cannot bound a ratio, its confidence set is the whole line or two half-lines,
        and the interval is ``(-inf, inf)``.
        """
        from scipy.special import ndtri, stdtrit

        tail = check_alpha(alpha) / 2 / self.alpha_divisor
        quantile = -float(ndtri(tail) if math.isinf(self.df) else stdtrit(self.df, tail))
        estimate = float(self.estimate)
        if self.test is not None:
            return self.test.interval(estimate, float(self.std_error), quantile)
        if self.ratio_moments is None:
            half_width = quantile * float(self.std_error)
            return estimate - half_width, estimate + half_width
        vaa, vab, vbb = (quantile**2 * float(moment) for moment in self.ratio_moments)
        if vbb >= 1:
            return -math.inf, math.inf
        # Solved for the distance from the estimate, so that a precise estimate loses no digits.
        drift = estimate * vbb - vab
        spread = max(0.0, vaa - 2 * estimate * vab + estimate**2 * vbb)
        root = math.sqrt(drift**2 + (1 - vbb) * spread)
        return estimate + (drift - root) / (1 - vbb), estimate + (drift + root) / (1 - vbb)

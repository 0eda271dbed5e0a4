"""An estimate and its confidence interval."""

import math
from dataclasses import dataclass, field

from pycit._base import check_alpha
from pycit._product_law import SlopeTest
from pycit.results.profile import Profile

_LARGEST_EXPONENT = 709.0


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
    name : str
        The column of x, or its level and the reference.
    pvalue : float
        Of the test that this effect is zero.
    is_ratio : bool
        Whether `estimate` and the interval are ratios. `std_error` is then that of the logarithm.
    is_loss_gap : bool
        Whether it is in the units of a loss, and not of y.
    profile : Profile, optional
        For a ratio, the score test that the interval inverts.
    residual_sds : tuple of float, optional
        The standard deviations of x given z, and of y given x and z.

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
    name: str = ""
    pvalue: float = field(default=math.nan, compare=False)
    is_ratio: bool = False
    is_loss_gap: bool = False
    profile: Profile | None = field(default=None, repr=False)
    residual_sds: tuple[float, float] | None = field(default=None, repr=False)

    @property
    def coefficient(self) -> float:
        """The estimate; of a ratio, its logarithm."""
        if not self.is_ratio:
            return self.estimate
        return math.log(self.estimate) if self.estimate else -math.inf

    def statistic(self, value: float) -> float:
        """Return the t statistic of the test that `coefficient` has this value."""
        if self.profile is not None:
            return self.profile.statistic(value)
        if self.test is not None:
            return self.test.normal_score(value)
        variance = self.std_error**2
        if self.ratio_moments is not None:
            vaa, vab, vbb = self.ratio_moments
            variance = vaa - 2 * value * vab + value**2 * vbb
        return (self.coefficient - value) / math.sqrt(max(variance, 1e-300))

    def conf_int(self, alpha: float = 0.05) -> tuple[float, float]:
        """Return the two-sided interval of level ``1 - alpha``.

        Where the data cannot bound a ratio, its confidence set is the whole line or two half-lines,
        and the interval is ``(-inf, inf)``.
        """
        from scipy.special import ndtri, stdtrit

        tail = check_alpha(alpha) / 2 / self.alpha_divisor
        quantile = -float(ndtri(tail) if math.isinf(self.df) else stdtrit(self.df, tail))
        low, high = self._interval(quantile)
        return (exp(low), exp(high)) if self.is_ratio else (low, high)

    def _interval(self, quantile: float) -> tuple[float, float]:
        estimate = float(self.coefficient)
        if self.profile is not None:
            return self.profile.interval(quantile)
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


def exp(value: float) -> float:
    """Return infinity where `math.exp` would raise."""
    return math.inf if value > _LARGEST_EXPONENT else math.exp(value)

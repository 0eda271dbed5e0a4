"""The simulation designs of the RBPT and COINP papers.

Polo, Sun and Banerjee (2023), "Conditional independence testing under misspecified inductive biases";
Inacio, Izbicki and Stern, "Conditional independence testing: a predictive perspective".

One seed gives the same z and the same noise whatever the coefficients, so designs can be compared
on common random numbers.
"""

from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pycit._base import Array, Rng

__all__ = [
    "Dataset",
    "coinp_setting",
    "example_a1",
    "example_a2",
    "linear_confounding",
    "quadratic_confounding",
]


class Dataset(NamedTuple):
    """Vectors x and y and a matrix z, in the tests' order: ``pycit.gcm(*dataset)``."""

    x: Array
    y: Array
    z: Array


def quadratic_confounding(
    n: int,
    a: ArrayLike,
    b: ArrayLike,
    *,
    c: float = 0.0,
    gamma: float = 0.0,
    skew: float = 0.0,
    rng: Rng = None,
) -> Dataset:
    """Draw the RBPT paper's main design (Figures 2 to 4, 7 and 8).

    z is standard normal, ``x = (b.z)**2 + N(0, 1)`` and ``y = c x + a.z + gamma (b.z)**2 + noise``.

    Parameters
    ----------
    n
        Rows.
    a, b
        One coefficient for each column of z. The paper draws them from N(0, 1).
    c
        The effect of x. The null holds when it is 0.
    gamma
        The confounding that a linear model of y misses.
    skew
        The shape of the skew-normal noise, whose location is 0 and scale 1.
    rng
        A seed or a generator.

    Examples
    --------
    >>> quadratic_confounding(100, [1, 0, 2], [1, 1, 0], gamma=0.02, rng=0).z.shape
    (100, 3)
    """
    _check(n, c=c, gamma=gamma, skew=skew)
    a, b = _coefficients(a=a, b=b)
    rng = np.random.default_rng(rng)
    z = rng.standard_normal((n, len(a)))
    confounder = (z @ b) ** 2
    x = confounder + rng.standard_normal(n)
    return Dataset(x, c * x + z @ a + gamma * confounder + _skew_normal(skew, (n,), rng), z)


def linear_confounding(n: int, beta_x: ArrayLike, beta_y: ArrayLike, *, rng: Rng = None) -> Dataset:
    """Draw the RBPT paper's design for training bias (Figures 1 and 6). The null holds.

    z is standard normal, ``x = beta_x.z + N(0, 1)`` and ``y = beta_y.z + N(0, 1)``.

    Examples
    --------
    >>> beta = np.repeat([20, 0], [5, 495])
    >>> linear_confounding(250, beta, beta[::-1], rng=0).z.shape
    (250, 500)
    """
    _check(n)
    beta_x, beta_y = _coefficients(beta_x=beta_x, beta_y=beta_y)
    rng = np.random.default_rng(rng)
    z = rng.standard_normal((n, len(beta_x)))
    return Dataset(z @ beta_x + rng.standard_normal(n), z @ beta_y + rng.standard_normal(n), z)


def example_a1(n: int, *, rng: Rng = None) -> Dataset:
    """Draw the RBPT paper's Example A.1: a true null that STFR rejects with linear models.

    z is standard normal, ``x = z**2 + N(0, 1)`` and ``y = z + z**2 + N(0, 1)``.

    Examples
    --------
    >>> example_a1(100, rng=0).z.shape
    (100, 1)
    """
    return quadratic_confounding(n, [1], [1], gamma=1, rng=rng)


def example_a2(n: int, *, link: str = "sin", rng: Rng = None) -> Dataset:
    """Draw the RBPT paper's Example A.2, meant as a dependence that linear models cannot see.

    x and z are independent and standard normal, and ``y = z + link(x) + N(0, 1)``.

    Notes
    -----
    The paper prints ``"sin"``, but E[x sin x] = exp(-1/2), so a linear model does see it.
    The example makes its point with ``link="cos"``.

    Examples
    --------
    >>> example_a2(100, link="cos", rng=0).x.shape
    (100,)
    """
    _check(n)
    if link not in ("sin", "cos"):
        raise ValueError(f"link must be 'sin' or 'cos', not {link!r}")
    x, z, noise = np.random.default_rng(rng).standard_normal((3, n))
    return Dataset(x, z + getattr(np, link)(x) + noise, z[:, None])


def coinp_setting(n: int, setting: int, *, beta: float = 0.0, rng: Rng = None) -> Dataset:
    """Draw one of the COINP paper's four settings.

    Parameters
    ----------
    n
        Rows.
    setting
        1 and 2: five independent skew-normal features and a non-linear mean; z is one of the other
        four features in setting 1, and all of them in setting 2.
        3: a Gaussian pair with correlation 0.9, and ``y = 3 z + beta x + N(0, 0.25)``.
        4: two uniforms that share a Gaussian shift, and ``y = 3 z + beta x + Beta(2, 2)``.
    beta
        The coefficient of x. The null holds when it is 0.
    rng
        A seed or a generator.

    Examples
    --------
    >>> coinp_setting(1000, 2, beta=0.1, rng=0).z.shape
    (1000, 4)
    """
    _check(n, beta=beta)
    if setting not in (1, 2, 3, 4):
        raise ValueError(f"setting must be 1, 2, 3 or 4, not {setting!r}")
    rng = np.random.default_rng(rng)
    if setting <= 2:
        x, *others = 0.1 * _skew_normal(2, (5, n), rng)
        z1, z2, z3, z4 = np.abs(others)
        mean = 0.7056 * z1**1.3 + 0.1601 * np.cos(z2) + 0.3915 * np.log(z1 * z3) + 0.7470 * np.sqrt(z4)
        # The authors' simulation adds the mean twice.
        y = 2 * (mean + beta * np.log(np.abs(x))) - 0.3 + 1.1 * _skew_normal(4, (n,), rng)
        return Dataset(x, y, np.column_stack(others if setting == 2 else others[2:3]))
    if setting == 3:
        z, own, noise = rng.standard_normal((3, n))
        x, noise = 0.9 * z + np.sqrt(1 - 0.9**2) * own, 0.5 * noise
    else:
        x, z = rng.random((2, n)) + rng.normal(-0.5, 1, n)
        noise = rng.beta(2, 2, n)
    return Dataset(x, 3 * z + beta * x + noise, z[:, None])


def _skew_normal(shape: float, size: tuple[int, ...], rng: np.random.Generator) -> Array:
    # Azzalini's representation; scipy.stats has the law, but takes a second to import.
    folded, plain = rng.standard_normal((2, *size))
    return (shape * np.abs(folded) + plain) / np.hypot(1, shape)


def _check(n: int, **numbers: float) -> None:
    if not isinstance(n, Integral) or n < 1:
        raise ValueError(f"n must be a whole number of at least 1, not {n!r}")
    for name, value in numbers.items():
        if not isinstance(value, Real) or not np.isfinite(value):
            raise ValueError(f"{name} must be a finite number, not {value!r}")


def _coefficients(**named: ArrayLike) -> tuple[Array, Array]:
    first, second = vectors = [np.asarray(value) for value in named.values()]
    for name, vector in zip(named, vectors, strict=True):
        if vector.ndim != 1 or vector.dtype.kind not in "iuf" or not np.isfinite(vector).all():
            raise ValueError(f"{name} must be a list of finite numbers, one for each column of z")
    if len(first) != len(second):
        raise ValueError(f"{' and '.join(named)} must have one length, not {len(first)} and {len(second)}")
    return first, second

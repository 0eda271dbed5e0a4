"""Uniform numbers for drawing classes, as alike within clusters and over time as the real classes are."""

from functools import partial

import numpy as np

from pycit._base import Array
from pycit._designs import Design
from pycit._designs.jackknife import compact, totals_by

_N_TERMS = 40  # of the tetrachoric series
_CORRELATIONS = np.linspace(0, 1, 201)
_LONGEST_LAG = 0.25  # of the periods


class GaussianCopula:
    """A latent normal number a row, with an effect for each cluster and period, that decides whether an event occurs.

    If event i has probability Phi(a_i), and rho is the latent correlation, two events have the covariance
    sum_k rho^k h_k(a_i) h_k(a_j), with h_k = phi He_(k-1) / sqrt(k!) (Pearson's tetrachoric series). For the pairs
    in one cluster, in one period, or some periods apart, rho makes these sum to the products of the residuals.
    """

    def __init__(self, design: Design, events: Array, probabilities: Array) -> None:
        self._n_rows, self._effects = len(events), list[tuple[Array, Array]]()
        terms = np.column_stack([events - probabilities, _tetrachoric_terms(probabilities)])
        clusters = None if design.ordered else design.units
        for labels, in_time in (clusters, False), (design.crossed_units, False), (design.periods, True):
            if labels is not None:
                codes = compact(labels)
                self._effects.append((codes, _spectrum(_autocovariances(codes, terms, in_time), codes.max() + 1)))
        self._shared_variance = sum(spectrum.mean() for _, spectrum in self._effects)

    def draw(self, rng: np.random.Generator) -> Array:
        from scipy.special import ndtr

        latent = np.sqrt(max(1 - self._shared_variance, 0)) * rng.normal(size=self._n_rows)
        for codes, spectrum in self._effects:
            latent += np.fft.ifft(np.sqrt(spectrum) * np.fft.fft(rng.normal(size=len(spectrum)))).real[codes]
        return ndtr(latent / np.sqrt(max(self._shared_variance, 1)))


def _tetrachoric_terms(probabilities: Array) -> Array:
    """h_1, h_2, ... for each row, by the recurrence of the Hermite polynomials."""
    from scipy.special import ndtri

    a = ndtri(probabilities)
    terms = [np.zeros_like(a), np.exp(-a * a / 2) / np.sqrt(2 * np.pi)]
    for k in range(1, _N_TERMS):
        terms.append((a * terms[-1] - (k - 1) / np.sqrt(k) * terms[-2]) / np.sqrt(k + 1))
    return np.column_stack(terms[1:])


def _autocovariances(codes: Array, terms: Array, in_time: bool) -> list[float]:
    """Of the groups' latent effects, from lag 0 up to the first lag at which it is not positive."""
    totals, dot = totals_by(codes, terms), partial(np.einsum, "nk,nk->k")
    has_pairs = len(totals) < len(codes)
    found = [_correlation(dot(totals, totals) - dot(terms, terms)) if has_pairs else float(in_time)]
    while in_time and found[-1] > 0 and (lag := len(found)) < _LONGEST_LAG * len(totals):
        found.append(min(_correlation(dot(totals[lag:], totals[:-lag])), found[-1]))
    return found


def _correlation(sums: Array) -> float:
    """Solve sums[0] = sum_k rho^k sums[k] for rho between 0 and 1."""
    expected = np.polynomial.polynomial.polyval(_CORRELATIONS, np.append(0, sums[1:]))
    return float(np.interp(sums[0], np.maximum.accumulate(expected), _CORRELATIONS))


def _spectrum(autocovariances: list[float], n_groups: int) -> Array:
    """Of a circular series that is long enough for its ends to be unrelated."""
    spectrum = 2 * np.fft.fft(autocovariances, n_groups + len(autocovariances)).real - autocovariances[0]
    return np.maximum(spectrum, 0)

"""Outcomes whose effects are ratios: one file each, over a shared working model and score test."""

from pycit._responses.base import Response
from pycit._responses.hazard import Hazard
from pycit._responses.odds import Odds
from pycit._responses.rate import Rate
from pycit._responses.ratios import RatioScores, hazard_scores, ratio_scores, tested

# By `scale`. Censored times have theirs whatever it is.
SCALES: dict[str, type[Response]] = {"ratio": Rate, "odds_ratio": Odds}

__all__ = ["SCALES", "Hazard", "RatioScores", "Response", "hazard_scores", "ratio_scores", "tested"]

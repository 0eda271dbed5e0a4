"""From a sample to its splits, and from a split to the regressions on z that every test starts from."""

from pycit._nuisance.fits import Fits
from pycit._nuisance.models import Models
from pycit._nuisance.plan import CROSS_FIT, HALVES, HOLD_OUT, LEAVE_OUT, Plan, as_seed
from pycit._nuisance.split import Part, Split

__all__ = ["CROSS_FIT", "HALVES", "HOLD_OUT", "LEAVE_OUT", "Fits", "Models", "Part", "Plan", "Split", "as_seed"]

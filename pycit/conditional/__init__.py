"""Laws of x given z, to pass as ``x_model``."""

from pycit.conditional._custom import CustomLaw
from pycit.conditional._laws import Bernoulli, Categorical, Gaussian

__all__ = ["Bernoulli", "Categorical", "CustomLaw", "Gaussian"]

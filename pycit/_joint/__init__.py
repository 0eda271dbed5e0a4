"""g(x, z), the model of y on both x and z: one file for each way to fit it."""

from pycit._joint.additive import AdditiveFamily
from pycit._joint.base import Family, JointModel
from pycit._joint.linear import LinearFamily
from pycit._learners import Auto, Learner, Linear
from pycit._nuisance import Fits

_FAMILIES: dict[type[Learner], type[Family]] = {Auto: AdditiveFamily, Linear: LinearFamily}


def joint_family(fits: Fits) -> Family:
    """The way to fit g that suits the call's learner."""
    return _FAMILIES.get(type(fits.models.learner), Family)(fits)


__all__ = ["Family", "JointModel", "joint_family"]

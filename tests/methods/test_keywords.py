"""A keyword that several tests take has one default and one description."""

import re
from inspect import getdoc, signature

import pytest

from pycit.methods import FUNCTIONS

# COINP draws fewer permutations where each refits a general learner, so it settles their number late.
# `statistic` chooses among different things in the covariance test and in the resampling tests.
EXCEPTIONS = {"n_resamples": {"coinp"}, "statistic": {"gcm", "gcm_from_residuals"}}
KEYWORDS = sorted({keyword for function in FUNCTIONS.values() for keyword in signature(function).parameters})


def meaning(function, keyword):
    parameter = signature(function).parameters[keyword]
    description = re.search(rf"^{keyword} : .*\n(?: +.*\n)+", getdoc(function), re.MULTILINE)
    assert description, f"{function.__name__} does not describe {keyword}"
    return parameter.kind, parameter.default, description[0]


@pytest.mark.parametrize("keyword", KEYWORDS)
def test_a_keyword_means_the_same_in_every_test(keyword):
    takers = {name for name, function in FUNCTIONS.items() if keyword in signature(function).parameters}
    excepted = EXCEPTIONS.get(keyword, set())
    for group in (takers - excepted, excepted):
        meanings = {name: meaning(FUNCTIONS[name], keyword) for name in group}
        assert len(set(meanings.values())) <= 1, meanings

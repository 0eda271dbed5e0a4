"""Every keyword's flag has help that suits the command line."""

import argparse

import pytest
from pycit.r_compat import cross_check

import pycit
from pycit.analysis import sensitivity
from pycit.cli.flags import add_flags, with_flags
from pycit.methods import TESTS


@pytest.mark.parametrize(
    "analysis",
    [pycit.by_group, pycit.check_dag, pycit.compare, pycit.screen, pycit.simulate_size, sensitivity, cross_check],
)
def test_each_flag_is_described_without_what_only_python_can_pass(analysis):
    parser = argparse.ArgumentParser(add_help=False)
    keywords = add_flags(parser, TESTS.values(), [])
    add_flags(parser, [analysis], [*keywords, "by", "methods", "features", "given", "latent", "benchmark"])
    for action in parser._actions:
        assert action.help and not action.help.startswith("Default"), action.dest
        assert not any(words in action.help for words in ("`", "scikit-learn", "pycit.", "marked True")), action.dest


def test_keywords_in_a_message_become_flags():
    message = """Pass time=False, cluster= or n_folds=5, with in_sample=True, learner="lasso" or missing='raise'."""
    flags = "Pass --no-time, --cluster or --n-folds 5, with --in-sample, --learner lasso or --missing raise."
    assert with_flags(message) == flags

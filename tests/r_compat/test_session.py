"""Starting R, the messages when it cannot start, and the helpers that the live tests share."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycit.r_compat._session import Code, call, require

from pycit._base import PycitWarning


def need_r(*packages):
    """Skip where R or one of Debian's R packages is missing, except in CI."""
    try:
        for package in packages:
            require(package)
    except ImportError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


def run_python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


@pytest.fixture
def r():
    """The user's own view of the R session."""
    need_r("stats")
    from rpy2.rinterface import evalr, globalenv

    return lambda source: list(evalr(source, envir=globalenv))


START = "from pycit.r_compat._session import require; require('stats')"


def test_importing_starts_neither_r_nor_scikit_learn():
    code = """
import sys, pycit, pycit.r_compat
assert not {"rpy2", "sklearn", "pandas"} & set(sys.modules)
pycit.r_compat.RLearner("ranger")
assert "rpy2" not in sys.modules
"""
    done = run_python(code)
    assert done.returncode == 0, done.stderr


def test_missing_rpy2_says_what_to_install():
    error = run_python("import sys; sys.modules['rpy2'] = None; " + START).stderr
    assert "ImportError" in error and "pip install rpy2" in error


def test_missing_r_says_where_to_point(tmp_path):
    need_r("stats")
    for home in ["", str(tmp_path / "nowhere")]:
        error = run_python(START, PATH=str(tmp_path), R_HOME=home).stderr
        assert "ImportError: R was not found" in error and "R_HOME" in error


def test_an_rpy2_that_cannot_load_r_names_one_that_can():
    need_r("stats")
    error = run_python("import sys; sys.modules['rpy2.rinterface'] = None; " + START).stderr
    assert "too new" in error and "rpy2==3.5.17" in error


def test_a_missing_package_says_how_to_install_it(r):
    with pytest.raises(ImportError, match=r'install.packages\("noSuchPackage"\)'):
        require("noSuchPackage")


@pytest.mark.parametrize("source", ["function() runif(3)", "function() { set.seed(1); stop('no') }"])
@pytest.mark.parametrize("forget", ["", "rm(.Random.seed)"])
def test_random_state_is_left_as_found(r, source, forget):
    look = "c(RNGkind(), get0('.Random.seed'))"
    before = r(f'set.seed(5, kind = "Wichmann-Hill"); {forget}\n{look}')
    try:
        assert len(call(Code(source))) == 3
    except ValueError as error:
        assert str(error) == "R stopped: no"
    assert r(look) == before
    r('RNGkind("default")')


def test_r_warnings_become_pycit_warnings(r):
    with pytest.warns(PycitWarning, match="R warned: careful"):
        call(Code("function() { warning('careful'); 1 }"))


def test_any_thread_may_call(r):
    draw = Code("function() rnorm(2)")
    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(lambda seed: call(draw, seed=seed), range(12)))
    assert np.array_equal(threaded, [call(draw, seed=seed) for seed in range(12)])


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    text=st.text(st.characters(codec="utf-8", exclude_characters="\0")),
    shape=st.tuples(st.integers(1, 4), st.integers(1, 4)),
)
def test_values_reach_r_unchanged(text, shape):
    need_r("stats")
    matrix = np.arange(np.prod(shape)).reshape(shape)
    echo = Code("function(text, matrix) list(text = text, row = matrix[1, ], matrix = matrix)")
    back = call(echo, text=text, matrix=matrix)
    assert back["text"] == [text]
    assert np.array_equal(back["row"], matrix[0]) and np.array_equal(back["matrix"], matrix)


def test_starting_r_leaves_the_library_path_of_later_processes_alone():
    need_r("stats")
    code = """
import os
from pycit.r_compat._session import require
require("stats")
os.system("echo $LD_LIBRARY_PATH")
"""
    path = os.environ.get("LD_LIBRARY_PATH", "/nowhere")
    assert run_python(code, LD_LIBRARY_PATH=path).stdout.strip() == path

"""Numba's undocumented behaviour that the kernels rely on.

If one of these fails after an upgrade of Numba, repair `pycit/_kernels/numba_internals.py`, which holds it all.
Each test compiles afresh: a cached kernel would hide the break.
"""

import ast
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pytest
from numba.extending import overload

import pycit
from pycit._kernels import numba_internals as internals
from pycit._kernels.lanes import WIDTH, load, sqrt, store

PUBLIC_MODULES = {"numba", "numba.extending", "numba.types"}


class Pair(NamedTuple):
    first: int
    second: int


def test_the_c_wrapper_can_be_left_out():
    def has_wrapper(**options):
        compiled = numba.njit("int64(int64)", **options)(lambda n: n + 1)
        return "@cfunc." in compiled.inspect_llvm(compiled.signatures[0])

    assert has_wrapper() and not has_wrapper(**internals.NO_C_WRAPPER)


def test_reference_counts_can_be_left_out():
    def counts_references(**options):
        compiled = numba.njit("void(float64[:])", **options)(lambda values: None)
        return "NRT_" in compiled.inspect_llvm(compiled.signatures[0])

    assert counts_references() and not counts_references(**internals.NO_REFERENCE_COUNTS)


def test_an_overload_can_choose_its_body_by_a_named_tuples_class():
    def total(pair, *arguments):
        raise NotImplementedError

    bodies = {Pair: lambda pair, extra: pair.first + pair.second + extra}
    overload(total, **internals.LOOSE_SIGNATURE)(lambda pair, *_: bodies[internals.class_of(pair)])
    assert numba.njit(lambda pair: total(pair, 4))(Pair(1, 2)) == 7


def test_the_cache_file_can_be_renamed(tmp_path, monkeypatch):
    def one():
        return 1

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    internals.rename_cache_file(one, "_stamp")
    numba.njit(cache=True)(one)()
    assert list(tmp_path.rglob("*one_stamp*"))


def test_the_emitter_and_the_vector_model_generate_code():
    @numba.njit
    def roots(values):
        store(values, 1, sqrt(load(values, 1) + 1))  # addresses, a cast from an integer, and a declaration

    values = np.arange(WIDTH + 2.0)
    roots(values)
    assert values == pytest.approx([0, *np.sqrt(np.arange(2, WIDTH + 2)), WIDTH + 1])


def test_no_other_file_reaches_into_numba():
    for path in set(Path(pycit.__file__).parent.rglob("*.py")) - {Path(internals.__file__)}:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                modules = [node.module] if isinstance(node, ast.ImportFrom) else [name.name for name in node.names]
                assert {name for name in modules if name and name.split(".")[0] == "numba"} <= PUBLIC_MODULES, path
            elif isinstance(node, ast.Constant):
                assert node.value not in (*internals.NO_C_WRAPPER, *internals.NO_REFERENCE_COUNTS), path

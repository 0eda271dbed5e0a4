"""The examples in the README, the manual and the docstrings all run, and the reference is complete."""

import doctest
import importlib
import re
import tomllib
from pathlib import Path

import pytest

import pycit

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SOURCES = {
    ".".join(("pycit", *path.relative_to(base).with_suffix("").parts)).removesuffix(".__init__"): path
    for base, folder in ((ROOT / "pycit", "."), (ROOT, "r_compat"))
    for path in sorted((base / folder).rglob("*.py"))
}


def having(text, paths):
    return [name for name, path in paths.items() if text in path.read_text(encoding="utf-8")]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    """Examples write files and draw figures."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")


@pytest.mark.filterwarnings("ignore::pycit.PycitWarning")
@pytest.mark.parametrize("page", having("```python", {page.relative_to(ROOT).as_posix(): page for page in PAGES}))
def test_a_pages_examples_run_in_order(page):
    text, namespace = (ROOT / page).read_text(encoding="utf-8"), {"__name__": "__main__"}
    blocks = list(BLOCK.finditer(text))
    assert len(blocks) == text.count("```python"), "an indented block would not run"
    for block in blocks:
        padding = "\n" * text.count("\n", 0, block.start(1))  # a traceback then gives the page's own line
        exec(compile(padding + block[1], ROOT / page, "exec"), namespace)


@pytest.mark.parametrize("module", having(">>> ", SOURCES))
def test_docstring_examples_give_what_they_show(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))[:2]
    assert attempted and not failed


def test_the_reference_lists_every_public_name():
    page = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    listed = {f"pycit.{name}" for name in re.findall(r"^::: (?:pycit\.)?(\S+)", page, re.MULTILINE)}
    modules = [pycit, pycit.adapters, pycit.conditional, importlib.import_module("pycit.r_compat")]
    public = {f"{module.__name__}.{name}" for module in modules for name in module.__all__}
    assert public - {module.__name__ for module in modules} <= listed


def test_the_wheel_lists_every_package():
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]["packages"]
    assert set(packages) == {name for name, path in SOURCES.items() if path.name == "__init__.py"}

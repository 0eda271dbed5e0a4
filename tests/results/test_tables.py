import csv
import io
import pickle
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.iolib.summary import Summary as StatsmodelsSummary

from pycit.results import Effect
from pycit.results.tables import Summary, Table
from pycit.results.wording import format_number, format_pvalue
from tests.results.test_results import make_result

AWKWARD = ["<b>", "a_b%&", "a,b", "=1+1", "+x", "-x", "@x", '"q"', "$a$", "[1]", "*", r"\input{x}", "^~#|`"]
FOREIGN = ["âge", "größe", "β₁", "ΔΩ≤", "收入", "ệ", "ąþ«", "ßæÆœŒøØłŁ¡¿§£€°±µ²³—“”…", "🙂"]


def summary_naming(name):
    effect = Effect(f"slope of {name}", -1.5, 0.5)
    settings = {"Learner": name}
    return make_result(x_names=(name,), effect=effect, settings=settings, notes=(name,)).summary()


def test_a_summary_can_be_read_alone():
    result = make_result(effect=Effect("slope of premium on minority", 2.0, 0.5), notes=("A remark.",))
    summary = result.summary(alpha=0.1)
    assert isinstance(summary, StatsmodelsSummary)
    assert result._repr_html_() == result.summary().as_html()
    assert pickle.loads(pickle.dumps(summary)).as_text() == str(summary)
    for text in (summary.as_text(), summary.as_html(), summary.as_csv()):
        for fact in (
            "premium is independent of minority given risk, region",
            "1,200 used, 7 dropped",
            "960 to fit, 240 to test",
            "auto (spline)",
            "4242",
            "0.0124",
            "90% low",
            "1.178",
            "2.822",
            "slope of premium on minority",
            "Out-of-fold R-squared of premium",
            "Largest weight",
            "A remark.",
        ):
            assert fact in text
        assert "Monte Carlo" not in text


def test_a_resampled_pvalue_shows_its_error_and_its_floor():
    text = make_result(pvalue=0.001, null_distribution=np.zeros(999)).summary().as_text()
    assert "Monte Carlo standard error 0.001" in text and "smallest that 999 resamples" in text


@settings(derandomize=True, deadline=None)
@given(st.floats(0, 1))
def test_a_pvalue_never_prints_as_zero(pvalue):
    text = format_pvalue(pvalue)
    assert text == "<1e-300" if pvalue < 1e-300 else float(text) == pytest.approx(pvalue, rel=0.006, abs=0)


@settings(derandomize=True, deadline=None)
@given(st.floats(-1e300, 1e300))
def test_numbers_keep_four_digits(value):
    assert float(format_number(value)) == pytest.approx(value, rel=6e-4, abs=0)


def test_many_and_long_names_keep_the_layout():
    result = make_result(
        x_names=("x" * 200,), z_names=tuple(f"gene_{j}" for j in range(200)), effect=Effect("slope", 1, 1)
    )
    text = result.summary().as_text()
    assert max(map(len, text.splitlines())) < 90
    assert "gene_199 (200 in all)" in " ".join(text.split())
    assert len(result.to_dict()["z_names"]) == 200


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from(AWKWARD + FOREIGN) | st.text("<>&\"',;=+-@\\/ab1", min_size=1))
def test_names_stay_text_in_html_and_csv(name):
    summary = summary_naming(name)
    page = ElementTree.fromstring(summary.as_html())
    assert {node.tag for node in page.iter()} == {
        "div",
        "table",
        "caption",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "p",
    }
    assert name in [node.text for node in page.iter("th")]
    cells = [cell for row in csv.reader(io.StringIO(summary.as_csv())) for cell in row]
    assert name in cells or "'" + name in cells
    assert "-1.500" in cells
    for cell in cells:
        assert not cell.startswith(("=", "+", "-", "@")) or float(cell) <= 0


def test_control_characters_do_not_reach_the_terminal_or_start_a_cell():
    summary = summary_naming("\t=a\x1b[2J\nb")
    assert r"=a\x1b[2J b" in summary.as_text()
    assert "\n'=a" in summary.as_csv()


def test_a_long_latex_table_is_cut_into_equal_parts():
    parts = Table([("row", "1")] * 41, ["name", "value"]).as_latex_tabular().split(r"\bottomrule")[:-1]
    assert [part.count("row &") for part in parts] == [21, 20]


def test_a_model_that_x_and_y_share_is_stated_once():
    for y_model, labels in ("linear", ["x and y given z"]), ("forest", ["x given z", "y given z"]):
        facts = make_result(settings={"x given z": "linear", "y given z": y_model}).summary().tables[0].body
        assert [label for label, _ in facts if "given z" in label] == labels


@pytest.mark.skipif(shutil.which("pdflatex") is None, reason="needs pdflatex")
def test_latex_compiles_and_fits_the_page(tmp_path):
    rows = [(name, "-1.5e-10", "<1e-300") for name in (AWKWARD + FOREIGN) * 5]
    summaries = [summary_naming(name) for name in AWKWARD + FOREIGN]
    summaries.append(Summary([Table(rows, ["[name]", "a_b", "%"], "#1")]))
    summaries.append(make_result(z_names=tuple(f"gene_{j}" for j in range(200))).summary())
    long_names = ["monthly_household_income_before_any_tax_or_transfer", "MONTHLYHOUSEHOLDINCOME", "收入收入收入"]
    for names, n_numbers in (long_names, 6), (["omnibus [1]"], 8):
        rows = [(name, *["-0.03523"] * n_numbers) for name in names]
        summaries.append(Summary([Table(rows, ["feature", *["95% high"] * n_numbers])]))
    body = "\n".join(summary.as_latex() for summary in summaries)
    document = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "tables.tex").write_text(document, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "tables.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout[-1000:]
    assert "Overfull" not in run.stdout

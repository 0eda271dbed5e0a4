"""What stands in a text file or a sheet beside the data is left out, or named with its line."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pycit
from pycit.cli import records
from pycit.cli.files import read_table
from pycit.cli.options import ReadOptions
from pycit.cli.selection import Selection
from pycit.cli.summaries import RowLabel, find_footer, find_subtotal

N = 300
RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"id": np.arange(1, N + 1), "age": RNG.integers(20, 80, N), "x": RNG.integers(1, 8, N)})
DATA["y"] = (DATA.age / 20 + DATA.x / 10 + RNG.normal(size=N)).round(2)
DATA["note"] = "fine"
NUMBERS = DATA[["age", "x", "y"]]
FORMULA = "y ~ x | age"
HEADER, ROWS = list(DATA), DATA.to_numpy().tolist()


@pytest.fixture(scope="module")
def clean():
    return pytest.approx(pycit.gcm(FORMULA, data=DATA, rng=0).pvalue, rel=1e-9)


@pytest.fixture(params=["csv", "xlsx"])
def ask(request, run):
    def ask(rows, *flags, formula=FORMULA):
        table, file = pd.DataFrame(rows, dtype=object), f"d.{request.param}"
        (table.to_csv if request.param == "csv" else table.to_excel)(file, header=False, index=False)
        result, messages = run("test", file, formula, *flags)
        return result and result["pvalue"], messages.replace("on row", "on line").replace("from row", "from line")

    return ask


def summary(label, statistic, rows=NUMBERS):
    return [label, *rows.agg(statistic).round(2).tolist(), None]


FOOTERS = {
    "labelled": [summary("Total (n=300)", "sum")],
    "in another language": [[None] * 5, summary("合計", "sum"), ["Source: a survey", *[None] * 4]],
    "unlabelled": [summary(None, "sum")],
    "with its own id": [summary(301, "sum")],
    "total and count": [summary("Total", "sum"), summary("Count", "count")],
    "four statistics": [summary(name, name) for name in ("mean", "std", "min", "max")],
    "described": [[name, *row.round(3), None] for name, row in NUMBERS.describe().iterrows()],
    "label in a used column": [[None, "Total", DATA.x.sum(), DATA.y.sum(), None]],
}


@pytest.mark.parametrize("kind", FOOTERS)
def test_summaries_under_the_table_are_left_out(ask, clean, kind):
    pvalue, messages = ask([HEADER, *ROWS, *FOOTERS[kind]])
    assert pvalue == clean
    assert f"line {302 + (kind == 'in another language')}" in messages and "left out" in messages


@pytest.mark.parametrize("statistic", ["sum", "mean"])
@pytest.mark.parametrize("above", [False, True])
def test_subtotals_are_named(ask, statistic, above):
    groups = [(ROWS[j : j + 50], [summary(None, statistic, NUMBERS[j : j + 50])]) for j in range(0, N, 50)]
    pvalue, message = ask([HEADER, *(row for group in groups for part in group[:: 1 - 2 * above] for row in part)])
    assert pvalue is None and f"line {257 if above else 52} are the sums or means" in message


@pytest.mark.parametrize("label", ["Target", None])
def test_a_last_row_in_doubt_is_named(ask, label):
    pvalue, message = ask([HEADER, *ROWS, [label, 99, 9, 9.5, None]])
    assert pvalue is None and "302 is data or a summary" in message


COLUMNS = [
    lambda rng, n: rng.normal(size=n).round(rng.integers(1, 4)),
    lambda rng, n: rng.integers(0, rng.choice([2, 7, 100]), n),
    lambda rng, n: np.exp(3 * rng.normal(size=n)).round(),
    lambda rng, n: np.arange(n) // rng.integers(1, 4),
    lambda rng, n: np.arange(n) % 3 + 1,
    lambda rng, n: np.sort(rng.normal(size=n)).round(2),
    lambda rng, n: rng.normal(size=n).cumsum().round(2),
    lambda rng, n: rng.normal(size=n).round(3).repeat(3)[:n],
]


def test_random_tables_have_no_summary_until_one_is_added():
    rng = np.random.default_rng(0)
    for _ in range(60):
        n = int(rng.choice([30, 300, 3000]))
        numbers = [COLUMNS[kind](rng, n) for kind in rng.integers(len(COLUMNS), size=rng.integers(3, 6))]
        assert find_footer(numbers, n, lambda row: RowLabel.ORDINARY) == n and find_subtotal(numbers) is None
        totalled = [np.append(column, column.sum().round(3)) for column in numbers]
        assert find_footer(totalled, n + 1, lambda row: RowLabel.ORDINARY) == n


@pytest.mark.parametrize(
    ("head", "warning"),
    [
        ([HEADER, [None, "years", "points", "kg", None]], "line 2"),
        ([HEADER, [None, None, None, "kg", None]], "line 2"),
        ([HEADER, ["Id", "How old are you?", "Agree, 1 to 7?", "Weight", "Any notes?"], ["{a}"] * 5], "2 and "),
        ([[None, "Baseline", None, "Outcome", None], HEADER], ""),
        ([["id", "Baseline", None, "y", "note"], [None, "age", "x", None, None]], ""),
        ([["Trial", *[None] * 4], ["About", "Baseline", "Baseline", "Outcome", "About"], HEADER], ""),
    ],
    ids=["units", "one unit", "questions", "groups", "merged", "repeated groups"],
)
def test_a_header_of_several_rows(ask, clean, head, warning):
    pvalue, messages = ask([*head, *ROWS])
    assert pvalue == clean and warning in messages and bool(warning) == bool(messages)


def test_a_name_under_two_groups_takes_the_groups_name(ask, clean):
    head = [["id", "before", None, "after", None], [None, "age", "score", "score", "note"]]
    assert ask([*head, *ROWS], formula="`after score` ~ `before score` | age") == (clean, "")


def test_the_header_again_where_files_were_joined(ask, clean):
    assert ask([HEADER, *ROWS[:250], HEADER, *ROWS[250:]]) == (clean, "")


def with_notes(notes):
    lines = [",".join(map(str, [*row[:-1], notes.get(j, "fine")])) for j, row in enumerate([HEADER, *ROWS], 1)]
    Path("d.csv").write_text("\n".join(lines))


@pytest.mark.parametrize(("opens", "closes"), [(10, 70), (10, 11), (230, 290), (3, 301), (230, None), (2, None)])
def test_a_stray_quote_is_named_with_its_line(run, opens, closes):
    with_notes({1: "note", opens: '"see chart', closes: 'height 5"'})
    result, message = run("test", "d.csv", FORMULA)
    assert result is None and f"stray quote on line {opens} " in message


def test_notes_with_quotes_and_line_breaks_lose_no_row(run, clean):
    with_notes({1: "note", 5: '5" tall', 9: '"one, two,\nthree, four, five, six, and ""seven"""', 250: '"a\nb"'})
    assert run("test", "d.csv", FORMULA)[0]["pvalue"] == clean
    with_notes({1: "note", 9: '"a\nb\nc"', 250: "one, two"})
    assert "6 fields on line 252" in run("test", "d.csv", FORMULA)[1]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.sampled_from([*'a,"\n\r ', "a," * 50]), max_size=30).map("".join),
    st.sampled_from(", "),
    st.sampled_from([1, 2, 3, 7, 200, 5000]),
)
def test_the_scan_splits_text_as_the_csv_module_does(text, sep, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "_BLOCK", block)
        found = [n for part in records.scan(io.BytesIO(text.encode()), sep) for n in part.n_fields.tolist()]
    rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=sep, skipinitialspace=True))
    assert len(found) == len(rows)
    assert [n for n in found if n] == [max(len(row), 1) for row, n in zip(rows, found, strict=True) if n]


@pytest.mark.parametrize("mark", ["missing", "\\N", ".a"])
def test_a_word_in_a_scale_is_named_until_it_is_declared(ask, mark):
    gaps = DATA.index % 40 == 7
    rows = [HEADER, *DATA.assign(x=DATA.x.astype(object).mask(gaps, mark)).to_numpy().tolist()]
    pvalue, message = ask(rows)
    assert pvalue is None and f"{mark!r} on line 9" in message and "--na-values" in message
    assert ask(rows, "--na-values", mark)[0] == pytest.approx(pycit.gcm(FORMULA, data=DATA[~gaps], rng=0).pvalue)


@pytest.mark.parametrize("form", ["{} mg", "CHF {}", "₹{}", "{}kg", "R$ {}", "{} µg/m2"])
def test_amounts_in_one_unit_are_numbers(ask, clean, form):
    rows = DATA.assign(x=DATA.x.map(form.format)).to_numpy().tolist()
    assert ask([HEADER, *rows]) == (clean, "")
    rows[20][2] = "3 g"
    pvalue, message = ask([HEADER, *rows])
    assert pvalue is None and "'3 g' on line 22" in message


@pytest.mark.parametrize("cell", ["3 g", "7+", "2nd"])
def test_one_amount_among_plain_numbers_is_named(ask, cell):
    pvalue, message = ask([HEADER, *ROWS[:20], [21, 50, cell, 1.5, "fine"], *ROWS[20:]])
    assert pvalue is None and f"{cell!r} on line 22" in message


def test_amounts_stay_text_where_the_formula_compares_them_with_text(ask):
    rows = [HEADER, *DATA.assign(x=DATA.x.map("{} mg".format)).to_numpy().tolist()]
    expected = pycit.gcm("y ~ I(x == 3) | age", data=DATA, rng=0).pvalue
    assert ask(rows, formula="y ~ I(x == '3 mg') | age")[0] == pytest.approx(expected)


def test_ids_never_pass_through_floats(ask):
    groups = DATA.index // 10
    for ids in ([f"1.{j + 1}" for j in groups], [str(123456789012345678 + j) for j in groups]):
        rows = DATA.assign(id=[None, *ids[1:]]).to_numpy().tolist()
        expected = pycit.gcm(FORMULA, data=DATA[1:], cluster=ids[1:], rng=0).pvalue
        assert ask([HEADER, *rows], "--cluster", "id")[0] == pytest.approx(expected)


def test_codes_with_a_late_letter_keep_their_zeros_in_a_wide_file(run):
    codes = [f"{j % 19 + 1:02}" if j != 19_900 else "2A" for j in range(20_000)]
    lines = [f"{code},{j % 7},{j % 11}" + ",0" * 58 for j, code in enumerate(codes)]
    Path("d.csv").write_text("\n".join(["code,x,y" + "".join(f",v{j}" for j in range(58)), *lines]))
    for term in ("code", "C(code)"):
        table = read_table("d.csv", ReadOptions(Selection(f"y ~ x | {term}")))
        assert list(table) == ["code", "x", "y"] and table.code.tolist() == codes


def test_the_region_code_na(ask):
    data = DATA.assign(note=["NA", "EU", "AS"] * 100)
    rows, formula = [HEADER, *data.to_numpy().tolist()], f"{FORMULA} + note"
    assert "pass --na-values" in ask(rows, formula=formula)[1]
    expected = pycit.gcm(formula, data=data, rng=0).pvalue
    assert ask(rows, "--na-values", "", formula=formula) == (pytest.approx(expected), "")


def test_a_numeric_code_for_missing(ask):
    rows = [HEADER, *DATA.assign(y=DATA.y.mask(DATA.index < 9, -99)).to_numpy().tolist()]
    assert ask(rows, "--na-values", "-99")[0] == pytest.approx(pycit.gcm(FORMULA, data=DATA[9:], rng=0).pvalue)


def test_only_the_columns_in_use_can_spoil_a_file(ask, clean):
    rows = [[*HEADER, "note"], *([*row[:-1], "<0.1" if j == 5 else j, "?"] for j, row in enumerate(ROWS))]
    assert ask(rows) == (clean, "")
    assert ask(rows, formula="y ~ x | . - id")[0] is None
    assert ask([row[:-1] for row in rows], formula="y ~ x | . - id - note") == (clean, "")


def test_a_screen_names_a_stray_cell(run):
    NUMBERS.assign(age=DATA.age.astype(object).mask(DATA.index == 3, "<0.1")).to_csv("d.csv", index=False)
    result, message = run("screen", "d.csv", "y")
    assert result is None and "'age' is mostly numbers, but has '<0.1' on line 5" in message


def test_a_wide_table_keeps_its_order_its_gaps_and_its_labels(tmp_path):
    table = pd.DataFrame(np.random.default_rng(1).normal(size=(30, 600)).round(3)).add_prefix("gene")
    table.iloc[3, 7] = np.nan
    table.insert(300, "tissue", ["None", "liver", "lung"] * 10)
    table.to_csv(tmp_path / "wide.csv", index=False, na_rep="NA")
    pd.testing.assert_frame_equal(read_table(str(tmp_path / "wide.csv"), ReadOptions()), table, check_dtype=False)

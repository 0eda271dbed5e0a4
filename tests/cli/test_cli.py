"""The command line gives the library's results, and fails in one line."""

import io
import json
import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pycit
from pycit.cli import main
from pycit.methods import TESTS

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.normal(size=(120, 4)).round(4), columns=["y", "x", "age", "c"])
DATA["site"] = ["north", "süd"] * 60
DATA["pair"] = np.arange(120) // 2
FORMULA = "y ~ x | age + C(site)"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("d.csv", index=False)


@pytest.fixture
def as_json(capsys):
    def run(*arguments):
        assert main([*arguments, "--seed", "3", "--format", "json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("method", TESTS)
def test_every_test_gives_the_librarys_result(as_json, method):
    expected = TESTS[method](FORMULA, data=DATA, rng=3)
    assert as_json("test", "d.csv", FORMULA, "--method", method) == expected.to_dict()


@pytest.mark.parametrize(
    ("flags", "method", "options"),
    [
        ("--in-sample --learner linear", "gcm", {"in_sample": True, "learner": "linear"}),
        ("--cluster PAIR --n-folds 3", "gcm", {"cluster": "pair", "n_folds": 3}),
        ("--cluster pair --time day", "gcm", {"cluster": "pair", "time": "day"}),
        ("--no-time --weights w", "gcm", {"time": False, "weights": "w"}),
        ("--strata site --cluster pair --weights w", "gcm", {"strata": "site", "cluster": "pair", "weights": "w"}),
        ("--cluster pair firm", "gcm", {"cluster": ["pair", "firm"]}),
        ("--cluster pair --n-folds 3 --cluster firm", "gcm", {"cluster": ["pair", "firm"], "n_folds": 3}),
        ("--no-studentize --n-resamples 49", "resit", {"studentize": False, "n_resamples": 49}),
        ("--test-size .4 --unlabeled d.csv", "rbpt", {"test_size": 0.4, "unlabeled": DATA}),
    ],
)
def test_flags_reach_the_test(as_json, flags, method, options):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(120) * 7 % 60, "D")
    data = DATA.assign(day=days, w=np.arange(120) % 3 + 1, firm=np.arange(120) % 17)
    data.to_csv("d.csv", index=False, date_format="%d/%m/%Y")
    found = as_json("test", "d.csv", FORMULA, "--method", method, *flags.split())
    assert found["pvalue"] == TESTS[method](FORMULA, data=data, rng=3, **options).pvalue


def test_a_design_may_stand_before_the_file_and_reaches_the_analyses(as_json):
    assert as_json("test", "--cluster", "pair", "d.csv", FORMULA) == as_json("test", "d.csv", FORMULA, "--cluster=pair")
    data = DATA.drop(columns="site").assign(firm=np.arange(120) % 17)
    data.to_csv("d.csv", index=False)
    expected = pycit.screen(data, "y", cluster=["pair", "firm"], time=False, rng=3)
    assert as_json("screen", "d.csv", "y", "--cluster", "pair", "firm", "--no-time") == expected.to_dict()


def test_a_new_test_and_its_keyword_need_no_edit(as_json, monkeypatch):
    def novel(x, y=None, z=None, *, data=None, seed_offset=0, rng=None):
        return pycit.gcm(x, data=data, rng=rng + seed_offset)

    monkeypatch.setitem(TESTS, "novel", novel)
    assert as_json("test", "d.csv", FORMULA, "--method", "novel", "--seed-offset", "4")["seed"] == 7


def test_analyses_give_the_librarys_results(as_json):
    strata = pycit.by_group("y ~ x | age", data=DATA, by=["site"], adjust="bonferroni", rng=3)
    assert as_json("test", "d.csv", "y ~ x | age", "--by", "site", "--adjust", "bonferroni") == strata.to_dict()
    tests = pycit.compare(FORMULA, data=DATA, methods=["gcm", "stfr"], rng=3)
    assert as_json("compare", "d.csv", FORMULA, "--methods", "gcm,stfr") == tests.to_dict()
    features = pycit.screen(DATA, "y", ["x", "site", {"both": ["age", "c"]}], given=["pair"], rng=3)
    assert as_json(*["screen", "d.csv", "y", "--given", "pair", "--group", "both", "age", "c"]) == features.to_dict()
    size = pycit.simulate_size(FORMULA, data=DATA, n_sim=20, rng=3, n_jobs=1)
    assert as_json("size", "d.csv", FORMULA, "--n-sim", "20", "--n-jobs", "1") == size.to_dict()


def test_a_screen_without_the_other_features(as_json):
    expected = pycit.screen(DATA, "y", ["x", "c"], given=["age"], others=False, rng=3)
    assert (
        as_json("screen", "d.csv", "y", "--features", "x", "c", "--given", "age", "--no-others") == expected.to_dict()
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_graph_is_checked_on_its_own_columns(as_json, capsys, encoding):
    graph = "dag {\n X -> age -> y\n größe -> site\n größe -> age }"
    Path("g.txt").write_text(graph, encoding)
    DATA.assign(c=["<0.1", *DATA.c[1:]]).to_csv("d.csv", index=False)
    expected = pycit.check_dag(graph, DATA.rename(columns={"x": "X"}), latent=["größe"], method="gcm", rng=3)
    assert as_json("dag", "d.csv", "g.txt", "--latent", "größe", "--method", "gcm") == expected.to_dict()
    assert main(["dag", "d.csv", "g.txt"]) == 2
    assert re.search("no column 'größe'.*--latent", capsys.readouterr().err)
    assert main(["dag", "d.csv", "g.txt", "-o", "g.txt"]) == 2


def test_check_r_gives_the_cross_check(as_json):
    from pycit.r_compat import cross_check

    try:
        expected = cross_check("y ~ x | age", data=DATA, regr_method="gam", rng=3)
    except ImportError as error:
        pytest.skip(str(error))
    assert as_json("test", "d.csv", "y ~ x | age", "--check-r", "--regr-method", "gam") == expected.to_dict()


def test_the_demo_finds_that_bmi_matters(as_json):
    found = as_json("demo")
    assert found["nobs"] == 442 and found["pvalue"] < 1e-6


def test_a_spreadsheets_export_on_standard_input(as_json, monkeypatch):
    text = DATA.rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(f"\ufeffTrial\r\n\r\n{text}".encode())))
    assert as_json("test", "-", FORMULA) == as_json("test", "d.csv", FORMULA)


@pytest.mark.parametrize(
    ("name", "format"), [("r.txt", "text"), ("r.CSV", "csv"), ("r.tex", "latex"), ("r.html", "html")]
)
def test_output_by_extension(capsys, name, format):
    Path(name).touch(0o600)
    assert main(["test", "d.csv", FORMULA, "--seed", "3", "--output", name]) == 0
    expected = getattr(pycit.gcm(FORMULA, data=DATA, rng=3).summary(), f"as_{format}")()
    assert Path(name).read_text().strip() == expected.strip()
    assert Path(name).stat().st_mode & 0o777 == 0o600
    assert capsys.readouterr() == ("", "")


def fail_with(error):
    def fail(*arguments, **keywords):
        raise error

    return fail


@pytest.mark.parametrize(
    ("target", "error", "status"),
    [
        ("pycit.cli.commands.run_command", KeyboardInterrupt, 130),
        ("shutil.copymode", OSError("disk full"), 2),
    ],
)
def test_a_failed_run_leaves_the_output_as_it_was(capsys, monkeypatch, target, error, status):
    Path("r.txt").write_text("earlier")
    monkeypatch.setattr(target, fail_with(error))
    assert main(["test", "d.csv", FORMULA, "-o", "r.txt"]) == status
    assert Path("r.txt").read_text() == "earlier"
    assert sorted(os.listdir()) == ["d.csv", "r.txt"]
    assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required: COMMAND"),
        ("test d.csv", "required: FORMULA"),
        ("test d.csv y", "must have the form"),
        ("test d.csv y ~ x", "needs quotes"),
        ("test none.csv y~x", "none.csv: No such file"),
        ("test . y~x", "Is a directory"),
        ("test d.csv y~x|agee", "Did you mean 'age'?"),
        ("test d.csv y~x --by stie", "Did you mean 'site'?"),
        ("test d.csv y~x --method lm", "invalid choice"),
        ("test d.csv y~x --n-step 5", "the nearest is --n-steps"),
        ("test d.csv y~x --sampler knockoff", "gcm does not take --sampler, which is for cpi"),
        ("test d.csv y~x --adjust holm", "which is for --by"),
        ("test d.csv y~x --check-r --method cpt", "checks gcm"),
        ("test d.csv y~x --check-r --n-folds 2", "--check-r does not take --n-folds"),
        ("test d.csv y~x --n-folds many", "n_folds"),
        ("test d.csv y~x --encoding klingon", "no encoding"),
        ("test d.csv y~x --time pair --no-time", "not allowed with"),
        ("test d.csv y~x --weights pair c", "weights must be one column"),
        ("test d.csv y~x --sep ab", "--sep"),
        ("test d.csv y~x -o d.csv", "overwrite the data"),
        ("test d.csv y~x -o r.pdf", "--format"),
        ("test d.csv y~x -o none/r.txt", "folder that exists"),
        ("compare d.csv y~x --methods gcm lm", "'lm' is not a test"),
        ("screen d.csv y --group alone", "--group"),
    ],
)
def test_bad_input_is_one_line(capsys, line, message):
    assert main(line.split()) == 2
    out, err = capsys.readouterr()
    assert out == "" and err.startswith("pycit: error: ") and err.count("\n") == 1
    assert message in err


def test_an_unclear_decimal_mark_names_the_flag(capsys, as_json):
    DATA.assign(y=[f"{1000 + 37 * j:,}" for j in range(120)])[["y", "site"]].to_csv("e.csv", sep=";")
    assert main(["test", "e.csv", "y ~ site"]) == 2
    assert "--decimal" in capsys.readouterr().err
    assert as_json("test", "e.csv", "y ~ site", "--decimal", ".")["nobs"] == 120


def test_each_warning_is_one_line(capsys):
    DATA.assign(y=DATA.y.mask(DATA.index < 3), site=["north", "North", "süd"] * 40).to_csv("e.csv", index=False)
    assert main(["test", "e.csv", "y ~ x | site"]) == 0
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == 2 and all(line.startswith("pycit: warning: ") for line in lines)


@pytest.mark.parametrize("command", ["", "test", "compare", "screen", "dag", "sensitivity", "size", "demo"])
def test_help_has_examples(capsys, command):
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--help"])
    assert f"examples:\n  pycit {command}" in capsys.readouterr().out


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"pycit {version('pycit')}\n"


def test_a_closed_pipe_is_silent():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "pycit", "test", "d.csv", FORMULA]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")

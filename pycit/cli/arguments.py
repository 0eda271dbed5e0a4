"""The commands, their arguments and their help."""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from importlib.metadata import version
from typing import NoReturn

from pycit._base import Option
from pycit.analysis import by_group, check_dag, compare, screen, sensitivity, simulate_size
from pycit.cli.flags import Columns, Function, add_flags
from pycit.cli.output import FORMATS
from pycit.methods import TESTS
from pycit.r_compat import cross_check

_DEMO_FORMULA = "progression ~ bmi | ."
_DEMO_PREFACE = """\
The diabetes data of Efron, Hastie, Johnstone and Tibshirani (2004): 442 patients, their age, sex,
bmi, bp and serum measurements s1 to s6, and the progression of the disease a year later.
For your own data: pycit test FILE "y ~ x | z"

"""
_OPERANDS = {"demo": "[FORMULA]", "screen": "FILE Y", "dag": "FILE GRAPH_FILE"}
_EXAMPLES = {
    "test": [
        'pycit test trial.csv "outcome ~ dose | age + C(site)" --seed 0',
        'pycit test trial.sav "Surv(days, died) ~ arm | age" --cluster clinic',
        'pycit test trial.xlsx "outcome ~ dose | ." --method rbpt --output result.tex',
        'pycit test trial.dta "outcome ~ dose | age" --by site --adjust holm',
        'pycit test - "outcome ~ dose | age" --format json < trial.csv',
    ],
    "compare": ['pycit compare trial.csv "outcome ~ dose | age" --methods gcm rbpt cpt'],
    "screen": [
        "pycit screen trial.csv outcome --given age",
        "pycit screen trial.csv outcome --features dose bmi --group serum s1 s2 s3",
        "pycit screen genes.parquet outcome --given age sex --no-others",
    ],
    "dag": ["pycit dag trial.csv graph.txt", "pycit dag trial.csv graph.txt --latent frailty --method gcm"],
    "sensitivity": ['pycit sensitivity trial.csv "outcome ~ dose | age + sex" --benchmark age --multiples 1 2 5'],
    "size": ['pycit size trial.csv "outcome ~ dose | age" --method rbpt --n-sim 500'],
    "demo": ["pycit demo", 'pycit demo "progression ~ age | ." --method cpt'],
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See '{self.prog} --help'.")

    def parse_known_args(  # type: ignore[override]  # the stub's overloads are for namespaces of other classes
        self, args: Sequence[str] | None = None, namespace: argparse.Namespace | None = None
    ) -> tuple[argparse.Namespace, list[str]]:
        parsed, unknown = super().parse_known_args(args, namespace)
        # With nargs="+", --cluster would take FILE and FORMULA too where it stands before them.
        for flag, _, name in zip(args or (), (args or ())[1:], (args or ())[2:], strict=False):
            action = self._option_string_actions.get(flag)
            if isinstance(action, Columns) and name in unknown and not name.startswith("-"):
                action(self, parsed, name)
                unknown.remove(name)
        if unknown and unknown[0].startswith("--"):
            flags = [flag for action in self._actions for flag in action.option_strings]
            nearest = get_close_matches(unknown[0].split("=")[0], flags, n=1)
            self.error(f"There is no flag {unknown[0]}" + (f"; the nearest is {nearest[0]}" if nearest else ""))
        if unknown:
            self.error(f"Unexpected argument {unknown[0]!r}; a formula or a name with spaces needs quotes")
        return parsed, unknown


def build_parser() -> argparse.ArgumentParser:
    """Return the parser. Its result lists in `keywords` the attributes that go to the library as they are."""
    parser = _Parser(
        prog="pycit",
        description="Test whether y is independent of x given z.",
        **_layout([examples[0] for examples in _EXAMPLES.values()]),
    )
    parser.add_argument("--version", action="version", version=f"pycit {version('pycit')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=purpose, description=purpose, **_layout(_EXAMPLES[name]))
        if name != "demo":
            _add_file(sub)
        if name not in _OPERANDS:
            sub.add_argument("formula", metavar="FORMULA", help='"y ~ x | z"; a dot stands for all other columns.')
        sub.usage = f"%(prog)s {_OPERANDS.get(name, 'FILE FORMULA')} [options]"
        output = sub.add_argument_group("output")
        output.add_argument("--format", choices=FORMATS, help="By default that of --output, or text.")
        output.add_argument("-o", "--output", metavar="FILE", help="Written only if the run succeeds.")
        return sub

    sub = command("test", "Run one test, on all rows or in each stratum.")
    _add_keywords(sub, [by_group, cross_check], ["by"])
    mode = sub.add_mutually_exclusive_group()
    _add_names(mode, "--by", "Test in each stratum of these columns; takes --adjust and --alpha.")
    mode.add_argument("--check-r", action="store_true", help="Set GCM beside R's; takes --regr-* and --nsim.")

    sub = command("compare", "Put one question to several tests.")
    _add_keywords(sub, [compare], ["methods"])
    _add_names(sub, "--methods", f"Some of {', '.join(TESTS)}. By default all.", "TEST")

    sub = command("screen", "Test each column given the others, and adjust for their number.")
    sub.add_argument("y", metavar="Y", help="The response's column.")
    _add_keywords(sub, [screen], ["features", "given"])
    _add_names(sub, "--features", "By default every column with no other role.")
    _add_names(sub, "--given", "Conditioned on, and not tested.")
    sub.add_argument(
        "--group",
        nargs="+",
        action="append",
        metavar=("NAME", "COLUMN"),
        help="Columns to test as one feature.",
    )

    sub = command("dag", "Test every independence that a causal graph implies.")
    sub.add_argument("graph", metavar="GRAPH_FILE", help="The graph in dagitty's text: dag { a -> b -> c }.")
    _add_keywords(sub, [check_dag], ["latent", "unlabeled"])
    _add_names(sub, "--latent", "Nodes that were not measured, beside those that the graph marks.", "NODE")

    sub = command("sensitivity", "Say how strong an omitted confounder would have to be to explain an effect away.")
    _add_keywords(sub, [sensitivity], ["benchmark", "scale", "margin"], ["gcm"])
    _add_names(sub, "--benchmark", "Covariates whose strength the confounder is compared with.")
    sub.add_argument(
        "--benchmark-group",
        dest="benchmark",
        nargs="+",
        action="append",
        metavar="COLUMN",
        help="Covariates that count as one benchmark.",
    )

    _add_keywords(command("size", "Simulate a test's false-positive rate on this data."), [simulate_size], [])

    sub = command("demo", "Run a test on the diabetes data that scikit-learn ships.")
    sub.add_argument("formula", metavar="FORMULA", nargs="?", default=_DEMO_FORMULA, help="Default: %(default)s")
    _add_keywords(sub, [by_group], ["by", "adjust", "alpha", "unlabeled"])
    sub.set_defaults(rng=0, preface=_DEMO_PREFACE)
    return parser


def _layout(examples: list[str]) -> dict[str, Option]:
    epilog = "examples:\n" + "\n".join(f"  {example}" for example in examples)
    return {"epilog": epilog, "formatter_class": argparse.RawDescriptionHelpFormatter, "allow_abbrev": False}


def _add_keywords(
    parser: argparse.ArgumentParser, analyses: list[Function], left_out: list[str], methods: Iterable[str] = TESTS
) -> None:
    tests = parser.add_argument_group("options of the tests (in brackets: those that take one)")
    keywords = add_flags(tests, [TESTS[name] for name in methods], left_out)
    keywords += add_flags(parser, analyses, keywords + left_out)
    parser.set_defaults(keywords=keywords)


def _add_names(parser: argparse._ActionsContainer, flag: str, purpose: str, metavar: str = "COLUMN") -> None:
    parser.add_argument(flag, nargs="+", action="extend", metavar=metavar, help=purpose)


def _add_file(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="Text, Parquet, Excel, Stata, SPSS, SAS or .rds; - is standard input. "
        "Several files are multiple imputations of one table.",
    )
    reading = parser.add_argument_group("reading the file")
    reading.add_argument("--sep", type=_separator, help="One character, or 'tab'. By default it is detected.")
    reading.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ','. By default detected.")
    reading.add_argument("--encoding", type=_encoding, help="By default UTF-8, UTF-16 or Windows-1252, as detected.")
    _add_names(reading, "--na-values", "Cells that mean a missing value, in place of NA, N/A and the like.", "TEXT")
    reading.add_argument("--imputation", metavar="COLUMN", help="Numbers the imputations that one file holds.")
    reading.add_argument("--sheet", help="The sheet's name, if a workbook has several tables.")


def _separator(text: str) -> str:
    sep = {"tab": "\t", "\\t": "\t"}.get(text, text)
    if len(sep) != 1 or not sep.isascii() or sep in '"\r\n':
        raise argparse.ArgumentTypeError(f"must be one ASCII character or 'tab', not {text!r}")
    return sep


def _encoding(text: str) -> str:
    try:
        "".encode(text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is no encoding") from None
    return text

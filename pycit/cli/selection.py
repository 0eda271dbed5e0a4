"""Which columns of a file a command uses. No other column is read, so no other can make the file unreadable."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pycit._data import check_names
from pycit._data.blocks import label_key
from pycit._data.censored import is_surv_call
from pycit._data.expressions import parse_code
from pycit._data.formula import parse_formula, variables_of

_NAME = r"(?:`([^`]+)`|([^\W\d]\w*))"
_ANY_NAME = re.compile(r"`([^`]+)`|([^\W\d][\w.]*+)(?!\s*\()|([^\W\d]\w*)(?=\.\w+\()")
# Where a formula uses a column's cells as labels: C(a), b.groupby(a), a == 'text', a.isin(...).
_AS_LABELS = re.compile(
    rf"\b(?:C|groupby)\(\s*(?:`([^`]+)`|([^\W\d][\w.]*))\s*[,)]|{_NAME}\s*(?:[=!]=\s*['\"]|\.(?:isin|map|str)\b)"
)


class Column(NamedTuple):
    """A column to read."""

    position: int
    name: str
    as_labels: bool  # its cells are ids or levels, even if they look like numbers
    as_times: bool = False  # its cells are numbers or dates


@dataclass(frozen=True)
class Selection:
    """The columns of a formula, and others by name. With neither, every column."""

    formula: str = ""
    names: frozenset[str] = frozenset()
    labels: frozenset[str] = frozenset()  # those of `names` that hold ids or levels
    times: frozenset[str] = frozenset()  # those that hold numbers or dates
    others: bool = False  # every other column too
    optional: bool = False  # the file need not have all of `names`
    advice: str = ""  # what else to do about a name that the file lacks

    def typed(self) -> set[str]:
        """Return every name that the user typed, whether the question uses it or takes it out."""
        return _found(_ANY_NAME, self._code()) | self.names

    def typed_as_labels(self) -> set[str]:
        """Return the names whose cells are ids or levels."""
        return _found(_AS_LABELS, self._code()) | self.labels

    def _code(self) -> str:
        return " + ".join([self.formula, *filter(is_surv_call, self.names)])

    def count_in(self, cells: Sequence[str]) -> int:
        """Return how many of the typed names are among these cells."""
        return len(set(map(folded, self.typed())).intersection(map(folded, cells)))

    def spelled(self, header: Sequence[str]) -> list[str]:
        """Rename each column that a typed name matches but for its letter case, unless that is ambiguous."""
        typed, names = self.typed(), list(header)
        keys = list(map(folded, names))
        for name in sorted(typed):
            if keys.count(folded(name)) == 1 and names[at := keys.index(folded(name))] not in typed:
                names[at] = name
        return names

    def choose(self, header: Sequence[str]) -> list[Column]:
        """Return the columns to read, in the file's order. Raise if the file lacks one."""
        names, used = self.spelled(header), set(self.names)
        for call in filter(is_surv_call, self.names.difference(names)):  # as a screen's y
            used = (used - {call}).union(map(str, parse_code(call, names).columns()))
        if self.formula:
            used.update(name for part in parse_formula(self.formula, names, ()) for name in variables_of(part))
        try:
            check_names(sorted(used.intersection(names) if self.optional else used), names, "In the file")
        except ValueError as error:
            raise ValueError(f"{error} {self.advice}") from None
        labels, everything = self.typed_as_labels(), self.others or not (self.formula or self.names)
        return [
            Column(j, name, name in labels, name in self.times)
            for j, name in enumerate(names)
            if everything or name in used
        ]


def folded(name: str) -> str:
    """Return a name without what a user may type otherwise: letter case, white space and Unicode's spellings."""
    return label_key(" ".join(name.split())).casefold()


def _found(pattern: re.Pattern[str], formula: str) -> set[str]:
    return {"".join(groups) for groups in pattern.findall(formula)}

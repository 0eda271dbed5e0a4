"""Statsmodels' summary and table, with renderers that wrap long text and escape it."""

import csv
import html
import io
import math
import textwrap
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, groupby, zip_longest
from operator import itemgetter

from statsmodels.iolib import summary
from statsmodels.iolib.table import SimpleTable

from pycit.results.escaping import breakable, for_latex, for_spreadsheet, latex_width, printable

# In characters.
_WIDTH, _NAME_WIDTH = 78, 40
_LATEX_WIDTH, _LATEX_TEXT_WIDTH = 84, 56  # of a line in LaTeX's article class, and of the text beside a label
_LATEX_CAPITALS = 52  # that fill the line
_NARROWEST_NAME, _WIDEST_LABEL = 12, 20
_LATEX_LINES = 40  # of a page


class Table(SimpleTable):
    """Named rows of numbers under `headers`, or without headers, labels beside text."""

    def __init__(self, rows: Iterable[Sequence[str]], headers: Sequence[str] = (), title: str = "") -> None:
        self.body = [[printable(cell) for cell in row] for row in rows]
        self.headings = [printable(cell) for cell in headers]
        super().__init__(self.body, self.headings or None, title=printable(title))

    def __reduce__(self) -> tuple[object, ...]:
        return Table, (self.body, self.headings, self.title)

    def _column_widths(self, measure: Callable[[str], int] = len) -> list[int]:
        rows = [self.headings, *self.body] if self.headings else self.body
        return [max(map(measure, column)) for column in zip(*rows, strict=True)]

    def text_width(self) -> int:
        """The fewest characters a line in which no number is broken."""
        first, *others = self._column_widths()
        return min(first, _NAME_WIDTH) + sum(others) + 2 * len(others) if self.headings else 0

    def as_text(self, width: int = _WIDTH, **_: object) -> str:
        width = max(width, self.text_width())
        first, *others = self._column_widths()
        if self.headings:
            spare = max(0, width - first - sum(others) - 2 * len(others)) // (len(others) + 1)
            others = [other + min(spare, 4) for other in others]
            widths = [width - sum(others) - 2 * len(others), *others]
        else:
            widths = [min(first, _NAME_WIDTH), width - min(first, _NAME_WIDTH) - 2]
        lines = [line.center(width).rstrip() for line in textwrap.wrap(self.title, width)] + ["=" * width]
        if self.headings:
            lines += [*self._text_row(self.headings, widths), "-" * width]
        return "\n".join(lines + [line for row in self.body for line in self._text_row(row, widths)])

    def _text_row(self, row: Sequence[str], widths: Sequence[int]) -> list[str]:
        align = str.rjust if self.headings else str.ljust
        cells = [textwrap.wrap(c, max(w, 1), break_on_hyphens=False) or [""] for c, w in zip(row, widths, strict=True)]
        return [
            "  ".join([name.ljust(widths[0]), *map(align, rest, widths[1:])]).rstrip()
            for name, *rest in zip_longest(*cells, fillvalue="")
        ]

    def as_html(self, **_: object) -> str:
        def row_of(cells: Sequence[str], tag: str) -> str:
            name, *rest = map(html.escape, cells)
            side = "right" if self.headings else "left"
            others = "".join(f'<{tag} style="text-align:{side}">{cell}</{tag}>' for cell in rest)
            return f'<tr><th style="text-align:left">{name}</th>{others}</tr>'

        lines = ['<table class="simpletable">']
        if self.title:
            lines.append(f"<caption>{html.escape(self.title)}</caption>")
        if self.headings:
            lines.append(f"<thead>{row_of(self.headings, 'th')}</thead>")
        return "\n".join([*lines, "<tbody>", *(row_of(row, "td") for row in self.body), "</tbody></table>"])

    def as_latex_tabular(self, center: bool = True, **_: object) -> str:
        first, *others = self._column_widths(latex_width)
        # Characters that the numbers leave for a name on one line; a longer name wraps.
        spare = _LATEX_WIDTH - sum(others) - 2 * len(others) if self.headings else _WIDEST_LABEL
        room = min(first, max(spare, _NARROWEST_NAME))
        # Each column's share of the line, or None where it does not wrap.
        shares = [room / _LATEX_WIDTH if first > room else None]
        shares += [None] * len(others) if self.headings else [0.92 - 1.2 * room / _LATEX_WIDTH]
        columns = "".join(
            rf"p{{{share:.2f}\linewidth}}" if share else "r" if k else "l" for k, share in enumerate(shares)
        )

        def row_of(cells: Sequence[str]) -> str:
            return " & ".join(map(_latex_cell, cells, shares)) + r" \tabularnewline"

        heading = [row_of(self.headings), r"\midrule"] if self.headings else []
        lines = [rf"\textbf{{{for_latex(self.title)}}}\par\nopagebreak\smallskip"] if self.title else []
        for rows in self._pages(room):
            lines += [rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}", r"\toprule", *heading]
            lines += [*map(row_of, rows), r"\bottomrule", r"\end{tabular}\par"]
        size, gap = (r"\footnotesize", 4) if room <= spare else (r"\scriptsize", 2.5)
        opening = rf"\begin{{center}}{size}\setlength{{\tabcolsep}}{{{gap}pt}}"
        return "\n".join([opening, *lines, r"\end{center}"] if center else lines)

    def _pages(self, room: int) -> list[list[list[str]]]:
        """The rows in parts of about equal height, since a tabular cannot break across pages."""
        heights = [
            1 + max(latex_width(row[0]) // (room + 1), latex_width(row[-1]) // _LATEX_TEXT_WIDTH) for row in self.body
        ]
        total = sum(heights)
        numbers = [(line - 1) * math.ceil(total / _LATEX_LINES) // total for line in accumulate(heights)]
        return [
            [row for _, row in rows] for _, rows in groupby(zip(numbers, self.body, strict=True), key=itemgetter(0))
        ]

    def as_csv(self, **_: object) -> str:
        return _csv(row for row in ([self.title], self.headings, *self.body) if any(row))


class Summary(summary.Summary):
    """Tables and notes that render as text, HTML, LaTeX (with the booktabs package) or CSV."""

    def __init__(self, tables: Iterable[Table], notes: Iterable[str] = ()) -> None:
        super().__init__()
        self.tables = list(tables)
        self.extra_txt = "\n".join(map(printable, notes)) or None

    def __repr__(self) -> str:
        return self.as_text()

    def _notes(self) -> list[str]:
        return self.extra_txt.splitlines() if self.extra_txt else []

    def as_text(self) -> str:
        """Return the summary as plain text."""
        width = max(_WIDTH, *(table.text_width() for table in self.tables))
        tables = [table.as_text(width) for table in self.tables]
        notes = [textwrap.fill(note, width, subsequent_indent="  ") for note in self._notes()]
        return "\n".join([*tables, "=" * width, *notes])

    def as_html(self) -> str:
        """Return the summary as an HTML fragment."""
        notes = [f"<p>{html.escape(note)}</p>" for note in self._notes()]
        # The classes stop a notebook from reading a name with dollar signs as mathematics.
        opening = '<div class="tex2jax_ignore mathjax_ignore">'
        return "\n".join([opening, *(table.as_html() for table in self.tables), *notes, "</div>"])

    def as_latex(self) -> str:
        r"""Return the summary as LaTeX for a document with ``\usepackage{booktabs}``."""
        notes = [rf"{{\footnotesize\noindent {for_latex(note)}\par}}" for note in self._notes()]
        return "\n".join([*(table.as_latex_tabular() for table in self.tables), *notes])

    def as_csv(self) -> str:
        """Return the summary as CSV, with an empty line between tables."""
        notes = [_csv([note] for note in self._notes())] if self.extra_txt else []
        return "\n\n".join([*(table.as_csv() for table in self.tables), *notes])


def _latex_cell(text: str, share: float | None) -> str:
    return r"\raggedright " + for_latex(breakable(text, int(share * _LATEX_CAPITALS))) if share else for_latex(text)


def _csv(rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(for_spreadsheet, row) for row in rows)
    return text.getvalue().removesuffix("\n")

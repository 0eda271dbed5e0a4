"""Keeping users' text as text in a terminal, LaTeX and a spreadsheet."""

import re
import unicodedata

_NUMBER = re.compile(r"-?(\d+\.?\d*(e[+-]?\d+)?%?|inf)")

_LATEX = (
    {character: "\\" + character for character in "#$%&_{}"}
    # At the start of a row, LaTeX would read these as arguments of the line break before.
    | {character: "{" + character + "}" for character in "[]*"}
    | {character: rf"\texttt{{\char{ord(character)}}}" for character in '"`'}
    # The letters and marks beyond ASCII that pdfLaTeX sets with no package.
    | {character: character for character in "ßæÆœŒøØłŁ¡¿§£€°±\xd7µ²³\u2013—\u2018\u2019“”…"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "-": "-{}",
        "\N{ZERO WIDTH SPACE}": r"\allowbreak{}",
    }
)
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi"
_GREEK += " mathit{o} pi rho varsigma sigma tau upsilon phi chi psi omega"
_LATEX |= {"≤": r"$\leq$", "≥": r"$\geq$"}
_CAPITALS = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
_LATEX |= {letter: f"$\\{name}$" for letter, name in zip("ΓΔΘΛΞΠΣ\u03a5ΦΨΩ", _CAPITALS.split(), strict=True)}
_NO_FONT = r"\ifdefined\Umathchar"  # only the Unicode engines define it
_CODE_POINT_WIDTH = 10  # of [U+6536], in average characters
_LATEX |= {chr(0x3B1 + offset): f"$\\{name}$" for offset, name in enumerate(_GREEK.split())}


def printable(text: str) -> str:
    """Put the text on one line, with control characters spelled out."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def for_latex(text: str) -> str:
    """Escape the text so that pdfLaTeX, XeLaTeX and LuaLaTeX all accept it."""
    if _NUMBER.fullmatch(text):
        return text.replace("-", "$-$").replace("%", r"\%")
    return "".join(map(_latex_character, text))


def breakable(text: str, longest: int) -> str:
    """Let LaTeX break each word of over `longest` characters: after "_", "." or ":", or else where it must."""
    piece = re.compile(rf"[^_.:]{{1,{longest}}}[_.:]?|.")
    return re.sub(rf"\S{{{longest + 1},}}", lambda word: "\N{ZERO WIDTH SPACE}".join(piece.findall(word[0])), text)


def latex_width(text: str) -> int:
    """About how many characters wide pdfLaTeX sets the text. A minus sign counts as two."""
    escaped = for_latex(text)
    return len(text) + escaped.count("$-$") + (_CODE_POINT_WIDTH - 1) * escaped.count(_NO_FONT)


def _latex_character(character: str) -> str:
    if character in _LATEX or character.isascii():
        return _LATEX.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    # pdfLaTeX stops at a character that it has no font for.
    return rf"{_NO_FONT}{{}}{character}\else{{[U+{ord(character):04X}]}}\allowbreak\fi{{}}"


def for_spreadsheet(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = text.startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)
    return "'" + text if is_formula else text

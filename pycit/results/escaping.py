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


def _latex_character(character: str) -> str:
    if character in _LATEX or character.isascii():
        return _LATEX.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    # pdfLaTeX stops at a character that it has no font for; the Unicode engines define \Umathchar.
    return rf"\ifdefined\Umathchar{{}}{character}\else{{[U+{ord(character):04X}]}}\fi{{}}"


def for_spreadsheet(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = text.startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)
    return "'" + text if is_formula else text

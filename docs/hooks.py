"""Lets one Markdown source serve both GitHub and MkDocs."""

import re


def on_page_markdown(markdown: str, **_: object) -> str:
    """GitHub needs a bar escaped even inside a table's code spans, where MkDocs would print the backslash."""
    return re.sub(r"(?m)^\|.*", lambda row: re.sub(r"(`+).+?\1", _unescaped, row[0]), markdown)


def _unescaped(span: re.Match[str]) -> str:
    return span[0].replace(r"\|", "|")

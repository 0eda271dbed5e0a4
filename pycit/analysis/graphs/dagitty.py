"""The text in which dagitty writes a graph, such as ``dag { u [latent]; a -> b <- u -> {c d}; a <-> d }``."""

import re
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple, NoReturn

_TOKEN = re.compile(
    r"""(?P<space>\s+|\ufeff|(?:\#|//)[^\n]*)
    | (?P<quoted>"(?:[^"\\]|\\.)*")
    | (?P<edge>[<@]?--?[>@]|[<@]--?|--)
    | (?P<name>-?[\w.]+)
    | (?P<mark>[{}\[\]=;,])
    | (?P<stray>.)""",
    re.VERBOSE,
)
_ARROWS = ("->", "<-", "<->")
_KINDS = ("dag", "digraph")
_OTHER_KINDS = ("pdag", "mag", "pag", "graph")
_MAX_DEPTH = 50  # of groups within groups


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


@dataclass
class Parsed:
    """Each node with its attributes; the arrows; and the pairs that have a hidden common cause."""

    nodes: dict[str, dict[str, str]] = field(default_factory=dict)
    directed: list[tuple[str, str]] = field(default_factory=list)
    bidirected: list[tuple[str, str]] = field(default_factory=list)


def parse(text: str) -> Parsed:
    """Read a graph. The ``dag { }`` around it may be left out."""
    return _Parser(text).graph()


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._parsed, self._place = text, Parsed(), 0
        found = (_Token(match.lastgroup or "", match.group(), match.start()) for match in _TOKEN.finditer(text))
        self._tokens = [token for token in found if token.kind != "space"]

    def graph(self) -> Parsed:
        self._skip("strict")
        kind, named = self._peek().text.lower(), self._peek(1).kind in ("name", "quoted")
        if kind in (*_KINDS, *_OTHER_KINDS) and self._peek(1 + named).text == "{":
            if kind in _OTHER_KINDS:
                raise ValueError(f"graph: this is a {kind}, and only a dag can be checked. Orient its edges.")
            self._place += 1 + named
            self._operand(0)
        else:
            self._statements(0)
        if self._peek().kind != "end":
            self._refuse("the end of the graph")
        return self._parsed

    def _statements(self, depth: int) -> list[str]:
        """Read up to a closing brace, and return the nodes that were met."""
        met: list[str] = []
        while self._peek().kind != "end" and self._peek().text != "}":
            if self._skip(";") or self._skip(","):
                continue
            if self._peek(1).text == "=":  # a setting of the drawing, such as bb="0,0,1,1"
                self._attribute()
            elif (self._peek().text, self._peek(1).text) == ("graph", "["):
                self._place += 1
                self._attributes()
            else:
                met += self._chain(depth)
        return met

    def _chain(self, depth: int) -> list[str]:
        met = left = self._operand(depth)
        if self._peek().kind != "edge":
            attributes = self._attributes()
            for node in met:
                self._parsed.nodes[node] |= attributes
        while (token := self._peek()).kind == "edge":
            if token.text not in _ARROWS:
                self._refuse(f"one of the arrows {', '.join(_ARROWS)}")
            self._place += 1
            right = self._operand(depth)
            edges = self._parsed.bidirected if token.text == "<->" else self._parsed.directed
            edges += product(right, left) if token.text == "<-" else product(left, right)
            met, left = met + right, right
        self._attributes()  # an edge's say only how to draw it
        return met

    def _operand(self, depth: int) -> list[str]:
        if depth < _MAX_DEPTH and self._skip("{"):
            group = self._statements(depth + 1)
            if not self._skip("}"):
                self._refuse("'}'")
            return list(dict.fromkeys(group))
        name = self._name("a node's name")
        self._parsed.nodes.setdefault(name, {})
        return [name]

    def _attributes(self) -> dict[str, str]:
        attributes: dict[str, str] = {}
        while self._skip("["):
            while not self._skip("]"):
                if not (self._skip(",") or self._skip(";")):
                    attributes.update([self._attribute()])
        return attributes

    def _attribute(self) -> tuple[str, str]:
        return self._name("an attribute or ']'").lower(), self._name("a value") if self._skip("=") else "true"

    def _name(self, expected: str) -> str:
        if (token := self._peek()).kind not in ("name", "quoted"):
            self._refuse(expected)
        self._place += 1
        return token.text if token.kind == "name" else re.sub(r'\\(["\\])', r"\1", token.text[1:-1])

    def _peek(self, ahead: int = 0) -> _Token:
        place = self._place + ahead
        return self._tokens[place] if place < len(self._tokens) else _Token("end", "", len(self._text.rstrip()))

    def _skip(self, text: str) -> bool:
        found = self._peek().text == text
        self._place += found
        return found

    def _refuse(self, expected: str) -> NoReturn:
        token = self._peek()
        before = self._text[: token.start]
        found = "the text ends" if token.kind == "end" else f"found {token.text!r}"
        line, context = before.count("\n") + 1, " ".join(before[-30:].split())
        where = f"after {context!r}" if context else "at the start"
        raise ValueError(f"graph: syntax error in line {line}, {where}: expected {expected}, but {found}.")

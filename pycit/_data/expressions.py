"""The Python code in a formula: the columns that it uses, and the parts that need all of their rows."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Hashable
from typing import NamedTuple, TypeAlias

# These read a row's neighbours, or give a value where there was none. Dropping rows first would change them.
_WHOLE_COLUMN = {
    *("lag", "shift", "diff", "pct_change", "rolling", "expanding", "ewm"),
    *("cumsum", "cumprod", "cummin", "cummax", "cumcount"),
    "Surv",  # whether 1 marks an event depends on whether any row has a 2
    *("fillna", "ffill", "bfill", "interpolate", "combine_first", "nan_to_num"),
}
# Code that asks where the gaps are deals with them itself.
_GAP_TESTS = {"isna", "notna", "isnull", "notnull", "isnan"}
_ORDER_METHODS = {"lt", "le", "gt", "ge", "between", "min", "max", "clip", "rank", "cummin", "cummax", "cat"}
_ORDER_OPERATORS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_BUILTINS = ("float", "int", "str")


class Code(NamedTuple):
    """An expression whose `source` calls its inputs _0, _1, ...

    An input is a column's name, or code whose value is used as a column added to the table would be.
    """

    text: str
    source: str
    inputs: tuple[Input, ...]
    whole: bool  # it is given all rows; otherwise only those in which its inputs are complete
    compares_order: bool

    def columns(self) -> tuple[str, ...]:
        """Return the names of all the columns that it needs."""
        found = (key.columns() if isinstance(key, Code) else (str(key),) for key in self.inputs)
        return tuple(dict.fromkeys(name for names in found for name in names))


Input: TypeAlias = Hashable | Code


def parse_code(text: str, available: Collection[Hashable]) -> Code:
    """Parse a factor of a formula. Formulaic's own list of its columns misses those under bs() or scale()."""
    try:
        tree = ast.parse(re.sub(r"`([^`]+)`", lambda name: f"Q({name[1]!r})", text).strip(), mode="eval").body
    except SyntaxError as error:
        raise ValueError(f"The term {text!r} cannot be read: {error.msg}.") from None
    return _Inputs(available, whole=False).code(text, tree)


def _names_used(node: ast.AST) -> set[str]:
    """Return the functions that are called, and the attributes that are read, anywhere in `node`."""
    nodes = list(ast.walk(node))
    functions = {part.func.id for part in nodes if isinstance(part, ast.Call) and isinstance(part.func, ast.Name)}
    return functions | {part.attr for part in nodes if isinstance(part, ast.Attribute)}


def _needs_all_rows(node: ast.AST) -> bool:
    """Say whether `node` is a call, or a chain such as ``a.rolling(3).mean()``, that has a whole-column step."""
    match node:
        case ast.Call(func=ast.Name(id=name)):
            return name in _WHOLE_COLUMN
        case ast.Call(func=ast.Attribute(attr=name, value=receiver)):
            return name in _WHOLE_COLUMN or _needs_all_rows(receiver)
    return False


class _Inputs(ast.NodeTransformer):
    """Replaces each input of an expression with its placeholder."""

    def __init__(self, available: Collection[Hashable], whole: bool) -> None:
        self._available, self._whole = available, whole
        self._places: dict[Input, int] = {}
        self._placed: set[ast.Name] = set()

    def code(self, text: str, tree: ast.expr) -> Code:
        used = _names_used(tree)
        ordered = bool(used & _ORDER_METHODS) or any(isinstance(node, _ORDER_OPERATORS) for node in ast.walk(tree))
        source = ast.unparse(self.visit(tree))
        return Code(text, source, tuple(self._places), self._whole, ordered)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        from formulaic.transforms import TRANSFORMS

        match node:
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
                return self._placeholder(name)
        is_transform = isinstance(node.func, ast.Name) and node.func.id in TRANSFORMS and node.func.id != "I"
        tests_gaps = not is_transform and _names_used(node) & _GAP_TESTS
        if not self._whole and (tests_gaps or _needs_all_rows(node)):
            return self._apart(node, whole=True)
        if self._whole and not tests_gaps and _needs_all_rows(node):
            self._set_operand_apart(node)
        if not isinstance(node.func, ast.Name):  # a column may share its name with a function
            node.func = self.visit(node.func)
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        return node

    def _set_operand_apart(self, call: ast.Call) -> None:
        """Compute ``a > 0`` in ``lag(a > 0)`` from the complete rows, since a gap would compare as False."""
        match call.func:
            case ast.Name(id="Surv"):
                call.args = [self._apart(operand, whole=False) for operand in call.args]
                for keyword in call.keywords:
                    keyword.value = self._apart(keyword.value, whole=False)
            case ast.Name() | ast.Attribute(value=ast.Name(id="np")):
                call.args[:1] = [self._apart(operand, whole=False) for operand in call.args[:1]]
            case ast.Attribute(value=ast.Call(func=ast.Attribute(attr=step)) as inner) if (
                step == "groupby" or _needs_all_rows(inner)
            ):
                self._set_operand_apart(inner)
            case ast.Attribute(value=operand) as method:
                method.value = self._apart(operand, whole=False)

    def _apart(self, node: ast.expr, whole: bool) -> ast.expr:
        """Return a placeholder for `node`, as code of its own."""
        if isinstance(node, ast.Name):
            return node
        code = _Inputs(self._available, whole).code(ast.unparse(node), node)
        return self._placeholder(code) if code.inputs else node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        from formulaic.transforms import TRANSFORMS

        if node in self._placed:
            return node
        is_column = node.id in self._available or not (node.id in TRANSFORMS or node.id in _BUILTINS)
        return self._placeholder(node.id) if is_column else node

    def _placeholder(self, key: Input) -> ast.Name:
        name = ast.Name(f"_{self._places.setdefault(key, len(self._places))}", ast.Load())
        self._placed.add(name)
        return name

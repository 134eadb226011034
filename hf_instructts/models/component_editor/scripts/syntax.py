"""A script's text as a tree with one spelling for each meaning."""

import ast
import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from ....core.errors import Refusal
from ....edits.operation import Step
from ....edits.parts.base import Part
from ....edits.places.base import Place
from ....edits.shapes import Shape
from .shorthands import SHORTHANDS

# The calls that need the series or the request, with the names of their arguments.
SPECIAL = {"Ask": (), "Refuse": ("reason", "words"), "Rate": ("hertz",), "Latest": ("unit",), "Except": ("names",)}
_ALIASES = {"where": "at", "columns": "on"}
_LAST = ("at", "shape", "on")


class Signature(NamedTuple):
    """A call's arguments: those that are written without their names, and the others' defaults."""

    required: tuple[str, ...]
    defaults: dict[str, Any]


def callee(name: str) -> Callable[..., Any] | None:
    """The shorthand or the class of plans with this name."""
    classes = (member for family in (Step, Place, Part, Shape) for member in family.members.values())
    return SHORTHANDS.get(name) or next((member for member in classes if member.__name__ == name), None)


@cache
def signature(name: str) -> Signature:
    """The arguments of a call."""
    if name in SPECIAL:
        return Signature(SPECIAL[name], {})
    if (found := callee(name)) is None:
        raise Refusal(f"there is no call `{name}`")
    if name in SHORTHANDS:
        parameters = [one for one in inspect.signature(found).parameters.values() if one.kind != one.VAR_KEYWORD]
        required = tuple(one.name for one in parameters if one.default is one.empty)
        return Signature(required, {one.name: one.default for one in parameters if one.name not in required})
    fields = {key: field for key, field in found.model_fields.items() if key not in found.keyword_only}  # type: ignore[attr-defined]
    required = tuple(key for key, field in fields.items() if field.is_required())
    return Signature(required, {key: field.default for key, field in fields.items() if key not in required})


def is_call(node: ast.AST) -> bool:
    """Whether a node calls a step, a place or the like. The functions of formulas are in lower case."""
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id[0].isupper()


class _Canonical(ast.NodeTransformer):
    """Gives required arguments by position and the others by name, in one order and without defaults."""

    def visit_Call(self, node: ast.Call) -> ast.Call:
        self.generic_visit(node)
        if not is_call(node):
            return node
        name = ast.unparse(node.func)
        required, defaults = signature(name)
        names = [*required, *defaults]
        if len(node.args) > len(names):
            raise Refusal(f"`{name}` takes at most {len(names)} values by position")
        given = dict(zip(names, node.args, strict=False))
        given |= {_ALIASES.get(str(one.arg), str(one.arg)): one.value for one in node.keywords}
        if missing := [key for key in required if key not in given]:
            raise Refusal(f"`{name}` lacks `{missing[0]}`")
        node.args = [given.pop(key) for key in required]
        order = sorted(given, key=lambda key: (_LAST.index(key) + 1 if key in _LAST else 0, key))
        is_default = {key: isinstance(given[key], ast.Constant) and key in defaults for key in order}
        node.keywords = [
            ast.keyword(key, given[key])
            for key in order
            if not (is_default[key] and ast.literal_eval(given[key]) == defaults[key])
        ]
        return node

    def visit_List(self, node: ast.List) -> ast.expr:
        self.generic_visit(node)
        return node.elts[0] if len(node.elts) == 1 else node


def parse_script(script: str) -> list[ast.expr]:
    """The steps of a script."""
    try:
        statements = ast.parse(script.strip()).body
    except (SyntaxError, ValueError):
        raise Refusal(f"{script!r} is no script") from None
    steps = [statement.value for statement in statements if isinstance(statement, ast.Expr)]
    if not steps or len(steps) < len(statements) or not all(map(is_call, steps)):
        raise Refusal(f"{script!r} is no list of steps")
    return [_Canonical().visit(step) for step in steps]

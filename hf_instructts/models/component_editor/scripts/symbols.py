"""A script as the sequence of symbols that the network writes, and back.

A symbol is a word of the vocabulary, a number, or a column. Operators come before their operands, and a text such as
"-20%" is the word `"-#%"` followed by its number, so that every number can be copied from the request.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ....core.errors import Refusal
from .syntax import is_call

END, _CLOSE = "<end>", ")"
_NUMBER = re.compile(r"(?:(?<=[pQ])|(?<![a-z\d.]))\d+(?:\.\d+)?")
_UNIT = re.compile(r"\b(millisecond|second|minute|hour|day|week|month|quarter|year|step)s?$")
_BINARY = {"Add": "+", "Sub": "-", "Mult": "*", "Div": "/", "Pow": "**", "BitAnd": "&", "BitOr": "|"}
_BINARY |= {"Gt": ">", "GtE": ">=", "Lt": "<", "LtE": "<=", "Eq": "==", "NotEq": "!="}
_UNARY = {"USub": "-", "Invert": "~"}
_COLUMN_ARGUMENTS = {("col", 0), ("Except", 0), ("Combine", 1)}


@dataclass(frozen=True)
class Column:
    """A column of the series, by its name."""

    name: str


Symbol = str | float | Column


def from_stored(text: str) -> Symbol:
    """A symbol of the vocabulary, which a config stores as text."""
    return float(text) if text[0].isdigit() else text


def to_symbols(steps: Sequence[ast.expr]) -> list[Symbol]:
    """The symbols of a script's steps. A refusal's quote is left out, since the network marks that in the request."""
    return [*(symbol for step in steps for symbol in _symbols(step)), END]


def _symbols(node: ast.expr, is_column: bool = False) -> Iterator[Symbol]:
    match node:
        case ast.Constant(str(text)):
            yield from [Column(text)] if is_column else _text_symbols(text)
        case ast.Constant(bool() | None) | ast.Name():
            yield ast.unparse(node)
        case ast.Constant(int(value) | float(value)):
            yield float(value)
        case ast.List(items) | ast.Tuple(items):
            yield "["
            yield from (symbol for item in items for symbol in _symbols(item, is_column))
            yield _CLOSE
        case ast.UnaryOp(operator, operand):
            yield from [] if isinstance(operator, ast.UAdd) else [type(operator).__name__]
            yield from _symbols(operand)
        case ast.BinOp(left, operator, right):
            yield from (type(operator).__name__, *_symbols(left), *_symbols(right))
        case ast.Compare(first, comparisons, others):
            yield from ["BitAnd"] * (len(others) - 1)
            for comparison, (left, right) in zip(comparisons, pairwise([first, *others]), strict=True):
                yield from (type(comparison).__name__, *_symbols(left), *_symbols(right))
        case ast.Call(ast.Name(name), arguments, keywords):
            yield f"{name}("
            for position, argument in enumerate(arguments[:1] if name == "Refuse" else arguments):
                yield from _symbols(argument, (name, position) in _COLUMN_ARGUMENTS)
            for keyword in keywords if is_call(node) else ():
                yield from (f"{keyword.arg}=", *_symbols(keyword.value, keyword.arg == "on"))
            yield _CLOSE
        case _:
            raise Refusal(f"a script cannot have `{ast.unparse(node)}`")


def _text_symbols(text: str) -> list[Symbol]:
    template = _NUMBER.sub("#", text.removeprefix("+"))
    template = _UNIT.sub(r"\1s", template) if "#" in template else template
    return [f'"{template}"', *map(float, _NUMBER.findall(text))]


def to_script(symbols: Sequence[Symbol]) -> str:
    """The script that symbols spell, or a `Refusal` if they spell none."""
    rest, steps = list(symbols)[::-1], []
    try:
        while rest[-1] != END:
            steps.append(_text(rest))
    except (IndexError, TypeError, ValueError):
        raise Refusal("the script is incomplete") from None
    return "; ".join(steps)


def _text(rest: list[Symbol]) -> str:
    """Take one expression off the end of the reversed symbols."""
    symbol = rest.pop()
    if not isinstance(symbol, str):
        return repr(symbol.name) if isinstance(symbol, Column) else f"{symbol:.15g}"
    if symbol.startswith('"'):
        text = re.sub("#", lambda _: f"{rest.pop():.15g}", symbol[1:-1])
        return repr(_UNIT.sub(r"\1", text) if text.startswith("1 ") else text)
    if symbol in _BINARY:
        return f"({_text(rest)} {_BINARY[symbol]} {_text(rest)})"
    if symbol in _UNARY:
        return f"({_UNARY[symbol]}{_text(rest)})"
    if symbol.endswith("="):
        return symbol + _text(rest)
    if not symbol.endswith(("(", "[")):
        return symbol
    items = []
    while rest[-1] != _CLOSE:
        items.append(_text(rest))
    rest.pop()
    return symbol + ", ".join(items + ['""'] * (symbol == "Refuse(")) + ("]" if symbol == "[" else ")")

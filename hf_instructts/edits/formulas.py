"""Formulas: arithmetic on a series, in Python's syntax. They are parsed and walked here, and never run as code."""

import ast
from collections.abc import Callable
from functools import lru_cache, partial, reduce
from itertools import pairwise
from typing import Annotated, Any, get_args

import numpy as np
from pydantic import AfterValidator, Field
from scipy.stats import rankdata

from ..core.errors import Refusal
from .amounts import statistic
from .block import Block
from .lengths import CalendarUnit, earlier_positions, period_starts
from .windows import WindowStatistic, rolling

MAX_FORMULA_LENGTH = 500
OPERATORS: dict[type, Callable] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.float_power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Invert: np.logical_not,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Eq: np.equal,
    ast.NotEq: lambda left, right: (left < right) | (left > right),  # a gap is not unequal to anything
}


def _columns(block: Block) -> np.ndarray:
    return np.array([sibling.at_step_start for sibling in block.siblings])


def _shifted(sign: int, block: Block, values: np.ndarray, length: float | str = 1) -> np.ndarray:
    source = earlier_positions(length, block.timeline, sign)
    return np.where(source >= 0, values[:, source], np.nan)


def _window(centred: bool, block: Block, values: np.ndarray, length: float | str, name: str = "mean") -> np.ndarray:
    if name not in get_args(WindowStatistic):
        raise Refusal(f"a window has no statistic {name!r}")
    return rolling(values, name, length, centred, block.timeline)


def _statistic(name: str, block: Block, values: np.ndarray, per: str | None = None) -> np.ndarray:
    if per is not None and per not in get_args(CalendarUnit):
        raise Refusal(f"{per!r} is no calendar period")
    result = np.full(values.shape, np.nan)
    for start, stop in pairwise(period_starts(per, block.timeline).tolist()):
        if (has_values := ~np.isnan(values[:, start:stop]).all(1)).any():
            result[has_values, start:stop] = statistic(name, values[has_values, start:stop])
    return result


def _percentile(block: Block, values: np.ndarray, percent: float) -> np.ndarray:
    if not 0 <= percent <= 100:
        raise Refusal("a percentile lies between 0 and 100")
    return _statistic(f"p{percent}", block, values)


def _running(function: Callable, block: Block, values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), np.nan, function(values, axis=1))


def _pointwise(function: Callable, block: Block, *values: np.ndarray) -> np.ndarray:
    return function(*values)


_NAMES: dict[str, Callable[[Block], np.ndarray]] = {
    "x": lambda block: block.at_step_start,
    "t": lambda block: np.arange(float(block.length)),
    "dt": lambda block: np.r_[np.nan, np.diff(block.timeline.elapsed)],
    "hann": lambda block: np.hanning(block.length),
    "row_total": lambda block: np.nansum(_columns(block), 0),
    "row_mean": lambda block: np.nansum(_columns(block), 0) / (~np.isnan(_columns(block))).sum(0),
}
# For each function: how many series it takes, the fewest and the most plain values that follow, and the function.
_FUNCTIONS: dict[str, tuple[int, int, int, Callable[..., np.ndarray]]] = {
    "col": (0, 1, 1, lambda block, name: block.sibling(str(name)).at_step_start),
    "lag": (1, 0, 1, partial(_shifted, 1)),
    "lead": (1, 0, 1, partial(_shifted, -1)),
    "diff": (1, 0, 1, lambda block, values, length=1: values - _shifted(1, block, values, length)),
    "rolling": (1, 1, 2, partial(_window, False)),
    "centred": (1, 1, 2, partial(_window, True)),
    "cumsum": (1, 0, 0, partial(_running, np.nancumsum)),
    "cumprod": (1, 0, 0, partial(_running, np.nancumprod)),
    "rank": (1, 0, 0, lambda _, values: rankdata(values, axis=1, nan_policy="omit")),
    "percentile": (1, 1, 1, lambda block, values, percent: _percentile(block, values, float(percent))),
    "where": (3, 0, 0, partial(_pointwise, np.where)),
    **{name: (2, 0, 0, partial(_pointwise, getattr(np, name))) for name in ("minimum", "maximum")},
    **{name: (1, 0, 0, partial(_pointwise, getattr(np, name))) for name in "abs sqrt log log10 exp sign".split()},
    **{name: (1, 0, 1, partial(_statistic, name)) for name in "mean median std max min total first last".split()},
}


def _is_plain(node: ast.expr, *kinds: type) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) in kinds


def _operands(node: ast.expr) -> list[ast.expr]:
    """What a node is worked out from. Any node that a formula cannot have is refused."""
    match node:
        case ast.Constant() if _is_plain(node, int, float):
            return []
        case ast.Name(name) if name in _NAMES:
            return []
        case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
            return [left, right]
        case ast.UnaryOp(operator, operand) if type(operator) in OPERATORS:
            return [operand]
        case ast.Compare(left, operators, others) if all(type(operator) in OPERATORS for operator in operators):
            return [left, *others]
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
            series, fewest, most, _ = _FUNCTIONS[name]
            plain = arguments[series:]
            if fewest <= len(arguments) - series <= most and all(_is_plain(one, int, float, str) for one in plain):
                return arguments[:series]
    raise Refusal(f"a formula cannot have `{ast.unparse(node)}`")


@lru_cache(256)
def _parse(formula: str) -> ast.expr:
    try:
        tree = ast.parse(formula.strip(), mode="eval").body
    except (SyntaxError, ValueError, MemoryError):
        raise Refusal(f"{formula!r} is no formula") from None
    pending = [tree]
    while pending:
        pending += _operands(pending.pop())
    return tree


def _value(node: ast.expr, block: Block) -> np.ndarray:
    operands = [np.broadcast_to(_value(one, block), block.values.shape).astype(float) for one in _operands(node)]
    match node:
        case ast.Name(name):
            return _NAMES[name](block)
        case ast.Compare(_, operators):
            pairs = zip(operators, pairwise(operands), strict=True)
            return reduce(np.logical_and, (OPERATORS[type(operator)](*pair) for operator, pair in pairs))
        case ast.BinOp(op=operator) | ast.UnaryOp(op=operator):
            return OPERATORS[type(operator)](*operands)
        case ast.Call(ast.Name(name), arguments):
            return _FUNCTIONS[name][-1](block, *operands, *map(ast.literal_eval, arguments[len(operands) :]))
    return np.array(ast.literal_eval(node), float)


def evaluate(formula: str, block: Block) -> np.ndarray:
    """A formula's `(series, time)` values. Where it has none, as after a division by 0, there is a gap."""
    try:
        values = np.broadcast_to(_value(_parse(formula), block), block.values.shape).astype(float)
    except Refusal:
        raise
    except (ValueError, OverflowError, RecursionError) as error:
        raise Refusal(f"its formula cannot be worked out ({error})") from None
    return np.where(np.isinf(values), np.nan, values)


def columns_in(formula: str) -> tuple[Any, ...]:
    """The columns that a formula names. One that goes across all columns names the position 0, so none is left out."""
    nodes = list(ast.walk(_parse(formula)))
    calls = [node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) == "col"]
    goes_across = any(isinstance(node, ast.Name) and node.id.startswith("row_") for node in nodes)
    return (*(str(ast.literal_eval(call.args[0])) for call in calls), *[0] * goes_across)


def _checked(formula: str) -> str:
    return ast.unparse(_parse(formula))


Expression = Annotated[str, Field(max_length=MAX_FORMULA_LENGTH), AfterValidator(_checked)]

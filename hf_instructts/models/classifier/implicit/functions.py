"""Users' own functions as features. A checkpoint holds their names, and never makes anything be imported."""

import importlib.util
import math
import pkgutil
import re
import sys
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from ....core.errors import Refusal

BUILT_IN = ("statistics", "caption")
PROBE_SHAPES = ((1, 256), (3, 256), (12, 1024))


@dataclass
class _Feature:
    name: str
    function: Callable[[np.ndarray], Any]

    def describe(self, values: np.ndarray) -> str:
        return self._word(self.function(values.copy()))

    @cached_property
    def probe(self) -> str | None:
        """The text for a fixed series: the first that the function accepts, and always words alike."""
        for channels, length in PROBE_SHAPES:
            steps = np.arange(channels * length).reshape(channels, length)
            values = 3.1 + 1.7 * np.sin(steps / 3.7) + steps / 311 + (steps**2 * 7919 % 1009) / 1009
            with suppress(Exception), warnings.catch_warnings(action="ignore"):  # it may need its own kind of series
                if (text := self.describe(values)) == self.describe(values):
                    return text
        return None

    def _word(self, result: Any) -> str:
        if isinstance(result, Mapping):
            return ", ".join(f"{key} {self._word(value)}" for key, value in result.items())
        if hasattr(result, "tolist"):
            result = result.tolist()
        if isinstance(result, list | tuple):
            return " ".join(map(self._word, result))
        if isinstance(result, str | Integral):
            return " ".join(str(result).split())
        if isinstance(result, Real):
            return f"{float(result) + 0:.4g}" if math.isfinite(result) else "unknown"
        raise Refusal(
            f"The feature {self.name!r} returned {type(result).__name__}. Return text, a number or a dict of them."
        )


_REGISTERED: dict[str, _Feature] = {}


def register_feature(function: Callable[[np.ndarray], Any] | None = None, name: str | None = None) -> Any:
    """Make a function available as a feature, and return it. Also a decorator, with or without `(name=...)`.

    Args:
        function: Takes float64 values of shape `(channels, time)`, NaN at gaps. Returns text, a number or a dict of
            them.
        name: What checkpoints and prompts call it. By default, the function's own name.
    """
    if function is None:
        return partial(register_feature, name=name)
    if not callable(function):
        raise Refusal(f"A feature is a function of the series, not {type(function).__name__}.")
    name = name or getattr(function, "__name__", "")
    if name in BUILT_IN or not re.fullmatch(r"\w[\w -]*", name):
        raise Refusal(
            f"A feature cannot be called {name!r}. Give it a name of letters, digits, spaces, - and _, other than "
            f"{' and '.join(BUILT_IN)}: register_feature(function, name=...)."
        )
    _REGISTERED[name] = _Feature(name, function)
    return function


def load_function(spec: str) -> str:
    """Import and register `FILE.py:FUNCTION` or `module:function`, and return the name that it is registered under."""
    source, _, attribute = spec.rpartition(":")
    if not source or not attribute.isidentifier():
        raise Refusal(f"Name a function as FILE.py:FUNCTION or module:function, not {spec!r}.")
    function = getattr(_import(source), attribute, None)
    if not callable(function):
        raise Refusal(f"{source} has no function {attribute!r}.")
    name = next((name for name, feature in _REGISTERED.items() if feature.function is function), attribute)
    register_feature(function, name)
    return name


def function_settings(spec: str) -> dict[str, Any]:
    """What a checkpoint stores of a function, given as for `load_function` or by its registered name."""
    name = load_function(spec) if ":" in spec else spec
    if name not in _REGISTERED:
        raise Refusal(
            f"Unknown feature {spec!r}. Use statistics, describe, caption, caption:MODEL, FILE.py:FUNCTION, "
            "module:function, or the name of a function given to hf_instructts.register_feature."
        )
    return {"name": name, "kind": "function", "probe": _REGISTERED[name].probe}


def registered_function(settings: Mapping[str, Any]) -> Callable[[np.ndarray], str]:
    """The registered function that `settings` names, with its result put in words."""
    name = settings["name"]
    if (feature := _REGISTERED.get(name)) is None:
        raise Refusal(
            f"This model was trained with the feature {name!r}, a function that checkpoints do not carry. Call "
            f"hf_instructts.register_feature(function, name={name!r}) first, or give the command "
            f"--features FILE.py:{name}."
        )
    if settings["probe"] not in (None, feature.probe):
        raise Refusal(
            f"The function {name!r} is not the one that this model was trained with: for a fixed series it gives "
            f"{feature.probe!r}, and gave {settings['probe']!r}. Register the original, or train again."
        )
    return feature.describe


def _import(source: str) -> Any:
    if not source.endswith(".py"):
        try:
            return pkgutil.resolve_name(source)
        except ModuleNotFoundError as error:
            raise Refusal(f"Could not import {source}: {error}. Name a file as FILE.py:FUNCTION.") from error
    path = Path(source).expanduser()
    spec = importlib.util.spec_from_file_location(f"instructts_feature_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise Refusal(f"There is no file {source}.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module

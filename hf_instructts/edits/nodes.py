"""What all pieces of a plan share: frozen, checked fields, and a JSON form that names the class by a tag."""

import inspect
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, WithJsonSchema

from ..core.errors import Refusal

T = TypeVar("T")


class Node(BaseModel):
    """Base of operations, places, shapes and parts, each of which is a family.

    Defining a subclass that is not abstract registers it in its family, under its name in snake case. A plan holds
    only such tags and plain values, so reading one never imports or runs anything else.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    family: ClassVar[str]
    members: ClassVar[dict[str, Any]]
    tag_field: ClassVar[str] = "kind"
    tag: ClassVar[str]
    keyword_only: ClassVar[tuple[str, ...]] = ()

    def __init__(self, *values: Any, **fields: Any) -> None:
        names = [name for name in type(self).model_fields if name not in self.keyword_only]
        if len(values) > len(names):
            raise TypeError(f"{type(self).__name__} takes at most {len(names)} values by position.")
        try:
            super().__init__(**dict(zip(names, values, strict=False)), **fields)
        except ValidationError as error:
            raise BadField.from_error(type(self), error) from None

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        cls.tag = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", cls.__name__).lower()
        if inspect.isabstract(cls) or "members" in vars(cls):
            return
        if cls.members.get(cls.tag, cls).__module__ != cls.__module__:  # a notebook may define its own class again
            raise TypeError(f"There already is a {cls.family} called {cls.tag!r}. Give the class another name.")
        cls.members[cls.tag] = cls

    @classmethod
    def from_dict(cls, data: Any) -> Self:
        """The member of this family that a dict describes."""
        if isinstance(data, cls):
            return data
        if not isinstance(data, Mapping) or not all(isinstance(key, str) for key in data):
            raise BadField(cls.family, (), f"expected a {cls.family}, as a dict with {cls.tag_field!r}, not {data!r}")
        fields = dict(data)
        tag = fields.pop(cls.tag_field, None)
        if not isinstance(tag, str) or not issubclass(cls.members.get(tag, object), cls):
            known = [name for name, member in cls.members.items() if issubclass(member, cls)]
            raise BadField(cls.family, (cls.tag_field,), f"{tag!r} is not one of {_choices(str(tag), known)}")
        return cls.members[tag](**fields)

    def to_dict(self) -> dict[str, Any]:
        """The tag and the fields, ready for JSON. Defaults are left out, so changing one needs a new plan version."""
        fields = type(self).model_fields
        names = sorted(fields, key=lambda name: name in self.keyword_only)
        given = {name: value for name in names if (value := getattr(self, name)) != fields[name].default}
        return {self.tag_field: self.tag} | {name: _plain(value) for name, value in given.items()}

    def nodes(self) -> Iterator["Node"]:
        """This node, and all that it holds."""
        yield self
        for _, value in self:
            for item in value if isinstance(value, tuple) else (value,):
                yield from item.nodes() if isinstance(item, Node) else ()

    def named_columns(self) -> tuple[Any, ...]:
        """The columns that this node itself names."""
        return ()

    def replace(self, **changes: Any) -> Self:
        """A checked copy with other values in some fields."""
        return type(self)(**dict(self) | changes)

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return [(name, getattr(self, name)) for name in self.to_dict() if name in type(self).model_fields]


class BadField(Refusal):
    """A field that cannot have its value. `path` leads from the `owner`, a class or a step, down to that field."""

    def __init__(self, owner: str, path: tuple[str, ...], problem: str) -> None:
        super().__init__(f"{owner}, field `{'.'.join(path)}`: {problem}." if path else f"{owner}: {problem}.")
        self.owner, self.path, self.problem = owner, path, problem

    def __reduce__(self) -> tuple:
        return BadField, (self.owner, self.path, self.problem), vars(self)

    @classmethod
    def from_error(cls, node: type[Node], error: ValidationError) -> "BadField":
        """The first fault that pydantic found."""
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        path, cause = tuple(map(str, first["loc"])), first.get("ctx", {}).get("error")
        if isinstance(cause, BadField):
            return cls(node.__name__, path + cause.path, cause.problem)
        if first["type"] == "extra_forbidden":
            return cls(node.__name__, path, f"it is not one of {_choices(path[-1], list(node.model_fields))}")
        if first["type"] == "missing":
            return cls(node.__name__, path, "it is missing")
        problem = str(cause) if cause else f"{first['msg'][0].lower()}{first['msg'][1:]}, not {first['input']!r}"
        return cls(node.__name__, path, problem)


def in_schema(family: str) -> WithJsonSchema:
    """Marks a field that holds any member of a family. `plan_schema` puts a reference in the mark's place."""
    return WithJsonSchema({"family": family})


def one_of(node: Node, *names: str, required: bool = True) -> None:
    """Check that at most one of these fields is given, and with `required` exactly one."""
    count = sum(getattr(node, name) is not None for name in names)
    if count > 1 or (required and not count):
        raise Refusal(f"give {'exactly' if required else 'at most'} one of {', '.join(f'`{n}`' for n in names)}")


def some_of(node: Node, *names: str) -> None:
    """Check that at least one of these fields is given."""
    if all(getattr(node, name) is None for name in names):
        raise Refusal(f"give {', '.join(f'`{name}`' for name in names)} or {'both' if len(names) == 2 else 'several'}")


def _as_tuple(value: Any) -> Any:
    if isinstance(value, np.ndarray | pd.Index | pd.Series):
        if value.dtype == bool:
            raise Refusal("a mask fits only one series; give a condition such as `Values(above=10)`, or its positions")
        return tuple(pd.Index(value).tolist())
    return tuple(value) if isinstance(value, list | tuple | range) else (value,)


Several = Annotated[tuple[T, ...], BeforeValidator(_as_tuple)]  # a list, or one value for a list of one


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return value.to_dict() if isinstance(value, Node) else value


def _choices(word: str, known: list[str]) -> str:
    near = get_close_matches(word, known, 1)
    return ", ".join(known) + (f". Perhaps {near[0]!r} was meant" if near else "")

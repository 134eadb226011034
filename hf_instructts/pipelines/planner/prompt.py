"""What a planner is told. The list of steps is written from their classes, so it holds a user's own operations too."""

import inspect
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from pydantic import TypeAdapter

from ...core.elapsed import Times
from ...core.errors import Refusal
from ...core.timeline import Timeline, Timelines
from ...core.words import joined
from ...edits import plan_schema
from ...edits.amounts import Count, Level, Size
from ...edits.lengths import CalendarUnit, Length
from ...edits.nodes import Node
from ...edits.operation import Operation, Step
from ...edits.ops.conditions import Condition
from ...edits.parts.base import Part
from ...edits.places.base import Place
from ...edits.places.positions import Moment
from ...edits.shapes import Shape

MAX_COLUMNS = 500

_RULES = """\
You turn a request to edit a time series into a plan. The request may be in any language. You never see the values.

Reply with JSON and nothing else: a list of steps, or {"refuse": "the reason, in the request's language"}.
Do all that is asked and nothing more. Refuse if these steps cannot do it exactly, if it needs facts that you were \
not given, or if it could well mean two things. A plan keeps the series' length, times and columns, so it cannot \
resample, crop or forecast.

A step is {"op": NAME, fields}. A place, a shape or a part is {"kind": NAME, fields}. Steps run in order, each on the \
result of the one before. A field with `?` or a default may be left out.
Every step takes `columns`, a list of names (default: all). Every operation takes `where`, a place or a moment \
(default: everywhere); values outside it stay. An operation without `*` takes a `shape`, which says how its change \
comes and goes over the place; with none it is whole throughout. Constraints hold for the whole plan.
A date stands for its whole period, and a year is text: "2024". Lengths are time, not rows. On working days, \
"20 days" are working days and "20D" calendar days. Parts are estimated from the series, so use them only for a \
request that speaks of them."""
_FAMILIES: dict[str, type[Node]] = {"Places": Place, "Shapes": Shape, "Parts": Part}
_TYPES: dict[str, Any] = dict(size=Size, level=Level, length=Length, count=Count, moment=Moment, unit=CalendarUnit)
_SPACINGS = ("millisecond", "second", "minute", "hour", "day", "week", "month", "year")
_PLAIN_TYPES = {"boolean": "bool", "integer": "int", "string": "text"}
_WEEKENDS = {"kind": "calendar", "weekdays": ["saturday", "sunday"]}
EXAMPLES: dict[str, list[dict] | dict] = {
    "Lift weekend orders by 15% from May 2011 on, but keep each month's total": [
        {
            "op": "change",
            "by": "15%",
            "columns": ["orders"],
            "where": {"kind": "all_of", "places": [_WEEKENDS, {"kind": "between", "start": "2011-05"}]},
        },
        {"op": "keep_total", "per": "month", "columns": ["orders"]},
    ],
    "-77 means no reading. Interpolate those, take a 3-hour trailing mean and cap it at 80": [
        {"op": "set_missing", "where": {"kind": "values", "equal": [-77]}},
        {"op": "fill_gaps", "method": "linear"},
        {"op": "rolling", "window": "3 hours"},
        {"op": "clip", "upper": 80},
    ],
    "Lower the days on which it rained": {"refuse": "I do not know on which days it rained, nor by how much."},
}


@dataclass(frozen=True)
class Setting:
    """All that a planner learns of the series that are to share a plan.

    Args:
        names: The name of each channel, or "".
        timelines: The series' distinct time axes.
        is_blank: Whether there is no series yet, and one is to be generated.
    """

    names: tuple[str, ...]
    timelines: tuple[Timeline, ...]
    is_blank: bool = False

    @classmethod
    def of(cls, names: Sequence[str], axes: Sequence[tuple[int, Times | None]], is_blank: bool = False) -> "Setting":
        """The setting of series with these channels, and each with its length and times."""
        timelines = Timelines()
        return cls(tuple(names), tuple(dict.fromkeys(timelines.get(*axis) for axis in axes)), is_blank)

    @cached_property
    def longest(self) -> Timeline:
        return max(self.timelines, key=lambda timeline: timeline.length)

    @cached_property
    def whole(self) -> Timeline:
        """An axis with the times of all the series."""
        axes = [timeline.axis for timeline in self.timelines if timeline.axis is not None]
        if len(axes) < 2:
            return self.longest
        times = axes[0].append(axes[1:]).unique().sort_values()
        return Timeline(len(times), times)


def user_message(instruction: str, setting: Setting) -> str:
    """The request, with the columns' names and the time range."""
    names, whole, longest = setting.names, setting.whole, setting.longest
    if len(names) > MAX_COLUMNS:
        raise Refusal(f"A planner takes up to {MAX_COLUMNS} columns, and there are {len(names):,}. Name some.")
    columns = json.dumps(names, ensure_ascii=False) if any(names) else f"{len(names)}, unnamed, numbered from 0"
    time = f"{longest.length} points" + " in the longest of several series" * (len(setting.timelines) > 1)
    if whole.axis is None:
        time += ", undated" + ", all 0: build the series from nothing" * setting.is_blank
    else:
        time += f", {'elapsed times ' * whole.is_elapsed}{whole.describe(0, whole.length)}"
        if longest.ticks[0] != longest.ticks[-1]:
            time += f", {_spacing(longest)} apart" + ", working days only" * longest.has_workdays_only
    return f"Columns: {columns}\nTime: {time}\nRequest: {instruction}"


def _spacing(timeline: Timeline) -> str:
    unit = next((unit for unit in reversed(_SPACINGS) if timeline.steps(1, unit) <= 1 + 1e-9), _SPACINGS[0])
    count = 1 / timeline.steps(1, unit)
    return f"{count:g} {unit}{'s' * (count != 1)}"


def system_prompt() -> str:
    """The rules, every step, place, shape and part that has been defined, and examples."""
    families: list[type[Node]] = [Step, *_FAMILIES.values()]
    return _system_prompt(tuple(member for family in families for member in family.members.values()))


@lru_cache(1)
def _system_prompt(members: tuple[type[Node], ...]) -> str:
    manual = _Manual(members)
    steps = [step for step in Step.members.values() if step is not Condition]  # which needs a trained editor
    sections = {
        "Types": manual.types(),
        "Operations": manual.entries([step for step in steps if issubclass(step, Operation)]),
        "Constraints": manual.entries([step for step in steps if not issubclass(step, Operation)]),
        **{title: manual.entries(list(family.members.values())) for title, family in _FAMILIES.items()},
        "Examples": (f"{request}\n{json.dumps(answer)}" for request, answer in EXAMPLES.items()),
    }
    return "\n\n".join([_RULES, *(f"# {title}\n" + "\n".join(lines) for title, lines in sections.items())])


class _Manual:
    """The JSON schema of plans as one line for each class, which is a quarter as long."""

    def __init__(self, members: tuple[type[Node], ...]) -> None:
        self._definitions = plan_schema()["$defs"]
        self._tags = {member.__name__: member.tag for member in members}
        self._types = {name: TypeAdapter(kind).json_schema() for name, kind in _TYPES.items()}

    def types(self) -> Iterator[str]:
        for name, schema in self._types.items():
            yield f"{name}: {schema.get('description') or _choices(schema)}"
        yield "[x]: A list of x. x~: One x, or a pair [low, high] between which it is drawn at random"

    def entries(self, members: list[type[Node]]) -> Iterator[str]:
        """A line for each class, and after the last of those that inherit fields, what their base says of them."""
        for member in members:
            definition = self._definitions[member.__name__]
            hidden = (
                member.tag_field,
                "version",
                *(Operation if issubclass(member, Operation) else Step).model_fields,
            )
            fields = [
                self._field(name, schema, name in definition["required"])
                for name, schema in definition["properties"].items()
                if name not in hidden
            ]
            star = "*" * (issubclass(member, Operation) and not member.blends)
            yield f"{member.tag}{star}({', '.join(fields)}) {self._note(member)}".rstrip()
            for base in filter(_explains_fields, member.__mro__[1:]):
                heirs = [other for other in members if issubclass(other, base)]
                if heirs[-1] is member and any(self._omits(heir, base) for heir in heirs):
                    yield f"  For {joined([heir.tag for heir in heirs])}: {self._note(base)}"

    def _omits(self, member: type[Node], base: type[Node]) -> bool:
        """Whether a class's own docstring is silent on a field that its base explains."""
        explained = set(re.findall(r"`(\w+)`", base.__doc__ or "")) & base.model_fields.keys() - {"columns"}
        return any(name not in self._note(member) for name in explained)

    def _note(self, node: type[Node]) -> str:
        """A docstring on one line, with tags in place of the names of classes."""
        text = " ".join((node.__doc__ or "").split())
        return re.sub(r"(?<=`)[A-Z]\w+", lambda name: self._tags.get(name[0], name[0]), text)

    def _field(self, name: str, schema: dict[str, Any], is_required: bool) -> str:
        default = schema.get("default")
        if default is None or isinstance(default, list | dict):
            return f"{name}{'' if is_required else '?'}: {self._type(schema)}"
        return f"{name}: {self._type(schema)}={json.dumps(default)}"

    def _type(self, schema: dict[str, Any]) -> str:
        if "$ref" in schema:
            name = schema["$ref"].rpartition("/")[2]
            return self._tags.get(name, name)
        if "anyOf" in schema:
            options = [option for option in schema["anyOf"] if option.get("type") != "null"]
            if options[-1].get("maxItems") == 2 and options[-1].get("items") == options[0]:
                return f"{self._type(options[0])}~"
            return "|".join(map(self._type, options))
        for name, known in self._types.items():
            if all(schema.get(key) == value for key, value in known.items()):
                return name
        if "enum" in schema:
            return _choices(schema)
        if schema.get("type") == "array":
            return f"[{self._type(schema.get('items', {}))}]"
        return _PLAIN_TYPES.get(kind := str(schema.get("type", "any")), kind)


def _choices(schema: dict[str, Any]) -> str:
    return "|".join(map(json.dumps, schema["enum"]))


def _explains_fields(base: type) -> bool:
    is_family = "members" in vars(base) or base is Operation
    return issubclass(base, Node) and base is not Node and not is_family and inspect.isabstract(base)

"""A plan: a list of steps, as Python objects or as JSON."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic.json_schema import models_json_schema

from ..core.errors import Refusal
from .nodes import BadField, Node
from .operation import Step
from .parts.base import Part
from .places.base import Place
from .shapes import Shape

PLAN_VERSION = 1  # each step carries it, so that a stored list needs no wrapper. A step without one has version 1.
MAX_STEPS = 1_000
MAX_PLAN_BYTES = 10_000_000

Plan = tuple[Step, ...]


def read_plan(plan: Any) -> Plan:
    """Check a plan: a list of steps or of their dicts, or one such step.

    Raises:
        Refusal: Naming the step and the field at fault.
    """
    steps = [plan] if isinstance(plan, Step | Mapping) else plan
    if isinstance(steps, str | bytes | os.PathLike) or not isinstance(steps, Sequence):
        raise Refusal(f"A plan is a list of steps, not {type(plan).__name__}. Read a file with `load_plan`.")
    if not 0 < len(steps) <= MAX_STEPS:
        raise Refusal(f"A plan has 1 to {MAX_STEPS:,} steps, and this one has {len(steps):,}.")
    return tuple(_read_step(step, f"Step {position} of the plan") for position, step in enumerate(steps))


def _read_step(step: Any, name: str) -> Step:
    if isinstance(step, Mapping):
        step = dict(step)
        if (version := step.pop("version", 1)) not in range(1, PLAN_VERSION + 1):
            raise Refusal(
                f"{name} has version {version!r}, and this release reads up to {PLAN_VERSION}. Upgrade hf_instructts."
            )
    try:
        return Step.from_dict(step)
    except BadField as error:
        raise BadField(name, error.path, error.problem) from None
    except RecursionError:
        raise Refusal(f"{name} has too many places within places.") from None


def columns_of(plan: Plan) -> list[str]:
    """The columns that a plan edits or looks at by name; none if it gives any by its position."""
    names = [column for step in plan for node in step.nodes() for column in node.named_columns()]
    return names if all(isinstance(name, str) for name in names) else []


def plan_to_list(plan: Any) -> list[dict[str, Any]]:
    """A plan as JSON-ready dicts."""
    return [step.to_dict() | {"version": PLAN_VERSION} for step in read_plan(plan)]


def save_plan(plan: Any, path: str | os.PathLike) -> None:
    """Write a plan as JSON."""
    Path(path).write_text(json.dumps(plan_to_list(plan), indent=2) + "\n", encoding="utf-8")


def load_plan(path: str | os.PathLike) -> Plan:
    """Read a plan from a JSON file."""
    if (size := Path(path).stat().st_size) > MAX_PLAN_BYTES:
        raise Refusal(f"{path} has {size:,} bytes, and the limit for a plan is {MAX_PLAN_BYTES:,}.")
    try:
        data = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{path} is no JSON file: {error}.") from None
    return read_plan(data)


def plan_schema() -> dict[str, Any]:
    """The JSON schema of a plan, with every operation that has been defined."""
    families: list[type[Node]] = [Step, Place, Shape, Part]
    members = [member for family in families for member in family.members.values()]
    definitions = _with_references(models_json_schema([(member, "validation") for member in members])[1]["$defs"])
    for member in members:
        definition = definitions[member.__name__]
        version = (
            {"version": {"type": "integer", "minimum": 1, "maximum": PLAN_VERSION}} if issubclass(member, Step) else {}
        )
        definition["properties"] = {member.tag_field: {"const": member.tag}, **definition["properties"], **version}
        definition["required"] = [member.tag_field, *definition.get("required", [])]
    for family in families:
        definitions[family.family] = {"anyOf": [_reference(member.__name__) for member in family.members.values()]}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A plan of edits to a time series",
        "type": "array",
        "items": _reference(Step.family),
        "minItems": 1,
        "$defs": definitions,
    }


def _reference(name: str) -> dict[str, str]:
    return {"$ref": f"#/$defs/{name}"}


def _with_references(schema: Any) -> Any:
    """Put a reference in the place of each mark of a family, and drop the titles, which only repeat names."""
    if isinstance(schema, list):
        return [_with_references(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if isinstance(schema.get("family"), str):
        return _reference(schema["family"])
    return {key: _with_references(value) for key, value in schema.items() if key != "title" or isinstance(value, dict)}

"""From a chat model's reply to a checked plan. No values come here, so no message about a reply can hold any."""

import json
import re

import numpy as np

from ...core.errors import Refusal
from ...edits import Extreme, Flat, Found, Missing, Outage, Values, When
from ...edits.block import Block
from ...edits.operation import Operation
from ...edits.plans import Plan, read_plan
from ...edits.run import Run
from .chats import excerpt
from .prompt import Setting

_FENCED = re.compile(r"```(?:json)?(.*?)```", re.DOTALL | re.IGNORECASE)
_BY_VALUE = (Extreme, Flat, Found, Missing, Outage, Values, When)  # only the real values show where these lie


class Declined(Refusal):
    """The planner's own refusal, which is final."""


def read_reply(reply: str, setting: Setting) -> Plan:
    """The plan in a reply, which is JSON, or has JSON in its one code block. Reasoning before it is passed over.

    Raises:
        Declined: If the reply is a refusal.
        Refusal: If it is no plan, or one that does not fit the columns and times.
    """
    text = reply.rpartition("</think>")[2]
    blocks = _FENCED.findall(text)
    try:
        data = json.loads(blocks[0] if len(blocks) == 1 else text)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"The reply is not one piece of JSON ({error}).") from None
    for item in data if isinstance(data, list) else [data]:
        if isinstance(item, dict) and "refuse" in item:
            raise Declined(f"The planner refused: {excerpt(str(item['refuse']))}")
    if not isinstance(data, list | dict):
        raise Refusal("The reply is no list of steps.")
    plan = read_plan(data)
    _check_fit(plan, setting)
    return plan


def _check_fit(plan: Plan, setting: Setting) -> None:
    """Look for each step's columns and place in a series of ones."""
    timeline, blocks = setting.whole, list[Block]()
    for name in setting.names:
        Block(np.broadcast_to(1.0, (1, timeline.length)), timeline, name, blocks)
    for position, step in enumerate(plan):
        try:
            for column in (column for node in step.nodes() for column in node.named_columns()):
                blocks[0].sibling(column)
            if not any(isinstance(node, _BY_VALUE) for node in step.nodes()):
                run = Run(blocks[0], 1.0, None)
                run.prepare(step)
                if isinstance(step, Operation):
                    run.locate(step)
        except Refusal as refusal:
            raise Refusal(f"Step {position} of the plan ({step.tag}) cannot be done: {refusal.reason}.") from None

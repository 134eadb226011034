"""Builders turn a clause's reading into steps. There is a file for each family of labels."""

from ....edits.operation import Step
from ..reading import Reading
from .additions import add_cycle  # noqa: F401  (importing a module registers its builders)
from .levels import change_level  # noqa: F401
from .parts import resize_part  # noqa: F401
from .questions import ask  # noqa: F401
from .registry import BUILDERS, EXAMPLES
from .rescaling import rescale  # noqa: F401
from .signals import roll  # noqa: F401
from .transforms import transform  # noqa: F401
from .values import set_values  # noqa: F401


def build(reading: Reading) -> list[Step]:
    """The steps that a clause asks for."""
    steps = BUILDERS[reading.label](reading)
    return [steps] if isinstance(steps, Step) else list(steps)


def example(label: str) -> str | None:
    """A request that has this label."""
    return EXAMPLES.get(label)

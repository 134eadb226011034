"""Which function builds the steps for each label, and a request that shows how to ask for them."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from ....edits.operation import Step
from ..reading import Reading

Builder = Callable[[Reading], Step | Sequence[Step]]
SomeBuilder = TypeVar("SomeBuilder", bound=Builder)
BUILDERS: dict[str, Builder] = {}
EXAMPLES: dict[str, str] = {}


def builds(examples: dict[str, str]) -> Callable[[SomeBuilder], SomeBuilder]:
    """Register a builder. Each key holds labels, separated by spaces, and its value is their example."""

    def register(builder: SomeBuilder) -> SomeBuilder:
        for labels, example in examples.items():
            BUILDERS.update(dict.fromkeys(labels.split(), builder))
            EXAMPLES.update(dict.fromkeys(labels.split(), example))
        return builder

    return register

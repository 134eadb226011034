"""Editing many series, of which some may be refused."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import pandas as pd

from ..core.errors import Refusal
from ..edits.plans import read_plan
from .repeats import refuse_sums

BATCH_SERIES = 512


def edit_each(edit: Callable, batch: Sequence[Sequence[pd.DataFrame | dict]]) -> Iterator[list[dict] | Refusal]:
    """For each series, the pipeline's results for its readings, or its refusal, which halving the batch finds."""
    try:
        results = iter(edit([frame for readings in batch for frame in readings]))
    except Refusal as refusal:
        if refusal.position is None and len(batch) > 1:
            raise
        if len(batch) == 1:
            yield refusal
        else:
            yield from edit_each(edit, batch[: len(batch) // 2])
            yield from edit_each(edit, batch[len(batch) // 2 :])
        return
    for readings in batch:
        own = list(islice(results, len(readings)))
        try:
            refuse_sums(read_plan(own[0]["plan"]) if own[1:] and own[0]["plan"] else ())
        except Refusal as refusal:
            yield refusal
        else:
            yield own

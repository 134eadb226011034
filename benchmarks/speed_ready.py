"""The ready editor, beside the paper's architecture with its text encoder."""

from argparse import Namespace

import numpy as np
from speed_tools import JOBS, KINDS, MIX, beside_paper, crowded, editor, papers_batch, per_call, per_series, synthetic


def rows(options: Namespace) -> list[dict]:
    ready, paper, size, seed = editor("ready"), editor("paper"), options.series, options.seed
    series, few, some = synthetic(size, seed), max(size // 200, len(MIX)), size // 10
    shared, distinct = papers_batch(size, seed, False), papers_batch(size // 20, seed, True)
    single, slow = per_call(paper, series[:few], MIX), crowded(some, 200, seed)
    rng = np.random.default_rng(seed)
    may_be_missing = np.arange(200) != 20  # where the mix adds its spike
    gappy = [np.where((rng.random(200) < 0.05) & may_be_missing, np.nan, values) for values in series[:some]]
    ragged = [values[: rng.integers(100, 201)] for values in series[:some]]
    table = [
        beside_paper("One series, new instruction", few, per_call(ready, series[:few], MIX), single),
        beside_paper(
            "The same, read by the writer", few, *(per_call(one, series[:few], JOBS) for one in (ready, paper))
        ),
        beside_paper("Batch, shared instructions", size, per_series(ready, series, MIX, False), shared),
        beside_paper(
            "Batch, an instruction each", 2 * some, per_series(ready, series[: 2 * some], MIX, True), distinct
        ),
        beside_paper("Crowded: one series", few, per_call(ready, slow[:few], MIX), single),
        beside_paper("Crowded: batch, shared", some, per_series(ready, slow, MIX, False), shared),
        beside_paper("Crowded: batch, five edits", some, per_series(ready, slow, MIX[5:6], False), shared),
    ]
    for name, unlike in (("Each with its own gaps", gappy), ("Of 100 to 200 points", ragged)):
        for count in (2 * few, some):
            table.append(beside_paper(f"{name}: shared", count, per_series(ready, unlike[:count], MIX, False), shared))
    for kind, template in KINDS.items():
        # The paper's network does the same work for every kind, but its text encoder takes longer over more words.
        each = (
            per_series(ready, series[: some // 4], [template], True),
            per_series(paper, series[: max(few // 2, 10)], [template], True),
        )
        table.append(
            beside_paper(f"{kind}: shared", some, per_series(ready, series[:some], [template], False), shared)
        )
        table.append(beside_paper(f"{kind}: an instruction each", some // 4, *each))
    return table

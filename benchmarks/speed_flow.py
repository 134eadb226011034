"""The flow editor, beside the paper's architecture."""

from argparse import Namespace

from speed_tools import MIX, beside_paper, editor, papers_batch, per_call, per_series, synthetic


def rows(options: Namespace) -> list[dict]:
    flow, paper, size, seed = editor("flow"), editor("paper"), options.series, options.seed
    series, few = synthetic(size, seed), max(size // 200, len(MIX))
    stated = flow.model.config.statements[:1]
    for edit in (flow, paper):
        edit(series[0], stated[0])
    known = [per_call(edit, series[:few], stated) for edit in (flow, paper)]
    return [
        beside_paper("One series, new instruction", few, *(per_call(e, series[:few], MIX) for e in (flow, paper))),
        beside_paper("One series, known instruction", few, *known),
        beside_paper(
            "Batch, shared instructions",
            size // 10,
            per_series(flow, series[: size // 10], MIX, False),
            papers_batch(size, seed, False),
        ),
        beside_paper(
            "Batch, an instruction each",
            size // 50,
            per_series(flow, series[: size // 50], MIX, True),
            papers_batch(size // 20, seed, True),
        ),
    ]

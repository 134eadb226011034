"""The flow editor, beside the paper's architecture."""

from argparse import Namespace

from speed_tools import CONDITIONS, beside_paper, editor, papers_batch, per_call, per_series, synthetic


def rows(options: Namespace) -> list[dict]:
    flow, paper, size, seed = editor("flow"), editor("paper"), options.series, options.seed
    commands, statements = list(CONDITIONS), list(CONDITIONS.values())
    # Each series lacks what its command asks for, or the flow would have nothing to do.
    pool, series = synthetic(size, seed), []
    for values, levels in zip(pool, flow.model.infer_levels([values[None] for values in pool]), strict=True):
        if flow.model.config.statements.index(statements[len(series) % len(statements)]) not in levels:
            series.append(values)
    few = max(size // 200, 2 * len(commands))
    for edit in (flow, paper):
        edit(series[: len(statements)], statements)
    new, known = ([per_call(edit, series[:few], texts) for edit in (flow, paper)] for texts in (commands, statements))
    shared = per_series(flow, series[: size // 5], commands, False), papers_batch(size, seed, False)
    each = per_series(flow, series[: size // 50], commands, True), papers_batch(size // 20, seed, True)
    return [
        beside_paper("One series, new instruction", few, *new),
        beside_paper("One series, known instruction", few, *known),
        beside_paper("Batch, shared instructions", size // 5, *shared),
        beside_paper("Batch, an instruction each", size // 50, *each),
    ]

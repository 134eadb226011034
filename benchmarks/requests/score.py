"""How often the ready editor does what requests from users' jobs ask.

    python benchmarks/requests/score.py ROUND [ROUND ...] [--model FOLDER] [--show]
    python benchmarks/requests/score.py ROUND --messages > messages.jsonl
    python benchmarks/requests/score.py ROUND --plans replies.jsonl

Each line of `round_N.jsonl` has a request, the name of its series, and the pandas that its writer meant. Where
several results would do, it has the writer's check too. Both are run as code, so score only files that you trust.

`--messages` prints what a planner is sent for each request, as a JSON text on each line, and `--system-prompt` what it
is told before. `--plans` scores a planner's replies, one on each line in the round's order, with no retry.
"""

import argparse
import json
import warnings
from collections import Counter
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from jobs import job_series, other_series
from scipy import signal
from transformers import pipeline

import hf_instructts
from hf_instructts.core.elapsed import times_of
from hf_instructts.pipelines.planner.prompt import Setting, system_prompt, user_message
from hf_instructts.pipelines.planner.replies import read_reply

TOLERANCE = 0.02  # of the norm of the wanted change


def is_right(case: dict, before: pd.Series | pd.DataFrame, after: pd.Series | pd.DataFrame) -> bool:
    """Whether a result passes the writer's check, or else equals the writer's own."""
    names = {"np": np, "pd": pd, "signal": signal, "x": before.astype(float)}
    with warnings.catch_warnings(action="ignore"):
        exec(case["pandas"], names)
        if "check" in case:
            try:
                return bool(eval(case["check"], names | {"before": before, "after": after, "want": names["x"]}))
            except (ValueError, IndexError, KeyError, np.linalg.LinAlgError):  # on a result that it did not foresee
                return False
    old, new, wanted = (np.asarray(values, float) for values in (before, after, names["x"]))
    if not np.array_equal(np.isnan(new), np.isnan(wanted)):
        return False
    change = np.where(np.isnan(old), wanted - np.nanmean(old), wanted - old)
    return bool(
        np.linalg.norm(np.nan_to_num(new - wanted)) <= TOLERANCE * np.linalg.norm(np.nan_to_num(change)) + 1e-9
    )


def series_of(number: int) -> dict[str, pd.Series | pd.DataFrame]:
    """A round's series by their names. From round 5 on, each round's writer invented its own."""
    return import_module(f"series_{number}").series() if number >= 5 else job_series() | other_series()


def lines_of(path: Path) -> list[str]:
    """A file's lines, without the empty ones."""
    return [line for line in path.read_text(encoding="utf-8").split("\n") if line.strip()]


def setting_of(series: pd.Series | pd.DataFrame) -> Setting:
    """What a planner learns of a series."""
    return Setting.of(list(pd.DataFrame(series).columns), [(len(series), times_of(series.index))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rounds", nargs="*", type=int)
    parser.add_argument("--model", default=hf_instructts.READY_EDITOR)
    parser.add_argument("--show", action="store_true", help="print every miss")
    parser.add_argument("--plans", type=Path, metavar="FILE", help="score a planner's replies to one round")
    parser.add_argument("--messages", action="store_true", help="print each request as a planner gets it")
    parser.add_argument("--system-prompt", action="store_true", help="print a planner's system prompt")
    args = parser.parse_args()
    if args.system_prompt:
        print(system_prompt())
    elif not args.rounds:
        parser.error("name a round")
    edit = pipeline("time-series-editing", model=args.model)
    for number in args.rounds:
        counts: Counter[str] = Counter()
        series = series_of(number)
        cases = list(map(json.loads, lines_of(Path(__file__).with_name(f"round_{number}.jsonl"))))
        if args.messages:
            for case in cases:
                print(json.dumps(user_message(case["request"], setting_of(series[case["series"]]))))
            continue
        replies = lines_of(args.plans) if args.plans else [None] * len(cases)
        if len(replies) != len(cases):
            parser.error(f"round {number} has {len(cases)} requests, and {args.plans} has {len(replies)} replies")
        for case, reply in zip(cases, replies, strict=True):
            before = series[case["series"]]
            try:
                if reply is None:
                    result = edit(before, instruction=case["request"])
                else:
                    result = edit(before, plan=read_reply(reply, setting_of(before)))
                said = result["applied"]
            except ValueError as refusal:
                result, said = None, str(refusal)
            if case.get("out_of_scope"):
                outcome = "out of scope, refused" if result is None else "out of scope, answered"
            else:
                outcome = (
                    "refused" if result is None else "right" if is_right(case, before, result["series"]) else "wrong"
                )
                counts["baseline"] += is_right(case, before, before)
            counts[outcome] += 1
            if args.show and outcome not in ("right", "out of scope, refused"):
                print(f"{outcome.upper()} [{case['series']}] {case['request']}\n    {said}")
                print(f"    wanted: {case['pandas']!r}\n" if outcome == "wrong" else "", end="")
        in_scope = counts["right"] + counts["refused"] + counts["wrong"]
        outside = counts["out of scope, refused"] + counts["out of scope, answered"]
        shares = ", ".join(f"{counts[name] / in_scope:.1%} {name}" for name in ("right", "refused", "wrong"))
        print(
            f"Round {number}: {in_scope} in scope: {shares}; no edit is right for {counts['baseline'] / in_scope:.1%}"
        )
        print(f"Round {number}: {outside} out of scope: {counts['out of scope, refused'] / outside:.1%} refused")


if __name__ == "__main__":
    main()

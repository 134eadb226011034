"""How often the ready editor does what requests from users' jobs ask.

    python benchmarks/requests/score.py ROUND [ROUND ...] [--model FOLDER] [--show]

Each line of `round_N.jsonl` has a request, the name of its series, and the pandas that its writer meant. Where
several results would do, it has the writer's check too. Both are run as code, so score only files that you trust.
"""

import argparse
import json
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from jobs import job_series, other_series
from later_jobs import third_series
from scipy import signal
from transformers import pipeline

import hf_instructts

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rounds", nargs="+", type=int)
    parser.add_argument("--model", default=hf_instructts.READY_EDITOR)
    parser.add_argument("--show", action="store_true", help="print every miss")
    args = parser.parse_args()
    edit, series = pipeline("time-series-editing", model=args.model), job_series() | other_series() | third_series()
    for number in args.rounds:
        counts: Counter[str] = Counter()
        for line in Path(__file__).with_name(f"round_{number}.jsonl").read_text(encoding="utf-8").splitlines():
            case = json.loads(line)
            before = series[case["series"]]
            try:
                result = edit(before, instruction=case["request"])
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

"""How often the ready editor does what a freely worded instruction asks.

    python benchmarks/wording.py [--split development] [--model FOLDER] [--show]

Each line of `wording/SPLIT.txt` has an instruction and the edits that its writer meant. The instruction goes through
the pipeline on a series that has every part; the writer's edits are carried out directly; the two results must agree.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from transformers import Pipeline, pipeline

import hf_instructts
from hf_instructts import Refusal
from hf_instructts.core.timeline import Timeline
from hf_instructts.edits import At, Between
from hf_instructts.models.component_editor.builders import build
from hf_instructts.models.component_editor.grammars.amounts import Quantity
from hf_instructts.models.component_editor.grammars.counts import Choice
from hf_instructts.models.component_editor.grammars.lengths import Measure
from hf_instructts.models.component_editor.grammars.phrases import Phrase
from hf_instructts.models.component_editor.planning import arranged
from hf_instructts.models.component_editor.reading import Reading

TOLERANCE = 0.05  # of the norm of the wanted change


def probe_series() -> pd.Series:
    """Two years of days with a rising trend, two cycles, a level shift, spikes, dips and noise."""
    t = np.arange(730)
    values = 85 + 0.03 * t + 4 * np.sin(2 * np.pi * t / 7) + 3 * np.sin(2 * np.pi * t / 30) + 9 * (t >= 450)
    values += np.random.default_rng(0).normal(0, 1, 730)
    values[[80, 260, 520, 660]] += [22, 28, 25, 20]
    values[[170, 340, 590]] -= [24, 20, 27]
    return pd.Series(values, pd.date_range("2023-01-01", periods=730))


def expected_reading(spec: str, timeline: Timeline, covers: bool) -> Reading:
    """The reading for an annotation such as `season.less factor=0.5 period=7`."""
    label, *pairs = spec.split()
    given, reading = dict(pair.split("=") for pair in pairs), Reading(label, "", timeline)

    def moment(text: str, is_end: bool = False) -> int | str | None:
        return None if not text else text if "-" in text else int(text) - is_end

    if "at" in given:
        reading.places.append(
            Phrase(At([moment(text) for text in given["at"].split(",")]), "position", is_moment=True)
        )
    elif "span" in given:
        start, stop = given["span"].split(":")
        reading.places.append(Phrase(Between(moment(start), moment(stop, is_end=True)), "position", covers=covers))
    for key, unit, per in (("factor", "x", None), ("size", "", None), ("slope", "", Measure(1, "step"))):
        reading.amounts += [Quantity(float(given[key]), unit, per=per)] if key in given else []
    reading.periods += [Measure(float(given["period"]))] if "period" in given else []
    reading.durations += [Measure(float(given["width"]))] if "width" in given else []
    reading.choices += [Choice(int(given["count"]))] if "count" in given else []
    reading.degree, reading.shapes = given.get("degree"), [given["shape"]] if "shape" in given else []
    return reading


def wanted_changes(expected: str, series: pd.Series, edit: Pipeline) -> list[np.ndarray]:
    """The change for each accepted reading. An annotated span does not say whether an event fills it."""
    changes, timeline = [], Timeline(len(series), series.index)
    for reading in expected.split(" | "):
        for covers in (False, True)[: 1 + ("span=" in reading)] if reading.strip() != "refuse" else ():
            try:
                steps = [
                    (step, "")
                    for spec in reading.split(" ; ")
                    for step in build(expected_reading(spec, timeline, covers))
                ]
                result = edit(series, plan=[step for step, _ in arranged(steps)])["series"] if steps else series
            except Refusal:
                continue  # the editor cannot do what was meant, so no answer is right
            changes.append((result - series).to_numpy())
    return changes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="test")
    parser.add_argument("--model", default=hf_instructts.READY_EDITOR)
    parser.add_argument("--show", action="store_true", help="print every miss")
    args = parser.parse_args()
    edit, series = pipeline("time-series-editing", model=args.model), probe_series()
    counts: Counter[str] = Counter()
    for line in (Path(__file__).parent / "wording" / f"{args.split}.txt").read_text(encoding="utf-8").splitlines():
        instruction, _, expected = line.rpartition(" => ")
        if not instruction:
            continue
        try:
            result = edit(series, instruction=instruction)
            change, said = (result["series"] - series).to_numpy(), result["applied"]
        except Refusal as refusal:
            change, said = None, refusal.reason
        if expected.strip() == "refuse":
            outcome = "out of scope, refused" if change is None else "out of scope, answered"
        else:
            wanted = wanted_changes(expected, series, edit)
            counts["baseline"] += any(not w.any() for w in wanted)
            right = change is not None and any(
                np.linalg.norm(change - w) <= TOLERANCE * np.linalg.norm(w) for w in wanted
            )
            outcome = "right" if right else "refused" if change is None else "wrong"
        counts[outcome] += 1
        if args.show and outcome not in ("right", "out of scope, refused"):
            print(f"{outcome.upper()}: {line}\n    {said}")
    in_scope = counts["right"] + counts["refused"] + counts["wrong"]
    outside = counts["out of scope, refused"] + counts["out of scope, answered"]
    print(f"{in_scope} in scope:", ", ".join(f"{counts[k] / in_scope:.1%} {k}" for k in ("right", "refused", "wrong")))
    print(f"Returning the input would be right for {counts['baseline'] / in_scope:.1%}")
    print(f"{outside} out of scope: {counts['out of scope, refused'] / outside:.1%} refused")


if __name__ == "__main__":
    main()

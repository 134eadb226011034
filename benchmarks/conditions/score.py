"""How commands to trained editors are read, for three sets of statements and with no paraphrases.

    python benchmarks/conditions/score.py development --show
    python benchmarks/conditions/score.py test

The commands are model-written and model-labelled, by a writer who saw only a job and its statements. A command is
right if its plan asks for the wanted statements and no others, in the wanted place, and does its ready edit; or if it
names an unknown condition and is refused. Any other plan is wrong.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from transformers import pipeline

from hf_instructts import InstructTSEditor, InstructTSEditorConfig, Refusal
from hf_instructts.edits.ops.conditions import ConditionTask

# Each set's points, their spacing, and the statements of each attribute.
SETS = {
    "heart": (
        300,
        "2s",
        [
            ["The trace shows bradycardia.", "There is no bradycardia."],
            ["Variability is high.", "Variability is low."],
        ],
    ),
    "pump": (
        240,
        "1min",
        [
            ["The pump is cavitating.", "The pump runs without cavitation."],
            ["The load is light.", "The load is medium.", "The load is heavy."],
            ["The valve is leaking.", "The valve is tight."],
        ],
    ),
    "air": (
        168,
        "1h",
        [
            ["This is air quality in Beijing.", "This is air quality in London."],
            [f"The season is {season}." for season in ("spring", "summer", "fall", "winter")],
        ],
    ),
}
MONDAY = pd.Timestamp("2024-01-01")
EDGE = 1  # points by which an end of a place may be off: "minutes 2 to 6" may or may not hold the point at 6:00


class Recorder(InstructTSEditor):
    """An editor that only notes what its conditions are asked to do, so that the ready edits can be checked alone."""

    def _carry_out(self, tasks: list[ConditionTask]) -> list[tuple[np.ndarray, str]]:
        self.tasks += tasks
        return [(task.values, "Noted") for task in tasks]


def editor_of(attributes: list[list[str]]) -> object:
    statements = {text: index for index, texts in enumerate(attributes) for text in texts}
    config = InstructTSEditorConfig(statements=list(statements), statement_attributes=list(statements.values()))
    return pipeline("time-series-editing", model=Recorder(config).eval(), device="cpu")


def is_in_place(task: ConditionTask, span: list[int] | None) -> bool:
    length = task.values.shape[1]
    inside = np.arange(length) if task.mask is None else np.flatnonzero(task.mask)
    start, stop = span or (0, length)
    return max(abs(inside[0] - start), abs(inside[-1] + 1 - stop), abs(len(inside) - stop + start) / 2) <= EDGE


def outcome(edit: object, series: pd.Series, case: dict) -> tuple[str, str]:
    """ "right", "wrong" or "refused", and the plan or the reason."""
    edit.model.tasks = tasks = []
    try:
        result = edit(series, instruction=case["command"])
    except Refusal as refusal:
        return "right" if case["refuse"] else "refused", refusal.reason
    asked = [task for task in tasks if task.step.statements]
    expected = eval(case["also"] or "x", {"__builtins__": {}}, {"x": series})  # a line of pandas, such as "x + 5"
    is_right = (
        not case["refuse"]
        and {text for task in asked for text in task.step.statements} == set(case["want"])
        and all(is_in_place(task, case["span"]) for task in asked)
        and np.allclose(result["series"], expected)
    )
    return "right" if is_right else "wrong", json.dumps(result["plan"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("split", choices=["development", "test"])
    parser.add_argument("--show", action="store_true", help="print each command that is not read right")
    args = parser.parse_args()
    lines = (Path(__file__).parent / f"{args.split}.jsonl").read_text(encoding="utf-8").splitlines()
    cases, rows = list(map(json.loads, lines)), []
    for name, (length, spacing, attributes) in SETS.items():
        values = np.random.default_rng(0).uniform(1, 400, length)
        times = pd.timedelta_range(0, periods=length, freq=spacing)
        series, edit = pd.Series(values, MONDAY + times if name == "air" else times), editor_of(attributes)
        for case in (case for case in cases if case["set"] == name):
            verdict, detail = outcome(edit, series, case)
            rows.append({"set": name, "kind": "unknown" if case["refuse"] else "known", "verdict": verdict})
            if args.show and verdict != "right":
                print(f"{verdict}: {case['command']}\n    {detail[:200]}")
    assert len(rows) == len(cases)
    frame = pd.DataFrame(rows)
    for column in ("set", "kind"):
        print(pd.crosstab(frame[column], frame["verdict"], margins=True), end="\n\n")
    print(frame["verdict"].value_counts(normalize=True).to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    main()

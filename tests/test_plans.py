"""Plans as JSON, and what holds for any combination of operation, place and shape."""

import json
import pickle
import re
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_operations import OPERATIONS, PLACES, X
from transformers import pipeline

from hf_instructts import Refusal
from hf_instructts.edits import *  # noqa: F403
from hf_instructts.edits.operation import Step

# ruff: noqa: F405
STORED = Path(__file__).parent / "plans"
SHORT = X["2023-01":"2023-05"]
STEPS = [step for step, _ in OPERATIONS if isinstance(step, Operation) and not step.where and not step.named_columns()]
STEPS = [step for step in STEPS if not isinstance(step, Exp | Rescale)]
STEPS += [
    Set(3),
    SetMissing(),
    Stuck(),
    Warp(),
    Shuffle(),
    AddNoise(),
    AddNoise(1, "pink"),
    AddSpikes(),
    Volatility(2),
]
STEPS += [Remove(Season()), Scale(Noise(), by=2), Smooth(), Scale(Swings("peaks"), by=0.5), Rescale("total", 99)]
WHERES = [Between(20, 70), At("2023-03"), Calendar(weekdays="friday"), Values(above=105), RandomStretch((5, 30))]
SHAPES = [Ramp(), Fade(), Recover(over=9), Recover(half_life="2 days")]


@st.composite
def series(draw):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    return (SHORT + rng.normal(0, 2, len(SHORT))).mask(rng.random(len(SHORT)) < draw(st.sampled_from([0, 0.05])))


@st.composite
def steps(draw):
    step = draw(st.sampled_from(STEPS)).replace(where=draw(st.none() | st.sampled_from(WHERES)))
    return step.replace(shape=draw(st.none() | st.sampled_from(SHAPES))) if step.blends and not step.spills else step


def differs(before, after):
    return ~((before == after) | (before.isna() & after.isna())).to_numpy()


@settings(max_examples=150)
@given(series(), st.sampled_from(STEPS), st.sampled_from(WHERES[:4]))
def test_values_outside_the_place_are_untouched(edit, values, step, where):
    inside = differs(values.fillna(0), edit(values.fillna(0), plan=Change(1, where=where))["series"])
    if not (isinstance(step, AddTrend) and where == WHERES[2]):  # a trend needs stretches
        assert not differs(values, edit(values, plan=step.replace(where=where))["series"])[~inside].any()


@settings(max_examples=150)
@given(series(), steps(), st.sampled_from([0.5, 1, 2]), st.integers(0, 9))
def test_applied_and_events_agree_with_the_numbers_and_a_replay_gives_the_same_bits(
    edit, values, step, strength, seed
):
    if isinstance(step, AddTrend):
        step = step.replace(where=WHERES[0])
    result = edit(values, plan=step, strength=strength, seed=seed)
    changed, change = differs(values, result["series"]), (result["series"] - values).to_numpy()
    assert result["applied"].endswith(f"Changed {changed.sum()} of {len(values)} values.")
    for event in result["events"]:
        here = slice(event["start"], event["stop"])
        assert changed[here].any() and (event["size"] is None or np.isclose(change[here], event["size"]).any())
    if found := re.search(r"from (2023\S+) to (2023[\d-]+)[.,]", result["applied"]):
        assert (
            "stretches" in result["applied"]
            or " and " in result["applied"]
            or values.index[changed].isin(pd.date_range(*found.groups())).all()
        )
    again = edit(values, plan=json.loads(json.dumps(result["plan"])), strength=strength, seed=seed)
    assert again["series"].equals(result["series"]) and again["applied"] == result["applied"]
    assert edit(values, plan=step, strength=0)["series"].equals(values)


@pytest.mark.parametrize("step", STEPS, ids=lambda step: repr(step)[:40])
def test_a_series_comes_out_the_same_alone_and_in_a_batch(edit, step):
    rows = [SHORT, SHORT * 3 + 1, SHORT.mask(SHORT > 120)]
    for row, together in zip(rows, edit(rows, plan=step), strict=True):
        alone = edit(row, plan=step)
        assert together.pop("series").equals(alone.pop("series")) and together == alone


@pytest.mark.parametrize(
    ("step", "sentence"),
    [
        (Change("-40%", at=1), "Multiplied the values by 0.6 at step 1. Changed 1 of 4 values."),
        (Clip(upper=25), "Capped the values at 25. Changed 2 of 4 values."),
        (
            Rescale("total", 50),
            "Scaled the values so that the total is 50 (times 0.5, plus 0). Changed 4 of 4 values.",
        ),
        (AddSpikes("50%", at=2), "Added 1 spike (+15 at step 2). Changed 1 of 4 values."),
        (SetMissing(where=Values(above=99)), "Set the values to missing at no point. Changed 0 of 4 values."),
    ],
)
def test_applied_gives_the_numbers(edit, step, sentence):
    assert edit([10, 20, 30, 40], plan=step)["applied"] == sentence


def test_the_schema_takes_every_plan_and_not_a_bad_one():
    validator = jsonschema.Draft202012Validator(plan_schema())
    validator.check_schema(validator.schema)
    validator.validate(plan_to_list(STEPS + [Change(1, where=place, shape=SHAPES[2]) for _, place, _ in PLACES]))
    assert not validator.is_valid([{"op": "clip", "uper": 1}]) and not validator.is_valid(
        [{"op": "change", "by": 1, "where": {"kind": "x"}}]
    )


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"op": "clipp"}, r"Step 1 of the plan, field `op`: 'clipp' is not one of .* Perhaps 'clip'"),
        ({"op": "clip", "uper": 1}, r"field `uper`: .* Perhaps 'upper'"),
        ({"op": "change"}, "field `by`: it is missing"),
        ({"op": "change", "by": "__import__('os')"}, "field `by`: expected a number"),
        ({"op": "change", "by": float("nan")}, "field `by`: expected a finite number"),
        (
            {"op": "change", "by": 1, "where": {"kind": "between", "start": "03/04/2024"}},
            r"`where\.start\.moments\.0`: there is no such date",
        ),
        ({"op": "change", "by": 1, "shape": {"kind": "recover"}}, "field `shape`: give exactly one of `over`"),
        ({"op": "round", "shape": {"kind": "ramp"}}, "takes no `shape`"),
        ({"op": "rolling", "window": "-3 days"}, "field `window`"),
        ({"op": "os.system", "command": "ls"}, "field `op`"),
        ({"op": "log", "version": 99}, "has version 99"),
        ("log", "expected a step"),
    ],
)
def test_a_bad_plan_is_refused_with_the_field_at_fault(edit, step, message):
    with pytest.raises(Refusal, match=message) as refusal:
        edit([1, 2], plan=[Absolute(), step])
    assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)


@settings(max_examples=200)
@given(st.sampled_from(STEPS), st.data())
def test_a_field_of_any_value_is_used_or_refused(edit, step, data):
    value = data.draw(
        st.sampled_from([None, True, 0, -1, 1, 1e-9, 1e300, 10**30, "", "x", "1e99 days", "0%", [], [1, 2], {}])
    )
    plan = step.to_dict() | {data.draw(st.sampled_from(sorted(type(step).model_fields))): value}
    try:
        result = edit(SHORT, plan=plan)
    except Refusal as refusal:
        assert "tep 0 of the plan" in refusal.reason
        assert plan != step.to_dict()
    else:
        assert not np.isinf(result["series"]).any()


def test_users_can_define_an_operation(edit, monkeypatch):
    monkeypatch.setattr(Step, "members", dict(Step.members))

    class DeadBand(Operation):
        width: float

        def apply(self, block, place):
            return Outcome(np.where(np.abs(block.values) < self.width, 0, block.values), "Zeroed small values")

    plan = [{"op": "dead_band", "width": 2, "where": {"kind": "between", "start": 1}}]
    assert edit([1, 1, 3], plan=plan)["series"] == [1, 0, 3] and "DeadBand" in plan_schema()["$defs"]
    with pytest.raises(TypeError, match="already is a step called 'clip'"):
        type("Clip", (DeadBand,), {"__module__": __name__})


def test_a_plan_loads_no_text_model_and_an_instruction_gives_its_bits(edit):
    result = edit(X, "Add 3 spikes and some noise.", seed=4)
    bare = pipeline("time-series-editing", model_kwargs={"text_encoder": "/no/such/encoder"})
    assert bare(X, plan=result["plan"], seed=4)["series"].equals(result["series"])


def test_stored_plans_give_their_recorded_answers(edit):
    cases = [case for path in STORED.glob("version-*.json") for case in json.loads(path.read_text())]
    for case in cases:
        np.testing.assert_allclose(
            edit(SHORT[:40], plan=case["plan"])["series"][::8], np.array(case["answer"], float), rtol=1e-6
        )
    assert len(cases) > 50

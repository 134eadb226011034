"""Scripts: their language, their symbols, and the vote among the readings of an instruction."""

import random

import numpy as np
import pandas as pd
import pytest

from hf_instructts.core.errors import Refusal
from hf_instructts.core.timeline import Timeline
from hf_instructts.data.scripted import read_scripted
from hf_instructts.data.scripted.from_plans import script_of
from hf_instructts.data.scripted.varying import Varier
from hf_instructts.edits import (
    At,
    Between,
    Calendar,
    Change,
    Clip,
    Hours,
    LowPass,
    Scale,
    Set,
    Trend,
    Values,
)
from hf_instructts.edits.requests import EditRequest
from hf_instructts.models.component_editor.columns import is_a_guess
from hf_instructts.models.component_editor.scripts.compiling import Compiler
from hf_instructts.models.component_editor.scripts.drafts import Candidate, Draft
from hf_instructts.models.component_editor.scripts.prompts import mentions
from hf_instructts.models.component_editor.scripts.symbols import Column, to_script, to_symbols
from hf_instructts.models.component_editor.scripts.syntax import parse_script
from hf_instructts.models.component_editor.voting import Option, make_ballot

DAYS = Timeline(500, pd.date_range("2024-01-01", periods=500))
NAMES = ("sales", "price", "stock")


def plan_of(script, timeline=DAYS, request="sales, price"):
    return list(Compiler(timeline, NAMES, request).plan(parse_script(script)))


@pytest.mark.parametrize(
    ("script", "plan"),
    [
        ('Divide("80%", on="price")', [Change("1.25x", columns="price")]),
        ('Multiply(400 / 250, on=Except("price"))', [Change("1.6x", columns=["sales", "stock"])]),
        ('Convert("c", "f")', [Change("1.8x"), Change(32)]),
        ('Less(Trend(), by="30%")', [Scale(Trend(), by=0.7)]),
        ('Set(0, at=Between("?-7-4", "24-12-1"))', [Set(0, at=Between("2024-07-04", "2024-12-01"))]),
        ('Set(0, at="?-Q4")', [Set(0, at=Calendar(months=[10, 11, 12]))]),
        ('Set(0, at="2024" & (col("price") > -1))', [Set(0, at=At("2024") & Values(above=-1, column="price"))]),
        ('Set(0, at=Daily("7:0", "21:5"))', [Set(0, at=Hours("07:00", "21:05", end_included=False))]),
        ('Set(0, at=Latest("year"))', [Set(0, at=Between("2025-01-01"))]),
    ],
)
def test_a_script_gives_its_plan(script, plan):
    assert plan_of(script) == plan


@pytest.mark.parametrize(("words", "is_centred"), [("moving", True), ("rolling", False), ("trailing moving", False)])
def test_the_words_say_whether_a_window_trails(words, is_centred):
    assert plan_of("Rolling(7)", request=f"a {words} average of 7")[0].centred == is_centred


def test_a_unit_that_neither_the_request_nor_the_column_gives_is_refused():
    compiler = Compiler(DAYS, ["pressure_bar"], "pressure to psi")
    assert compiler.plan(parse_script('Convert("bar", "kpa")')) == (Change("100x"),)
    with pytest.raises(Refusal, match="name both units"):
        compiler.plan(parse_script('Convert("kpa", "psi")'))


@pytest.mark.parametrize(
    ("words", "is_guess"), [("smooth heart rate", False), ("smooth it", True), ("smooth the rest values", True)]
)
def test_a_column_needs_a_word_that_points_to_it(words, is_guess):
    assert is_a_guess(["rest_hr"], ["rest_hr", "rest_spo2"], words) == is_guess


def test_a_stated_sample_rate_counts_only_where_the_series_has_none():
    assert plan_of('Rate(200); LowPass("40 Hz")', Timeline(500)) == [LowPass(cutoff=5)]
    assert plan_of('Rate(200); LowPass("40 Hz")') == [LowPass(cutoff="40 Hz")]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ('Set(0, at="?-03-12")', "comes 2 times"),
        ('Set(0, at="?-02-30")', "no point falls there"),
        ('Less(Trend(), by="150%")', "more than there is"),
        ('Combine("subtract", "price", on="price")', "and the other one"),
        ("Divide(1 - 1)", "divides by zero"),
        ('Convert("kw", "kwh")', "name both units"),
        ('Change(print("x"))', "is no value"),
        ("import os", "no list of steps"),
        ("Trend()", "names no edit"),
    ],
)
def test_a_bad_script_is_refused(script, message):
    with pytest.raises(Refusal, match=message):
        plan_of(script)


def test_a_plan_is_spelled_with_the_numbers_of_its_request():
    plan = (Change("0.25x"), Scale(Trend(), by=1.3), Set(0, at=Values(above=9) & Calendar(months=3)))
    script = script_of(plan, [4, 30, 9])
    assert script.startswith("Divide(4.0); More(Trend(), by='30%')") and plan_of(script) == list(plan)


def test_what_can_be_copied():
    found = mentions("cut Price -2.5k from 2-4pm on 3 March, 2024-07-09, five and a half times", NAMES)
    assert [mention.symbol for mention in found] == [Column("price"), 2500, 14, 16, 3, 3, 2024, 7, 9, 5.5]


def test_the_scripted_requests_and_their_variations_survive_being_symbols():
    groups = read_scripted()
    varier, rng = Varier(groups[::10], []), random.Random(0)
    for example in [example for example, _ in varier.examples] + [varier.draw(rng) for _ in range(500)]:
        assert tuple(to_symbols(parse_script(to_script(example.symbols)))) == example.symbols, example
        assert {one.name for one in example.symbols if isinstance(one, Column)} <= set(example.names), example


def winner(*candidates, tagged=None, values=(1.0, 5.0, 9.0)):
    tagged = Option(tagged, ("words",), 0.4) if tagged else Refusal("The tagger is not sure.")
    draft = Draft(tuple(Candidate(*candidate) for candidate in candidates), "to hourly")
    ballot = make_ballot("words " * 13, draft, tagged, Timeline(len(values)), [""], 0.8)
    return list(ballot.winner(EditRequest(np.array([values]))).plan)


def test_readings_that_do_the_same_to_this_series_count_together():
    candidates = ("Clip(upper=6)", 0.5), ("Set(6, at=x > 7)", 0.4)
    assert winner(*candidates) == [Clip(upper=6)]
    with pytest.raises(Refusal, match=r"may mean the plan \[Clip\(upper=6\)\] or \[Set\("):
        winner(*candidates, values=(1.0, 6.5, 9.0))


def test_the_tagger_can_confirm_a_script_and_cannot_overrule_one():
    assert winner(("Change(5)", 0.6), tagged=(Change(5),)) == [Change(5)]
    with pytest.raises(Refusal, match=r'Cannot do "to hourly".*resample'):
        winner(('Refuse("resample", "")', 0.9), tagged=(Change(5),))


def test_the_tagger_cannot_edit_all_columns_where_the_writer_finds_one_named():
    draft, tagged = Draft((Candidate('Change(5, on="hr")', 0.7),)), Option((Change(5),), ("",), 0.9)
    ballot = make_ballot("heart rate up 5", draft, tagged, Timeline(3), ["hr", "spo2"], 0.9)
    with pytest.raises(Refusal, match="Not sure which columns"):
        ballot.winner(EditRequest(np.ones((2, 3)), names=["hr", "spo2"]))


def test_a_script_that_drops_a_number_is_refused():
    with pytest.raises(Refusal, match='not clear what "2024" is for'):
        winner(("Change(5)", 0.99, ("2024",)))

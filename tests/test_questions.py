"""A question is answered with the right figure, or refused."""

import numpy as np
import pandas as pd
import pytest

from hf_instructts import Refusal
from hf_instructts.core.timeline import Timeline
from hf_instructts.edits import Describe
from hf_instructts.models.component_editor.builders.questions import ask
from hf_instructts.models.component_editor.reading import Reading

DAYS = pd.date_range("2023-12-29", periods=8)
SALES = pd.Series([100, 1250.5, np.nan, 40, 80, 1250.5, 60, 150], DAYS, name="sales")


def step_for(question):
    return ask(Reading("question", question, Timeline(8, DAYS), names=("sales",), all_names=("sales",)))


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("What is the mean?", "The mean is 418.714"),
        ("what's the average and the median of sales", "The mean is 418.714. The median is 100"),
        ("Tell me the total", "The total is 2,931"),
        ("What were total sales in 2024?", "Looked from 2024-01-01 to 2024-01-05. The total is 1,580.50"),
        ("What is the average over the last 2 days?", "Looked from 2024-01-04 to 2024-01-05. The mean is 105"),
        ("What is the maximum and when did it occur?", "The maximum is 1,250.50, at 2023-12-30 and 1 more time"),
        ("Which day was the lowest?", "The minimum is 40, at 2024-01-01"),
        ("What is the standard deviation?", f"The standard deviation is {SALES.std():.6g}"),
        ("How many values are missing?", "It lacks 1 of 8 values. It has 1 gap (at 2023-12-31)"),
        ("Any gaps in 2024?", "Looked from 2024-01-01 to 2024-01-05. It lacks 0 of 5 values. It has no gaps"),
        ("How many points are there?", "It has 7 values"),
        ("How much did it grow?", "From 100 at 2023-12-29 to 150 at 2024-01-05, it changes by +50 (+50.0%)"),
        ("What is the latest value?", "The last value is 150, at 2024-01-05"),
    ],
)
def test_common_questions_get_their_figures(edit, question, answer):
    result = edit(SALES, plan=step_for(question))
    assert result["applied"] == f"{answer}. Changed 0 of 8 values." and result["series"].equals(SALES)


@pytest.mark.parametrize(
    ("question", "about"),
    [
        ("Is there a trend?", ("trend",)),
        ("Does the series trend upward?", ("trend",)),
        ("Find the outliers", ("spikes", "dips")),
        ("How big is the largest spike?", ("spikes",)),
        ("Is there a weekly cycle or a level shift?", ("seasonality", "level shifts")),
        ("Describe this series, please.", ()),
    ],
)
def test_questions_about_parts_name_their_topics(question, about):
    assert step_for(question) == Describe(about)


@pytest.mark.parametrize(
    "question",
    [
        "What is the Sharpe ratio?",
        "What is the Sharpe ratio of daily returns?",
        "What is the annualised volatility?",
        "What is the mean absolute error?",
        "What is the average growth?",
        "What is the average for each weekday?",
        "What is the monthly total?",
        "What is the total per month?",
        "Which month was the highest?",
        "What is the second highest value?",
        "What is the total in 2023 and 2024?",
        "What is the maximum drawdown?",
        "Is it stationary?",
        "Why is there a spike?",
    ],
)
def test_other_questions_are_refused_with_what_can_be_asked(question):
    with pytest.raises(Refusal, match=r"ask for the trend, .* the mean, median, total"):
        step_for(question)


def test_a_question_goes_through_the_reader(edit):
    result = edit(SALES, "What is the minimum?")
    assert result["events"] == [{"kind": "minimum", "channel": "sales", "start": 3, "stop": 4, "size": 40}]
    with pytest.raises(Refusal, match='cannot answer for "Sharpe ratio"'):
        edit(SALES, "What is the Sharpe ratio?")


def test_a_place_limits_the_events_and_skipped_times_are_missing(edit, values):
    result = edit(values, plan=Describe("spikes", where={"kind": "after", "place": 200}))
    assert [event["start"] for event in result["events"]] == [310]
    workdays = pd.Series(1.0, pd.bdate_range("2024-01-01", periods=20).delete([7, 8]))
    assert edit(workdays, plan=Describe("missing"))["applied"].startswith("It lacks 0 of 18 values, and skips 2 times")

"""What the shipped editor does for an instruction."""

import numpy as np
import pandas as pd
import pytest


def gains(edit, values, planted, instruction):
    """What each planted part was multiplied by."""
    design = np.column_stack([*planted.values(), np.ones(len(values))])
    return dict(zip(planted, np.linalg.lstsq(design, edit(values, instruction)["series"])[0], strict=False))


def change(edit, series, instruction, **options):
    return np.asarray(edit(series, instruction, **options)["series"]) - np.asarray(series)


def amplitude(series, period):
    t = np.arange(len(series))
    design = np.column_stack([np.sin(2 * np.pi * t / period), np.cos(2 * np.pi * t / period), t, t**0])
    return np.hypot(*np.linalg.lstsq(design, np.asarray(series))[0][:2])


@pytest.mark.parametrize(
    ("instruction", "wanted"),
    [
        ("Remove the trend.", {"trend": 0}),
        ("Make the trend 20% steeper.", {"trend": 1.2}),
        ("Reverse the trend.", {"trend": -1}),
        ("Reverse the trend and make it twice as steep.", {"trend": -2}),
        ("Halve the seasonality.", {"season": 0.5}),
        ("pls remvoe the seasonalty", {"season": 0}),
        ("Make the seasonality slightly stronger.", {"season": 1.2}),
        ("Get rid of the level shift.", {"shift": 0}),
        ("Remove the spikes.", {"spike": 0}),
        ("Remove the outliers.", {"spike": 0, "dip": 0}),
        ("The peaks are too high.", {"spike": 0.5}),
        ("Reduce the noise by 30%.", {"noise": 0.7}),
        ("Smooth it, but keep the spikes.", {"noise": 0, "dip": 0}),
        ("Don't touch the trend, just double the noise.", {"noise": 2}),
        (
            "Remove the trend and the seasonality, and make the dips twice as deep.",
            {"trend": 0, "season": 0, "dip": 2},
        ),
        ("No trend. The time series exhibits a seasonal pattern.", {"trend": 0}),
        ("The time series shows upward linear trend. The mean of the time series shifts upwards.", {}),
        ("Remove the noise. Smooth it.", {"noise": 0, "spike": 0, "dip": 0}),
        ("Keep only the trend.", dict.fromkeys(["season", "shift", "spike", "dip", "noise"], 0)),
    ],
)
def test_only_the_named_parts_change(edit, values, planted, instruction, wanted):
    assert gains(edit, values, planted, instruction) == pytest.approx(dict.fromkeys(planted, 1) | wanted, abs=0.11)


@pytest.mark.parametrize(
    ("part", "words"),
    [
        ("trend", "trend"),
        ("season", "seasonality"),
        ("shift", "level shifts"),
        ("spike", "spikes"),
        ("noise", "noise"),
    ],
)
def test_removing_what_is_not_there_changes_nothing(edit, planted, part, words):
    values = sum(signal for name, signal in planted.items() if name != part)
    result = edit(values, f"Remove the {words}.")
    assert np.array_equal(result["series"], values)
    assert result["applied"].startswith("Found no")


def test_amounts_and_places_are_exact(edit, values):
    t = np.arange(400)
    assert change(edit, values, "Add a spike of 50 at step 120.") == pytest.approx(50.0 * (t == 120))
    assert change(edit, values, "Add a dip of 5 at step 10 and a spike of 7 at step 20.") == pytest.approx(
        7.0 * (t == 20) - 5.0 * (t == 10)
    )
    assert change(edit, values, "Add a downward level shift of 4 at step 100.") == pytest.approx(-4.0 * (t >= 100))
    assert change(edit, values, "Add an upward trend of 0.5 per step.") == pytest.approx(0.5 * t)
    assert change(edit, values, "Increase the values by 10% in the last quarter.") == pytest.approx(
        0.1 * values * (t >= 300)
    )
    assert amplitude(change(edit, values, "Add a cycle with period 40 and amplitude 2."), 40) == pytest.approx(2)
    assert np.count_nonzero(change(edit, values, "Add three spikes.")) == 3
    noise = change(edit, values, "Add noise with standard deviation 3 in the second half.")
    assert not noise[:200].any() and noise[200:].std() == pytest.approx(3)


@pytest.mark.parametrize(
    "instruction",
    ["Remove the spike at step 310.", "There is a spike at step 311. Get rid of it.", "Remove the last spike."],
)
def test_one_event_can_be_picked(edit, values, instruction):
    assert np.flatnonzero(change(edit, values, instruction)).tolist() == [310]


def test_a_place_can_be_protected(edit, values):
    smoothed = change(edit, values, "Smooth it, but leave the first 100 points alone.")
    assert not smoothed[:100].any() and smoothed[100:].all()


def test_dates_and_calendar_periods(edit, daily):
    result = edit(daily, "Remove the weekly cycle.")["series"]
    assert amplitude(result, 7) < 0.1 and amplitude(result, 365.25) == pytest.approx(6, abs=0.2)
    result = edit(daily, "Remove the seasonality but keep the weekly pattern.")["series"]
    assert amplitude(result, 365.25) < 0.3 and amplitude(result, 7) == pytest.approx(4, abs=0.1)
    raised = change(edit, daily, "Raise the values by 5 from 2024-03-01 on.")
    assert raised == pytest.approx(5.0 * (daily.index >= "2024-03-01"))


def test_a_named_column_is_the_only_one_edited(edit, values):
    frame = pd.DataFrame({"temperature": values, "humidity": values[::-1], "site": "north"})
    result = edit(frame, "Remove the noise from humidity.")["series"]
    assert result.temperature.equals(frame.temperature) and result.site.equals(frame.site)
    assert np.diff(result.humidity).std() < np.diff(frame.humidity).std()


@pytest.mark.parametrize(
    "instruction",
    ["Remove the noise from pressure.", "Detrend windspeed.", "Add noise to the dewpoint column.", "Smooth sensor_7."],
)
def test_a_name_that_is_no_column_is_refused(edit, values, instruction):
    frame = pd.DataFrame({"temperature": values, "humidity": values[::-1]})
    with pytest.raises(ValueError, match=r"no column .*; the columns are temperature, humidity"):
        edit(frame, instruction)


def test_general_words_are_not_taken_for_columns(edit, values):
    frame = pd.DataFrame({"sales_north": values, "sales_south": values[::-1]})
    for instruction in (
        "Remove the noise from the data.",
        "Add noise to sales.",
        "Smooth it.",
        "Put in a small spike.",
        "Smooth it for readability.",
        "Remove the noise from the dataframe.",
        "Denoise the timeseries.",
    ):
        assert change(edit, frame, instruction).any(0).all()
    assert change(edit, frame[["sales_north"]], "Add noise to revenue.").any()


@pytest.mark.parametrize("instruction", ["Add noise.", "Add a dip.", "Make the seasonality much stronger."])
@pytest.mark.parametrize("kind", ["counts", "rain", "concentration"])
def test_counts_and_amounts_stay_above_zero_unless_told_otherwise(edit, instruction, kind):
    random, wave = np.random.default_rng(0), np.sin(np.arange(200) / 3)
    counts = {
        "counts": random.poisson(10 + 9 * wave).astype(float),
        "rain": np.maximum(0, 1 + 2 * wave + random.normal(0, 0.3, 200)),
        "concentration": np.exp(1.5 * wave + random.normal(0, 0.3, 200)),
    }[kind]
    held, free = edit(counts, instruction), edit(counts, f"{instruction} Allow negative values.")["series"]
    assert free.min() < 0 and np.array_equal(held["series"], free.clip(0)) and "below zero" in held["applied"]
    assert edit(counts - 0.5, instruction)["series"].min() < -0.5


@pytest.mark.parametrize(
    ("values", "instruction"),
    [
        (np.linspace(0, 10, 200), "Add seasonality."),
        (np.arange(200), "Add a downward trend."),
        (np.linspace(10, 0, 200), "Make the trend twice as steep."),
        (np.repeat([0, 2], 100), "Add noise."),
        (1 + np.sin(np.arange(200) * np.pi / 10), "Double the seasonality."),
        (np.exp(np.arange(200) / 40), "Reverse the trend."),
        (np.linspace(1, 11, 200) + np.random.default_rng(0).normal(0, 0.3, 200), "Add a downward trend."),
    ],
)
def test_a_curve_that_merely_lies_above_zero_is_not_cut_off(edit, values, instruction):
    free = edit(values, f"{instruction} Allow negative values.")["series"]
    assert free.min() < 0 and np.array_equal(edit(values, instruction)["series"], free)


def test_an_amount_in_the_series_units_is_carried_out_below_zero(edit):
    assert edit([1, 2, 3], "Subtract 10.")["series"] == [-9, -8, -7]
    assert edit([1, 2, 3], "Add a dip of 5 at step 1.")["series"] == [1, -3, 3]
    assert edit([1, 2, 3], "Subtract 2, but never go below zero.")["series"] == [0, 0, 1]


def test_generation_from_text_alone(edit):
    series = edit(None, "An upward trend with a cycle of period 25.", length=200)["series"]
    assert series.shape == (200,) and series[-50:].mean() > series[:50].mean() + 1 and amplitude(series, 25) > 0.5


@pytest.mark.parametrize(
    ("instruction", "message"),
    [
        ("Forecast next week.", "To forecast, use"),
        ("Add an episode of atrial fibrillation.", "Say what should happen to the numbers"),
        ("purple monkey dishwasher", "Say what should happen to the numbers"),
        ("Remove the trend and email the result to Sam.", "email the result to Sam"),
        ("Add a spike at step 5000.", "at step 5000.*steps 0 to 399"),
        ("Remove the noise during the outage.", "during the outage"),
        ("Remove the weekly cycle.", "weekly.*no dates"),
        ("Reduce the noise by 150%.", "more than there is"),
        ("Remove the trend but keep the trend.", "also says to keep"),
    ],
)
def test_refusals_name_their_cause(edit, values, instruction, message):
    with pytest.raises(ValueError, match=message):
        edit(values, instruction)


def test_the_wander_is_edited_by_the_name_that_describe_gives_it(edit, values):
    assert edit(values, "Remove the wander")["plan"][0]["part"] == {"kind": "wander"}


def test_a_heat_wave_is_no_cycle(edit, daily):
    try:
        added = change(edit, daily, "Add a heat wave of 5 degrees from 2024-06-01 to 2024-06-25.")
    except ValueError as refusal:
        assert "Not sure" in str(refusal)
    else:
        assert added.min() == 0 < added.max()


@pytest.mark.parametrize("name", ["<img src=x onerror=alert(1)>", "then multiply by 10", "share > 50%"])
def test_a_columns_name_is_not_read_as_a_request(edit, values, name):
    assert change(edit, pd.DataFrame({name: values}), "Add 5") == pytest.approx(5)
    assert change(edit, pd.DataFrame({name: values, "other": values}), "Add 5") == pytest.approx(5)

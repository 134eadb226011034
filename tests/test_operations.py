"""Each operation, place and shape against the line of pandas or SciPy that does the same."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from hf_instructts import Refusal
from hf_instructts.edits import *  # noqa: F403

# ruff: noqa: F405
DAYS = pd.date_range("2022-01-01", "2024-12-31")
_rng = np.random.default_rng(0)
X = pd.Series(100 + 20 * np.sin(np.arange(len(DAYS)) / 9) + _rng.normal(0, 3, len(DAYS)), DAYS)
GAPPY = X.mask(np.isin(np.arange(len(X)), [0, 5, 50, 51, 52, 53, 200, 201, len(X) - 1]))
WORKDAYS = X[X.index.day_of_week < 5]
MONTHS = X.resample("MS").sum()
HOURS = pd.Series(X.to_numpy()[:240], pd.date_range("2024-03-01", periods=240, freq="h"))


def butter(x, edges, band):
    return signal.sosfiltfilt(signal.butter(4, edges, band, fs=1, output="sos"), x)


def hampel(x):
    median = x.rolling(7, 1, center=True).median()
    return x.mask((x - median).abs() > 1.4826 * (x - median).abs().rolling(7, 1, center=True).median(), median)


def short_gaps(x, longest):
    return x.isna() & (x.isna().groupby(x.notna().cumsum()).transform("sum") <= longest)


OPERATIONS = [
    (Change(10), lambda x: x + 10),
    (Change("-40%"), lambda x: x * 0.6),
    (Change("20 dB"), lambda x: x * 10),
    (Change("2 sigma"), lambda x: x + 2 * x.std(ddof=0)),
    (Set(0, at="2023-03"), lambda x: x.mask(x.index.to_period("M") == "2023-03", 0)),
    (Set("median", where=Values(above=120)), lambda x: x.mask(x > 120, x[~(x > 120)].median())),
    (SetMissing(where=Values(below=85)), lambda x: x.mask(x < 85)),
    (Clip(upper=110), lambda x: x.clip(upper=110)),
    (Clip("p1", "p99"), lambda x: x.clip(*x.quantile([0.01, 0.99]))),
    (Clip(lower="-1 sigma"), lambda x: x.clip(x.mean() - x.std())),
    (Round(1), lambda x: x.round(1)),
    (Round(step=5, direction="up"), lambda x: np.ceil(x / 5) * 5),
    (Quantise(2), lambda x: np.where(x > (x.min() + x.max()) / 2, x.max(), x.min()) + 0 * x),
    (FillGaps("linear"), lambda x: x.interpolate(limit_direction="both")),
    (FillGaps("forward", limit=2), lambda x: x.ffill(limit=2)),
    (FillGaps("backward", limit=3), lambda x: x.bfill(limit=3)),
    (FillGaps(value=-1, longest="2 days"), lambda x: x.mask(short_gaps(x, 2), -1)),
    (
        Repair("linear", where=Between(10, 20)),
        lambda x: x.mask(
            (x.index >= x.index[10]) & (x.index <= x.index[20]), np.interp(np.arange(len(x)), [9, 21], x.iloc[[9, 21]])
        ),
    ),
    (Rescale("total", 6000), lambda x: x * 6000 / x.sum()),
    (Rescale("first", 100), lambda x: x * 100 / x.dropna().iloc[0]),
    (Rescale("max", 1, per="year"), lambda x: x / x.groupby(x.index.year).transform("max")),
    (Rescale("mean", 100, reference="2023"), lambda x: x * 100 / x["2023"].mean()),
    (Rescale("mean", 7, by="shifting"), lambda x: x - x.mean() + 7),
    (Standardise(), lambda x: (x - x.mean()) / x.std()),
    (MinMax(-1, 1), lambda x: 2 * (x - x.min()) / (x.max() - x.min()) - 1),
    (Log(), np.log),
    (Log(10, 1), lambda x: np.log10(x + 1)),
    (Exp(), np.exp),
    (Power(0.5), np.sqrt),
    ([Change(-100), Absolute()], lambda x: (x - 100).abs()),
    (Invert(), lambda x: -x),
    (Invert("mean"), lambda x: 2 * x.mean() - x),
    (Difference("1W"), lambda x: x.diff(7)),
    (PercentChange(), lambda x: x / x.shift() - 1),
    (PercentChange(unit="log"), lambda x: np.log(x).diff()),
    (Cumulative(), lambda x: x.cumsum()),
    (Cumulative(per="year"), lambda x: x.groupby(x.index.year).cumsum()),
    *(
        (Rolling(width, name, centred), lambda x, a=(width, 1, centred), name=name: x.rolling(*a).agg(name) + 0 * x)
        for name in ("mean", "median", "min", "max", "sum", "std")
        for width, centred in ((7, False), (6, True))
    ),
    (ExponentialSmoothing(0.3), lambda x: x.ewm(alpha=0.3, adjust=False).mean() + 0 * x),
    (ExponentialSmoothing(span="2 weeks"), lambda x: x.ewm(span=14, adjust=False).mean() + 0 * x),
    (ExponentialSmoothing(half_life=5), lambda x: x.ewm(halflife=5, adjust=False).mean() + 0 * x),
    (Hampel(7, 1), hampel),
    *(
        (step, lambda x, line=line: line(x.interpolate(limit_direction="both")) + 0 * x)
        for step, line in [
            (SavitzkyGolay(11, 3), lambda x: signal.savgol_filter(x, 11, 3)),
            (LowPass("10 days"), lambda x: butter(x, 0.1, "lowpass")),
            (HighPass(20), lambda x: butter(x, 0.05, "highpass")),
            (BandPass(20, 5), lambda x: butter(x, [0.05, 0.2], "bandpass")),
            (BandStop(5, 20), lambda x: butter(x, [0.05, 0.2], "bandstop")),
            (Notch("1W"), lambda x: signal.filtfilt(*signal.iirnotch(1 / 7, 30, fs=1), x)),
        ]
    ),
    (Cumulative("max"), lambda x: x.cummax()),
    (Cumulative("mean"), lambda x: x.expanding().mean() + 0 * x),
    (Drawdown(), lambda x: x / x.cummax() - 1),
    (Flag(Values(above=110)), lambda x: (x > 110) * 1.0),
    (
        Profile("day of week", "median", subtract=True),
        lambda x: x - x.groupby(x.index.day_of_week).transform("median"),
    ),
    (Profile("month", where=Missing()), lambda x: x.fillna(x.groupby(x.index.month).transform("mean"))),
    (Delay("3 days"), lambda x: x.shift(3)),
    (Advance(2), lambda x: x.shift(-2)),
    (Delay(2, "zero"), lambda x: x.shift(2, fill_value=0)),
    (Advance(5, "wrap"), lambda x: np.roll(x, -5)),
    (Reverse(), lambda x: x.to_numpy()[::-1]),
    (Copy("2022", where="2023"), lambda x: np.r_[x["2022"], x["2022"], x["2024"]]),
    (Copy(earlier="1W", where=Between(60, 62)), lambda x: np.r_[x[:60], x[53:56], x[63:]]),
    (Stuck(where=Between(100, 150)), lambda x: np.r_[x[:100], [x.iloc[100]] * 51, x[151:]]),
    (Grow("5%"), lambda x: x * 1.05 ** (np.arange(len(x)) / 365.25)),
    (Grow("-1%", "1 day", where=Between(1000)), lambda x: x * 0.99 ** (np.arange(len(x)) - 1000).clip(0)),
    (AddTrend(0.5, per="1 day"), lambda x: x + 0.5 * np.arange(len(x))),
    (AddCycle("1W", 3), lambda x: x + 3 * np.sin(2 * np.pi * np.arange(len(x)) / 7)),
    (AddSpikes(50, at=[10, 20]), lambda x: x + 50 * np.isin(np.arange(len(x)), [10, 20])),
    (AddShifts(4, "down", at=100), lambda x: x - 4 * (np.arange(len(x)) >= 100)),
]


@pytest.mark.parametrize("series", [X, GAPPY], ids=["whole", "gappy"])
@pytest.mark.parametrize(("plan", "line"), OPERATIONS, ids=lambda value: "" if callable(value) else repr(value)[:50])
def test_an_operation_does_what_its_line_does(edit, series, plan, line):
    np.testing.assert_allclose(edit(series, plan=plan)["series"], line(series), rtol=1e-7, atol=1e-7)


def changed(edit, series, where, **fields):
    return series.index[edit(series, plan=Change(1, where=where, **fields))["series"] != series]


PLACES = [
    (X, Between("2024-03", None), lambda t: t >= "2024-03-01"),
    (X, After("2024-03") | Before("2022-01-03"), lambda t: (t >= "2024-04-01") | (t < "2022-01-03")),
    (X, Portion("last", "1 day", per="month"), lambda t: t.is_month_end),
    (X[:-9], Portion("last", "1 day", per="month"), lambda t: t.is_month_end),
    (X[9:], Portion("first", "3 days", per="month"), lambda t: t.day <= 3),
    (
        WORKDAYS[:-9],
        Portion("last", "1 day", per="month"),
        lambda t: t.isin(pd.date_range("2022", "2025", freq="BME")),
    ),
    (X, Portion("last", "2 weeks", of=Calendar(months=12), per="month"), lambda t: (t.month == 12) & (t.day >= 18)),
    (X, Portion("last", "2 months"), lambda t: t >= "2024-11-01"),
    (X, Calendar(weekdays="monday", nth=1), lambda t: (t.day_of_week == 0) & (t.day <= 7)),
    (
        X,
        Calendar(weekdays=["saturday", "sunday"]) & ~Calendar(months=7),
        lambda t: (t.day_of_week > 4) & (t.month != 7),
    ),
    (X, Every(30), lambda t: np.arange(len(t)) % 30 == 0),
    (X, Holiday("Black Friday"), lambda t: t.isin(pd.to_datetime(["2022-11-25", "2023-11-24", "2024-11-29"]))),
    (X["2024":], Holiday("German Unity Day", "DE"), lambda t: t == "2024-10-03"),
    (
        X["2024":],
        Around(Holiday("Easter"), before="2 days", inclusive=False),
        lambda t: (t >= "2024-03-29") & (t <= "2024-03-30"),
    ),
    (
        X,
        Between(Calendar(months=12, days=25), Calendar(months=1, days=1)),
        lambda t: (t.month == 12) & (t.day >= 25) | (t.day_of_year == 1),
    ),
    (WORKDAYS, Lasting("2023-03-01", "4 weeks"), lambda t: (t >= "2023-03-01") & (t < "2023-03-29")),
    (WORKDAYS, Between("2023-03-04", "2023-03-12"), lambda t: (t >= "2023-03-06") & (t <= "2023-03-10")),
    (MONTHS, At("2023-04-15"), lambda t: t == "2023-04-01"),
    (X.resample("ME").sum(), At("2023-04-15"), lambda t: t == "2023-04-30"),
    (X.resample("W").sum(), At("2023-04-12"), lambda t: t == "2023-04-16"),
    (MONTHS, Holiday("Christmas"), lambda t: t.month == 12),
    (MONTHS.to_period(), Lasting("2023-02", "1 quarter"), lambda t: (t.year == 2023) & t.month.isin([2, 3, 4])),
    (HOURS, Hours("22:00", "06:00", end_included=False), lambda t: (t.hour >= 22) | (t.hour < 6)),
    (pd.Series(X.to_numpy()[:100], np.arange(1871, 1971)), After("1900"), lambda t: t > 1900),
    (X, Values(above="1 sigma") | Values(below="-1 sigma"), lambda t: (X - X.mean()).abs() > X.std()),
    (X, Extreme("lowest", 3), lambda t: t.isin(X.nsmallest(3).index)),
]


@pytest.mark.parametrize(("series", "place", "line"), PLACES, ids=[repr(place)[:60] for _, place, _ in PLACES])
def test_a_place_holds_the_points_that_its_line_does(edit, series, place, line):
    assert changed(edit, series, place).equals(series.index[np.asarray(line(series.index))])


@pytest.mark.parametrize(
    ("series", "step", "message"),
    [
        (WORKDAYS, Change(1, at="2023-03-04"), "falls in the gap between 2023-03-03 and 2023-03-06"),
        (X, Change(1, at="2031"), "no point falls there"),
        (X.to_numpy(), Rolling("1W"), "no dates"),
        (MONTHS, Change(1, where=Calendar(weekdays="monday")), "no single days"),
        (X, Change(1, where=Holiday("Caturday")), "no holiday 'Caturday'"),
        (X - 100, Log(), "needs values above 0, and the value at 2022-01-29"),
        (X * 10, Exp(), "too large"),
        (X, LowPass("1 day"), "more than two points"),
        (X, AddSpikes(count=100, spacing="30 days"), "no room for 100 that far apart"),
        (X, [Clip(upper=50), KeepWithin(upper=50), KeepTotal()], "cannot make up the difference"),
    ],
)
def test_what_cannot_be_done_is_refused(edit, series, step, message):
    with pytest.raises(Refusal, match=message):
        edit(series, plan=step)


def test_windows_and_lags_are_time_and_not_rows(edit):
    np.testing.assert_allclose(edit(WORKDAYS, plan=Rolling("4 weeks"))["series"], WORKDAYS.rolling(20, 1).mean())
    uneven = X.drop(X.index[30:35])
    np.testing.assert_allclose(edit(uneven, plan=Rolling("7 days"))["series"], uneven.rolling("7D").mean())
    np.testing.assert_array_equal(
        edit(uneven, plan=Delay("2 days"))["series"], uneven.shift(freq="2D").reindex(uneven.index)
    )


@pytest.mark.parametrize(
    "step",
    [Rolling(9, name) for name in ("mean", "median", "max")] + [ExponentialSmoothing(0.2), LowPass(9, trailing=True)],
    ids=repr,
)
def test_a_trailing_filter_never_sees_the_future(edit, step):
    other = GAPPY.copy()
    other.iloc[52:] = -1e6
    first, second = (edit(series, plan=step)["series"][:52] for series in (GAPPY, other))
    np.testing.assert_array_equal(first, second)


def test_a_huge_value_leaves_no_trace_in_later_averages(edit):
    assert edit([1e17, 1, 1, 1, 1], plan=Rolling(2))["series"][2:] == [1, 1, 1]


@pytest.mark.parametrize(
    ("where", "shape", "weights"),
    [
        (Between(2, 6), Ramp(), [0, 0, 0, 0.25, 0.5, 0.75, 1, 0, 0]),
        (At(2), Ramp(over=3, hold=True), [0, 0, 0, 0.5, 1, 1, 1, 1, 1]),
        (Between(2, 6), Fade(), [0, 0, 1, 0.75, 0.5, 0.25, 0, 0, 0]),
        (Between(1, 2), Recover(over=4), [0, 1, 1, 0.75, 0.5, 0.25, 0, 0, 0]),
        (At(6), Recover(over=4), [0, 0, 0, 0, 0, 0, 1, 0.75, 0.5]),
        (At(4), Recover(until=6), [0, 0, 0, 0, 1, 0.5, 0, 0, 0]),
        (At(5), Recover(half_life=1), [0, 0, 0, 0, 0, 1, 0.5, 0.25, 0.125]),
        (Between(2, 6), V(), [0, 0, 0, 0.5, 1, 0.5, 0, 0, 0]),
    ],
)
def test_a_shape_weights_the_change(edit, where, shape, weights):
    assert edit([100.0] * 9, plan=Change("-40%", where=where, shape=shape))["series"] == pytest.approx(
        100 - 40 * np.array(weights)
    )


def test_one_plan_suits_series_of_any_frequency(edit):
    plan = edit(MONTHS, plan=Change("-40%", at="2022-03", shape=Recover(over="12 months")))["plan"]
    for series in (MONTHS, X, X.resample("W").sum()):
        ratio = edit(series, plan=plan)["series"] / series
        assert ratio["2022-03"].to_numpy() == pytest.approx(0.6) and ratio["2022-09"].iloc[-1] == pytest.approx(
            0.8, abs=0.01
        )
        assert (ratio[:"2022-02"] == 1).all() and (ratio["2023-04":] == 1).all()


def test_the_other_values_make_up_a_total_within_the_bounds(edit):
    result = edit(X, plan=[Change("20%", where=Calendar(months=7)), KeepTotal("year")])["series"]
    np.testing.assert_allclose(result.groupby(X.index.year).sum(), X.groupby(X.index.year).sum(), rtol=1e-11)
    np.testing.assert_allclose((result / X)[X.index.month == 7], 1.2)
    shaved = edit(X, plan=[KeepWithin(upper=105), KeepTotal()])["series"]
    assert shaved.max() == 105 and shaved.sum() == pytest.approx(X.sum(), rel=1e-11)


def test_protected_columns_and_places_stay(edit):
    frame = pd.DataFrame({"sales": X, "price": 2 * X})
    result = edit(frame, plan=[Change(10), Keep(columns="price"), Keep(where="2023")])["series"]
    assert result.price.equals(frame.price) and result.sales.equals(X.where(X.index.year == 2023, X + 10))


def test_a_condition_sees_another_column_as_it_was_before_the_step(edit):
    frame = pd.DataFrame({"stock": [0.0, 5, 0], "sales": [3.0, 4, 5]})
    result = edit(frame, plan=Set(9, where=Values(equal=0, column="stock")))["series"]
    assert result.to_numpy().tolist() == [[9, 9], [5, 4], [9, 9]]


def test_columns_can_be_combined(edit):
    frame = pd.DataFrame({"solar": [1.0, 2], "load": [10.0, 20]})
    assert edit(frame, plan=Combine("subtract", "solar", 2))["series"].to_numpy().tolist() == [[-1, 8], [-2, 16]]


def test_describing_changes_nothing_and_lists_what_it_finds(edit, values):
    result = edit(values, plan=Describe("spikes"))
    assert np.array_equal(result["series"], values) and result["applied"].startswith("It has 2 spikes")
    assert [(event["start"], round(event["size"] / 3)) for event in result["events"]] == [(60, 3), (310, 3)]


def test_moving_volume_keeps_the_total(edit):
    change = edit(MONTHS, plan=Move("2024-01", "20%", where="2023-12"))["series"] - MONTHS
    assert change[change != 0].tolist() == pytest.approx([0.2 * MONTHS["2024-01-01"], -0.2 * MONTHS["2024-01-01"]])


def test_volatility_goes_through_the_returns(edit):
    price = pd.Series(100 * np.exp(np.random.default_rng(1).normal(0, 0.01, len(WORKDAYS)).cumsum()), WORKDAYS.index)
    result = edit(price, plan=Volatility(2, where="2023"))["series"]
    assert np.log(result).diff()["2023"].std() == pytest.approx(2 * np.log(price).diff()["2023"].std())
    assert result["2024"].equals(price["2024"])
    whole = edit(price, plan=Volatility(2, drift=True))["series"]
    np.testing.assert_allclose(whole.pct_change(), 2 * price.pct_change(), atol=1e-12)


def test_the_default_fill_follows_the_cycle_across_a_long_gap(edit):
    t = np.arange(24 * 14)
    truth = pd.Series(10 + 4 * np.sin(2 * np.pi * t / 24), pd.date_range("2024-07-01", periods=len(t), freq="h"))
    result = edit(truth.mask((t >= 100) & (t < 130)), plan=FillGaps())
    assert (result["series"] - truth).abs().max() < 0.3
    assert result["events"] == [{"kind": "filled gap", "channel": 0, "start": 100, "stop": 130, "size": None}]


def test_a_cycle_can_be_moved_and_given_another_period(edit):
    t = np.arange(600)
    wave = 10 + np.sin(2 * np.pi * t / 50)
    for step, phase in (
        (RetimeCycle(delay=5), t - 5),
        (RetimeCycle(degrees=-90), t + 12.5),
        (RetimeCycle(period=25), 2 * t),
    ):
        np.testing.assert_allclose(edit(wave, plan=step)["series"], 10 + np.sin(2 * np.pi * phase / 50), atol=0.02)


def test_a_warp_keeps_the_order_and_the_ends_and_a_shuffle_keeps_the_pieces(edit):
    ramp = np.arange(100.0)
    warped, shuffled = (edit(ramp, plan=step)["series"] for step in (Warp(), Shuffle(10)))
    assert (
        (np.diff(warped) > 0).all() and warped[[0, -1]] == pytest.approx([0, 99]) and np.abs(warped - ramp).max() > 1
    )
    assert sorted(shuffled.reshape(10, 10).tolist()) == ramp.reshape(10, 10).tolist() and (shuffled != ramp).any()


def test_kinds_of_noise(edit):
    def noise(**fields):
        return edit(np.zeros(20_000), plan=AddNoise(2, **fields))["series"]

    assert np.abs(noise(kind="uniform")).max() == pytest.approx(2 * 3**0.5, rel=1e-3)
    assert stats.kurtosis(noise(kind="heavy-tailed")) > 3 > abs(stats.kurtosis(noise())) * 10
    assert [part.std() for part in np.split(noise(shape=Ramp()), 2)] == pytest.approx(
        [2 / 12**0.5, 2 * (7 / 12) ** 0.5], rel=0.03
    )


def test_what_is_left_to_chance_has_no_pattern(edit):
    results = edit(np.zeros(300), plan=AddSpikes(direction="both", count=3), num_return_sequences=300)
    starts, sizes = (
        np.array([[event[key] for event in result["events"]] for result in results]) for key in ("start", "size")
    )
    assert stats.chisquare(np.bincount(starts.ravel() // 15)).pvalue > 0.001
    assert len(np.unique(np.abs(sizes))) == sizes.size and 0.4 < (sizes[:, 0] * sizes[:, 1] > 0).mean() < 0.6
    sparse = np.eye(200)[101:104]
    assert (
        len(
            {
                tuple(event["start"] for event in result["events"])
                for result in edit(list(sparse), plan=AddSpikes(count=3))
            }
        )
        == 3
    )


def test_events_take_ranges_rates_and_a_spacing(edit):
    results = edit(X, plan=AddSpikes((10, 20), count=(3, 6), width=(1, 4), spacing="60 days"), num_return_sequences=40)
    assert {len(result["events"]) for result in results} == {3, 4, 5, 6}
    for result in results:
        truth = np.zeros(len(X))
        for event in result["events"]:
            assert 10 <= event["size"] <= 20 and 1 <= event["stop"] - event["start"] <= 4
            truth[event["start"] : event["stop"]] = event["size"]
        np.testing.assert_allclose(result["series"] - X, truth, atol=1e-12)
        assert all(b["start"] - a["stop"] >= 60 for a, b in zip(result["events"], result["events"][1:], strict=False))
    assert [
        len(edit(X, plan=step)["events"]) for step in (AddSpikes(count="1%"), AddSpikes(count=2, per="1 year"))
    ] == [11, 6]
    assert edit(X, plan=SetMissing(where=RandomPoints("10%")))["series"].isna().sum() == 110

"""The rules for places, the most binding first. "D" is a date, "LEN" a length, "PART" a stretch and "P" a place."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from ....core.errors import Refusal
from ....core.timeline import DAY, SECONDS
from ....edits import (
    Around,
    At,
    Calendar,
    Every,
    Hours,
    Lasting,
    Near,
    Portion,
)
from ....edits.places.calendar import WEEKDAYS
from .conditions import condition_rules
from .dates import DATE_RULES, NOT_A_DATE, YEARS, Date, clock_text, cycle, day_of
from .joining import (
    OFFICE_HOURS,
    Stretch,
    after,
    any_of,
    as_phrase,
    before,
    beside,
    between,
    edge_of_each,
    every,
    holiday,
    offset,
    on_weekdays,
    position,
    rank_of,
    since,
    stretch,
    stretch_of,
    week_of,
    workday_of_each,
)
from .lengths import Measure
from .parser import Rule
from .phrases import Phrase, both, either
from .place_words import SERIES_WORDS


@lru_cache(32)
def place_rules(
    first_year: int, last: Date, step: float, years: float, skips_weekends: bool, names: tuple[str, ...]
) -> list[Rule]:
    """The rules for a series with these years, last date and step in seconds; all 0 if it has no dates, but
    for the step of elapsed times."""

    def year(number: float) -> Date | None:
        return (
            Date(int(number))
            if step and number in YEARS and first_year - 30 <= number <= (last.year or 0) + 30
            else None
        )

    def counted(unit: str, first: float, end: float | None = None) -> Phrase | None:
        """ "Day 120" is step 120, unless the dates say that a day is no step. Days and weeks count from 1."""
        if unit == "year" and (date := year(first)):
            return between(date, year(end)) if end and year(end) else as_phrase(date)
        if unit == "week" and step and years > 0.9 and first in range(1, 54) and (end or first) in range(1, 54):
            return Phrase(Calendar(weeks=cycle(int(first), int(end or first), 53)), "date", covers=end is not None)
        if (
            unit == "hour"
            and step
            and step <= 3600
            and years > 2 / 365
            and end is not None
            and first < 24
            and end <= 24
        ):
            return Phrase(
                Hours(start=clock_text(first * 3600), end=clock_text(min(end * 3600 + 3599, DAY))), "time", covers=True
            )
        is_elapsed = step and not first_year and SECONDS.get(unit, DAY) < DAY  # then the times' own values are meant
        if unit == "step" or not step or (abs(SECONDS[unit] / step - 1) < 0.01 and not is_elapsed):
            ends = [position(number) for number in (first, end) if number is not None]
        elif SECONDS[unit] < DAY:
            ends = [offset(Measure(number, unit)) for number in (first, end) if number is not None]
        else:
            ends = [
                Phrase(Stretch("first", Measure(1, unit), int(n) - 1).place(), "date") if n >= 1 else None
                for n in (first, end)
                if n is not None
            ]
        return None if None in ends else between(*ends) if ends[1:] else ends[0]

    def latest(date: Date) -> Date | None:
        if date.year or not date.month or not last.year:
            return None
        return replace(date, year=last.year - (date.month > (last.month or 12)))

    def whole(part: Stretch, is_of_series: Any = None) -> Phrase:
        if part.length.unit == "quarter" and part.length.count == 1:
            if not is_of_series and step >= DAY and years > 1.25:
                raise Refusal(
                    'it could mean three months or a fourth of the series; say "Q4 '
                    '2024", "the last 3 months" or "the last 25%"'
                )
            part = replace(part, length=Measure(25, "%"))
        if part.length.unit in SECONDS and not step and part.length.unit == "day":
            raise Refusal("the series has no dates; give it a DatetimeIndex, or count in steps")
        return Phrase(part.place(), "date")

    def spot(name: str, outer: Any = None) -> Phrase:
        place = Near(spot="middle" if name == "mid" else name, of=outer and as_phrase(outer).place)
        return Phrase(place, name if outer is None else "date", is_moment=True)

    def edge(name: str, date: Any) -> Any:
        """ "The end of March" as one day, where it ends or starts a range."""
        if name == "mid":
            return spot(name, date)
        side = "first" if name == "start" else "last"
        return Phrase(Portion(side=side, length=1, of=as_phrase(date).place), "date", is_moment=True)

    def days_beside(day: float, date: Date, is_first: bool) -> Date | None:
        if date.day and day_of(day):
            return Date(day=day_of(day)).completed(date, is_first)
        if date.time is not None and not date.day and day in range(25):
            return Date(time=day * 3600 + 43_200 * (not is_first and day * 3600 < date.time < day * 3600 + 43_200))
        return year(day)

    def listed(first: Any, second: Any) -> Any:
        firsts, seconds = (value if isinstance(value, list) else [value] for value in (first, second))
        if isinstance(first, float | int) and not isinstance(second, float | int):
            firsts = [days_beside(first, seconds[0], True)]
        elif isinstance(second, float | int):
            seconds = [days_beside(second, firsts[-1], False)]
        if None in firsts + seconds or {date.time is None for date in firsts + seconds} == {True, False}:
            return None
        dates = firsts + seconds
        with_year = next((date.year for date in reversed(dates) if date.year and date.month), None)
        dates = [
            replace(date, month=date.month or next((d.month for d in dates if d.month), None)) if date.day else date
            for date in dates
        ]
        return [replace(date, year=date.year or with_year) if date.month else date for date in dates]

    return [
        Rule(f"of|LEAD|to? this? {SERIES_WORDS} $", "WHOLE"),
        Rule(f"of|LEAD this? {SERIES_WORDS}", "WHOLE"),
        Rule("time UNIT", "UNIT", lambda unit: unit),
        Rule("data UNIT", "UNIT", lambda unit: unit),
        Rule("as of", "since", lambda: "since"),
        Rule("apart since", "but"),
        Rule("other than", "but"),
        Rule("but but", "but"),
        Rule("prior to", "before", lambda: "before"),
        Rule("leading up to", "before", lambda: "before"),
        Rule("after to", "after", lambda: "after"),
        Rule("before to", "before", lambda: "before"),
        Rule("^ after that|it $"),
        Rule("^ afterwards|afterward $"),
        Rule("of|LEAD stretch $"),
        Rule("up to and?", "to"),
        Rule("^ every? HOURS ,? since", "since", lambda _: "since"),  # the clock times that follow say which hours
        Rule("and? finishing|stopping LEAD", "to", lambda _: "to"),
        Rule("LEAD? both UNIT|regions|columns|channels? $"),
        Rule("to and", "to"),
        Rule("daily|nightly $"),
        Rule("^ daily"),
        Rule("good DAYS", "P", lambda _: holiday("Good Friday")),
        Rule(
            "workdays UNIT",
            "P",
            lambda unit: both(on_weekdays(WEEKDAYS[:5]), OFFICE_HOURS) if unit == "hour" else None,
        ),
        Rule("SPOT to $", "SPOT", lambda name: name),
        Rule("^ by SPOT WHOLE? $", "P", lambda name, _: Phrase(None, "all") if name == "end" else None),
        Rule("^ LEAD of", "LEAD", lambda covers: True),
        Rule("^ every LEAD", "LEAD", lambda covers: covers),
        Rule("close to", "around"),
        Rule("and after|SPOT|beyond|onward $", "onward", lambda: True),
        Rule("since since|with|LEAD", "since", lambda: "since"),
        Rule("new UNIT eve", "P", lambda _: holiday("New Year's Eve")),
        Rule("new UNIT UNIT?", "P", lambda *_: holiday("New Year's Day")),
        Rule("HOLIDAY eve", "P", lambda name: holiday(f"{name.title()} Eve")),
        Rule(
            "HOLIDAY DAYS",
            "P",
            lambda name, days: holiday(f"{name.title()} {days[0].title()}") if len(days) == 1 else None,
        ),
        Rule("HOLIDAY UNIT", "P", lambda name, unit: holiday(name.title()) if unit == "day" else None),
        Rule("HOLIDAY", "P", lambda name: holiday(name.title())),
        Rule("us? public|bank|federal|national? holidays", "P", lambda: holiday(None)),
        Rule(
            "h N !UNIT",
            "D",
            lambda n: Date(month=6 * int(n) - 5, last_month=6 * int(n)) if n in (1, 2) and years > 0.9 else None,
        ),
        Rule("h N !UNIT", "PART", lambda n: Stretch("first", Measure(50, "%"), int(n) - 1) if n in (1, 2) else None),
        *DATE_RULES,
        *condition_rules(names, step),
        Rule("between"),
        Rule(
            "SIDE|ORD|second workdays UNIT of|LEAD every? UNIT",
            "P",
            lambda side, _, unit: (part := stretch(side, Measure(1, "step"))) and workday_of_each(part, unit, step),
        ),
        Rule(
            "N workdays UNIT",
            "LEN",
            lambda count, unit: Measure(count, "step") if unit == "day" and step == DAY and skips_weekends else None,
        ),
        Rule(
            "SIDE|ORD workdays UNIT",
            "PART",
            lambda side, unit: stretch(side, Measure(1, "step")) if unit == "day" and skips_weekends else None,
        ),
        Rule("workdays UNIT", "DAYS", lambda unit: WEEKDAYS[:5] if unit == "day" else None),
        Rule("SIDE N value", "PART", lambda side, count: stretch(side, Measure(count, "step"))),
        Rule("^ out of", "LEAD", lambda: False),
        Rule("every UNIT of D", "D", lambda unit, date: date),
        Rule("DAYS + DAYS", "DAYS", lambda first, second: first + second),
        Rule("^ since LEAD|onward? $", "P", lambda *_: Phrase(None, "same onward")),
        Rule("^ since|after that UNIT? LEAD|onward? $", "P", lambda *_: Phrase(None, "same onward")),
        Rule("^ before|to that? UNIT? $", "P", lambda _: Phrase(None, "same before")),
        Rule(
            "SIDE|ORD|second and SIDE|ORD|second DAYS",
            "NTH",
            lambda one, two, days: (days, (rank_of(one), rank_of(two))) if rank_of(one) and rank_of(two) else None,
        ),
        Rule(
            "SIDE|ORD|second DAYS",
            "NTH",
            lambda side, days: (days, (rank_of(side),)) if rank_of(side) and len(days) == 1 else None,
        ),
        Rule(
            "every? NTH of|LEAD every? UNIT",
            "P",
            lambda nth, unit: on_weekdays(nth[0], nth=nth[1]) if unit == "month" else None,
        ),
        Rule(
            "NTH of|LEAD every? D",
            "P",
            lambda nth, date: both(on_weekdays(nth[0], nth=nth[1]), as_phrase(date)) if date.month else None,
        ),
        Rule(
            "N to? UNIT UNIT? !N",
            "LEN",
            lambda count, unit, again: Measure(count, unit) if again in (None, "step") and count >= 0 else None,
        ),
        Rule(
            "N to? quarter UNIT? $",
            "LEN",
            lambda count, point: Measure(25 * count, "%") if point or (count < 4 and not step) else None,
        ),
        Rule("N to? quarter", "LEN", lambda count: Measure(count, "quarter")),
        Rule(
            "N SHARE|ORD",
            "LEN",
            lambda count, parts: Measure(100 * count / parts, "%") if 0 < count < parts <= 10 else None,
        ),
        Rule(
            "N / N", "LEN", lambda count, parts: Measure(100 * count / parts, "%") if 0 < count < parts < 10 else None
        ),
        Rule("N %", "LEN", lambda count: Measure(count, "%")),
        Rule("@few|couple of? UNIT", "LEN", lambda word, unit: Measure(5 if word == "few" else 2, unit)),
        Rule("most? SIDE|ORD|second LEN", "PART", stretch),
        Rule(
            "SIDE|ORD|second SHARE|ORD",
            "PART",
            lambda side, parts: stretch(side, Measure(100 / parts, "%")) if parts > 1 else None,
        ),
        Rule(
            "SPOT SHARE|ORD",
            "PART",
            lambda name, parts: Stretch(
                {"start": "first", "end": "last", "mid": "middle"}[name], Measure(100 / parts, "%")
            ),
        ),
        Rule("SIDE|ORD|second quarter", "PART", lambda side: stretch(side, Measure(1, "quarter"))),
        Rule("most? SIDE|ORD|second UNIT", "PART", lambda side, unit: stretch(side, Measure(1, unit))),
        Rule(
            "SIDE|ORD N",
            "PART",
            lambda side, count: (
                Stretch("first" if side == 1 else side, Measure(count, "step"))
                if side in (1, "last", "first", "middle")
                else None
            ),
        ),
        Rule(
            "ORD|SIDE of every? UNIT",
            "P",
            lambda day, unit: (
                Phrase(Calendar(days=(-1 if day == "last" else day_of(day) or 1,)), "weekday")
                if unit == "month" and (day == "last" or day_of(day))
                else None
            ),
        ),
        Rule("UNIT|quarter to? SPOT", "P", lambda unit, name: edge_of_each(unit, name)),
        Rule("SPOT of every UNIT|quarter", "P", lambda name, unit: edge_of_each(unit, name)),
        Rule("SIDE|this D", "D", lambda side, date: latest(date) if side in ("this", "last") else None),
        Rule(
            "this UNIT",
            "D",
            lambda unit: {"year": Date(last.year), "month": Date(last.year, last.month)}.get(unit) if step else None,
        ),
        Rule("every other UNIT", "P", lambda unit: Phrase(Every(period=Measure(2, unit).length), "other")),
        Rule("every LEN|PART !of|LEAD", "P", lambda length: every(length)),
        Rule("every LEN", "P", lambda length: every(length)),
        Rule("of|LEAD? every UNIT", "", lambda unit: True if unit in ("year", "day", "week", "step") else None),
        Rule(
            "DAYS to DAYS",
            "DAYS",
            lambda first, last: tuple(
                WEEKDAYS[n - 1] for n in cycle(WEEKDAYS.index(first[0]) + 1, WEEKDAYS.index(last[-1]) + 1, 7)
            ),
        ),
        Rule("DAYS ,|and|/ and? DAYS", "DAYS", lambda first, second: tuple(dict.fromkeys(first + second))),
        Rule("ORD !UNIT|of|SHARE", "D", lambda day: Date(day=day_of(day)) if day_of(day) and step else None),
        Rule("t N to t? N !UNIT|LEN", "P", lambda first, end: counted("step", first, end)),
        Rule("t LEN", "LEN", lambda length: length),
        Rule("t N", "P", position),
        Rule("UNIT N to UNIT? N !UNIT", "P", lambda unit, first, _, end: counted(unit, first, end)),
        Rule("UNIT N ,|and and? N !UNIT", "UNITS", lambda unit, first, second: (unit, [first, second])),
        Rule("UNITS ,|and and? N", "UNITS", lambda found, number: (found[0], [*found[1], number])),
        Rule("UNITS", "P", lambda found: any_of([counted(found[0], number) for number in found[1]])),
        Rule("UNIT N", "P", counted),
        Rule("N to LEN", "P", lambda first, end: between(offset(replace(end, count=first)), offset(end))),
        Rule("LEN to LEN", "P", lambda first, end: between(offset(first), offset(end))),
        Rule("N to D", "RANGE", lambda day, date: (first := days_beside(day, date, True)) and (first, date)),
        Rule(
            f"D to N !{NOT_A_DATE}", "RANGE", lambda date, day: (end := days_beside(day, date, False)) and (date, end)
        ),
        Rule(
            "RANGE ,|of? N",
            "RANGE",
            lambda ends, number: (
                (ends[0], end)
                if number in YEARS and ends[1].month and (end := ends[1].joined(Date(int(number))))
                else None
            ),
        ),
        Rule("N ,|and D|DATES", "DATES", listed),
        Rule("D|DATES and|, N", "DATES", lambda dates, day: listed(dates, day) if day_of(day) else None),
        Rule("N", "D", year),
        Rule(
            "D LEAD|,? D",
            "D",
            lambda first, _, second: first.joined(second) if first.day and second.time is not None else None,
        ),
        Rule("D to D", "RANGE", lambda first, end: (first, end)),
        Rule("D LEAD|of? D", "D", lambda first, _, second: first.joined(second) if second.time is None else None),
        Rule("D|DATES ,|and|/ and? D|DATES !to", "DATES", listed),
        Rule(
            "RANGE LEAD|of D",
            "RANGE",
            lambda ends, _, more: (
                joined
                if None not in (joined := tuple(end.joined(more) for end in ends)) and ends[0].time is None
                else None
            ),
        ),
        Rule("since? RANGE", "P", lambda ends: between(*ends)),
        Rule(
            "DATES LEAD|of? D",
            "DATES",
            lambda dates, _, more: joined if None not in (joined := [date.joined(more) for date in dates]) else None,
        ),
        Rule("DATES", "P", lambda dates: any_of(list(map(as_phrase, dates)))),
        Rule("N", "P", position),
        Rule(
            "PART of|LEAD every UNIT|quarter",
            "P",
            lambda part, unit: Phrase(part.place(per=unit), "weekday") if unit != "step" else None,
        ),
        Rule(
            "PART of|LEAD UNIT|quarter",
            "P",
            lambda part, unit: (
                Phrase(part.place(per=unit), "weekday") if unit in ("month", "year", "week", "quarter") else None
            ),
        ),
        Rule("PART of|LEAD every? D|P", "P", stretch_of),
        Rule("PART WHOLE?", "P", whole),
        Rule(
            "every? DAYS UNIT?", "P", lambda days, unit: on_weekdays(days) if unit in (None, "step", "day") else None
        ),
        Rule(
            "every? HOURS to? UNIT|time? !D|P|N",
            "P",
            lambda hours, _: Phrase(Hours(start=hours[0], end=hours[1], end_included=False), "time"),
        ),
        Rule(
            "every? HOURS", "P", lambda hours: Phrase(Hours(start=hours[0], end=hours[1], end_included=False), "time")
        ),
        Rule("to SPOT of D", "UNTIL", lambda name, date: edge(name, date)),
        Rule("since SPOT of D", "SINCE", lambda name, date: edge(name, date)),
        Rule("SINCE", "P", since),
        Rule(
            "SPOT to|of? D|P",
            "P",
            lambda name, outer: spot(name, outer) if isinstance(outer, Date) or outer.axis == "date" else None,
        ),
        Rule("SIDE SPOT", "P", lambda side, name: after(spot(name)) if side == "last" and name == "mid" else None),
        Rule("SPOT LEAD $", "P", lambda name, _: spot(name)),
        Rule("SPOT SPOT? UNIT|stretch? WHOLE?", "P", lambda name, *_: spot(name)),
        Rule(
            "SIDE stretch? WHOLE? !D|P|LEN|N",
            "P",
            lambda side, _: spot({"first": "start", "last": "end", "middle": "mid"}[side]),
        ),
        Rule(
            "UNIT of|since D",
            "P",
            lambda unit, date: (
                Phrase(Lasting(start=date.place(), length=f"1 {unit}"), "date", covers=True)
                if date.day and unit == "week"
                else None
            ),
        ),
        Rule("UNIT of P", "P", lambda unit, phrase: week_of(phrase) if unit == "week" else None),
        Rule("P UNIT", "P", lambda phrase, unit: week_of(phrase) if unit == "week" else None),
        Rule(
            "LEN either side of D|P",
            "P",
            lambda length, value: Phrase(
                Around(place=as_phrase(value).place, before=length.length, after=length.length), "date", covers=True
            ),
        ),
        Rule("UNIT of? D", "D", lambda unit, date: date if unit in ("month", "year", "step", "day") else None),
        Rule("every D|P", "P", as_phrase),
        Rule(
            "D|P UNIT|stretch|time !before|after|since|of",
            "P",
            lambda value, unit: (
                as_phrase(value) if unit in ("step", "day", "month", "hour", "stretch", "time") else None
            ),
        ),
        Rule(
            "LEN since|before P WHOLE? $",
            "P",
            lambda length, end, _: (
                Phrase(At(moments=(-int(length.count),)), "position", is_moment=True)
                if end.axis == "end" and length.unit == "step"
                else None
            ),
        ),
        Rule(
            "LEN|UNIT @before|after|since D|P",
            "P",
            lambda length, side, value: None if length == "step" else beside(length, side, value),
        ),
        Rule(
            "LEN of|LEAD|to? LEAD? WHOLE?",
            "P",
            lambda length, *_: (
                offset(length) if length.unit == "%" or SECONDS.get(length.unit or "", 0) < DAY else None
            ),
        ),
        Rule(
            "SHARE|ORD LEAD|to? WHOLE?",
            "P",
            lambda parts, *_: offset(Measure(100 / parts, "%")) if parts > 1 else None,
        ),
        Rule("quarter LEAD|to? WHOLE?", "P", lambda *_: offset(Measure(25, "%"))),
        Rule("around D|P", "P", as_phrase),
        Rule("since? D|P UNTIL", "P", between),
        Rule("since? D|P to LEAD? D|P", "P", lambda first, _, end: between(first, end)),
        Rule(
            "after D|P and|,? before D|P",
            "P",
            lambda first, end: (one := after(first)) and (two := before(end, False)) and both(one, two),
        ),
        Rule("after D|P onward?", "P", after),
        Rule("since D|P ,? onward", "P", since),
        Rule("since D|P LEAD $", "P", lambda value, _: since(value)),
        Rule("since D|P", "P", since),
        Rule("D|P ,? onward", "P", since),
        Rule("before D|P", "P", lambda value: before(value, False)),
        Rule("UNTIL", "P", lambda value: before(value, True)),
        Rule("^ to|by D|P", "P", lambda value: before(value, True)),
        Rule("D", "P", as_phrase),
        Rule(
            "P and LEAD? P",
            "P",
            lambda first, _, second: (
                both(first, second)
                if "value" in (first.axis, second.axis) and first.axis != second.axis
                else either(first, second)
            ),
        ),
        Rule(
            "P , and? LEAD? P",
            "P",
            lambda first, _, second: either(first, second) if first.axis == second.axis else both(first, second),
        ),
        Rule("P LEAD|of|where? P", "P", lambda first, _, second: both(first, second)),
        Rule(
            "P ,? but LEAD? P",
            "P",
            lambda first, _, second: second.place and both(first, Phrase(~second.place, "other")),
        ),
        Rule(
            "^ LEAD? UNIT? but of|LEAD? P",
            "P",
            lambda *values: values[-1].place and Phrase(~values[-1].place, "other"),
        ),
        Rule(
            "^ LEAD|over|where|of P",
            "P",
            lambda covers, phrase: replace(phrase, covers=phrase.covers or covers in (True, "over")),
        ),
        Rule("^ UNIT|stretch|time|where P", "P", lambda _, phrase: phrase),
        Rule("^ UNIT|stretch|time|COLUMN LEAD|of|where? P", "P", lambda _, lead, phrase: phrase),
        Rule("^ LEAD|over|around UNIT|stretch|time LEAD|of|where? P", "P", lambda *values: values[-1]),
        Rule("P WHOLE|,|.|' $", "P", lambda phrase, _: phrase),
        Rule("^ LEAD|over? that UNIT|stretch|time|one? $", "P", lambda *_: Phrase(None, "same")),
        Rule("^ LEAD|over|to? UNIT|stretch|time? WHOLE? $", "P", lambda *_: Phrase(None, "all")),
    ]

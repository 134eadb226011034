"""The rules for places that depend on the values or on chance."""

from dataclasses import replace
from typing import Any

from ....edits import Extreme, Flat, Found, Missing, RandomPoints, Spikes, Values
from .amounts import STATISTICS
from .parser import Rule
from .phrases import Phrase
from .tokens import synonyms
from .units import COUNTED, UNITS

_COMPARISONS = synonyms(
    above="> exceeding exceeds exceed greater higher larger bigger more",
    below="< under less lower smaller fewer beneath",
    at_least=">= ≥",
    at_most="<= ≤",
    equal="== equals read",
)
CONDITION_WORDS: dict[str, Any] = dict.fromkeys(
    (COUNTED | UNITS.keys()) - set("m ms w h l g point points pts bar beat beats".split()), "measure"
)
CONDITION_WORDS |= {word: ("CMP", name) for word, name in _COMPARISONS.items()}
CONDITION_WORDS |= {word: ("STAT", name) for word, name in STATISTICS.items() if name in ("mean", "median")}
CONDITION_WORDS |= {
    word: ("TOP", side)
    for word, side in synonyms(
        highest="top largest biggest max maximum peak best busiest", lowest="bottom smallest minimum"
    ).items()
}
CONDITION_WORDS |= {
    word: ("EVENT", way)
    for word, way in synonyms(
        up="spike spikes surges",
        down="dip dips",
        both="outlier outliers anomaly anomalies glitch glitches artifacts artefacts artifact artefact blips",
    ).items()
    if word not in ("up", "down", "both")
}
CONDITION_WORDS |= synonyms(
    where="when whenever wherever while if with which",
    sigma="σ sigmas sd sds std stds stdev",
    percentile="pctl pctile",
    zeros="zeroes",
    negative="negatives",
    missing="hole holes nan nans gap gaps null nulls blank blanks empty na",
    flat="stuck frozen flatline flatlined flatlines stale repeated constant flatlining",
    random="randomly arbitrary somewhere anywhere sometime some",
    value=(
        "anything reads quotes prints valid ones numbers prices temperatures "
        "temps rates closes sentinel sentinels codes code "
        "placeholder placeholders error errors bogus bad fake junk invalid impossible garbage obvious"
    ),
    moment="times location locations spot spots place places",
    goes="go gets get drops drop falls dropped went rises stays sits hits shows",
)
_SUBJECT = "UNIT|value|measure|it"


def _could_be_a_year(level: Any) -> bool:
    return isinstance(level, int | float) and 1900 < level < 2100


def _values(**fields: Any) -> Phrase:
    return Phrase(Values(**fields), "value")


def _beyond(sigmas: float) -> Phrase:
    return Phrase(Values(above=f"{sigmas:g} sigma") | Values(below=f"{-sigmas:g} sigma"), "value")


def _outside(low: Any, high: Any) -> Phrase:
    return Phrase(Values(below=low) | Values(above=high), "value")


def _random(count: Any) -> Phrase:
    return Phrase(RandomPoints(count=count), "value")


def condition_rules(names: tuple[str, ...], step: float) -> list[Rule]:
    """The rules for a series with these columns, and with this step in seconds, or 0."""

    def of_column(column: int, phrase: Phrase) -> Phrase | None:
        if len(names) < 2:
            return phrase
        return (
            replace(phrase, place=phrase.place.replace(column=names[column]))
            if isinstance(phrase.place, Values)
            else phrase
        )

    def compared(name: str, level: Any, unit: str | None = None) -> Phrase | None:
        return _values(**{name: level}) if unit in (None, "step") else None

    return [
        Rule("goes|than|chosen|picked|selected"),
        Rule("value value|UNIT", "value", lambda: True),
        Rule("standard deviation|deviations|dev|devs", "sigma"),
        Rule("measure / measure|UNIT", "measure"),
        Rule("N measure", "LEVEL", lambda number: number),
        Rule("measure N", "LEVEL", lambda number: number),
        Rule("LEVEL measure", "LEVEL", lambda number: number),
        Rule(
            "CMP and CMP to?",
            "CMP",
            lambda first, second: {"above": "at_least", "below": "at_most"}.get(first) if second == "equal" else None,
        ),
        Rule("LEAD and CMP", "CMP", lambda _, name: {"above": "at_least", "below": "at_most"}.get(name)),
        Rule("LEAD @least|most", "CMP", lambda _, word: f"at_{word}"),
        Rule("CMP to", "CMP", lambda name: name if name == "equal" else None),
        Rule(
            "N|LEVEL and CMP $",
            "V",
            lambda level, name: compared({"above": "at_least", "below": "at_most"}.get(name, name), level),
        ),
        Rule(
            "beyond|but|CMP|over? +-|±|+/-? N to? sigma since|of? STAT? out|away?",
            "V",
            lambda sigmas, _: _beyond(sigmas),
        ),
        Rule("ORD|N percentile", "LEVEL", lambda rank: f"p{rank:g}" if 0 <= rank <= 100 else None),
        Rule("p N", "LEVEL", lambda rank: f"p{rank:g}" if 0 <= rank <= 100 else None),
        Rule("N t|moment STAT", "LEVEL", lambda factor, name: f"{factor:g}x {name}"),
        Rule("@twice|double STAT", "LEVEL", lambda _, name: f"2x {name}"),
        Rule("t CMP", "after", lambda name: "after" if name in ("above", "at_least") else None),
        Rule("t CMP", "before", lambda name: "before" if name == "below" else None),
        Rule("CMP N|LEVEL|STAT !UNIT|%|to", "V", compared),
        Rule("value but of? N|LEVEL to N|LEVEL !UNIT|D", "V", _outside),
        Rule(
            "over|beyond N|LEVEL|STAT !UNIT|%|to|MONTH|D",
            "V",
            lambda level: None if step and _could_be_a_year(level) else compared("above", level),
        ),
        Rule(
            "but of? stretch? between? N|LEVEL to|and N|LEVEL !UNIT|D",
            "V",
            lambda low, high: _outside(low, high) if step and not _could_be_a_year(low) else None,
        ),
        Rule(
            "value|COLUMN between|since N|LEVEL to N|LEVEL !UNIT|D",
            "V",
            lambda low, high: _values(at_least=low, at_most=high) if step and not _could_be_a_year(low) else None,
        ),
        Rule("between LEVEL|N to LEVEL", "V", lambda low, high: _values(at_least=low, at_most=high)),
        Rule("non to? zeros|N", "V", lambda: Phrase(~Values(equal=(0,)), "value")),
        Rule("nonzero", "V", lambda: Phrase(~Values(equal=(0,)), "value")),
        Rule("zeros", "V", lambda: _values(equal=(0,))),
        Rule("negative", "V", lambda: _values(below=0)),
        Rule("positive", "V", lambda: _values(above=0)),
        Rule("missing", "V", lambda: Phrase(Missing(), "value")),
        Rule(
            "flat to? line|lined|lines? out? sensor? stretch|stretches|sections|runs|spots?",
            "V",
            lambda: Phrase(Flat(), "value"),
        ),
        Rule("EVENT", "V", lambda way: Phrase(Found(part=Spikes(direction=way)), "value")),
        Rule(
            "N to? '? UNIT|value",
            "V",
            lambda number, unit: (
                _values(equal=(number,))
                if (number <= 0 or number in (999, 9999))
                and (unit in ("step", "day", "value", True) or number or step > 1)
                else None
            ),
        ),
        Rule(
            "N to? COLUMN",
            "V",
            lambda number, column: of_column(column, _values(equal=(number,))) if number <= 0 else None,
        ),
        Rule(
            "where COLUMN|value|it|UNIT LEAD? N|LEVEL !to",
            "V",
            lambda column, _, level: (
                of_column(column, _values(equal=(level,))) if type(column) is int else _values(equal=(level,))
            ),
        ),
        Rule("value of? N|LEVEL !to", "V", lambda level: _values(equal=(level,))),
        Rule("^ every? N $", "V", lambda number: _values(equal=(number,)) if number < -1 else None),
        Rule(
            "^ LEVEL UNIT|value? $",
            "V",
            lambda level, unit: _values(equal=(level,)) if unit in (None, "step", "value", True) else None,
        ),
        Rule("TOP N % of?", "V", lambda side, share: Phrase(Extreme(side=side, count=f"{share:g}%"), "value")),
        Rule(
            "TOP N",
            "V",
            lambda side, count: Phrase(Extreme(side=side, count=int(count)), "value") if count % 1 == 0 else None,
        ),
        Rule(
            "N TOP",
            "V",
            lambda count, side: Phrase(Extreme(side=side, count=int(count)), "value") if count % 1 == 0 else None,
        ),
        Rule(
            "TOP UNIT|value",
            "V",
            lambda side, unit: (
                Phrase(Extreme(side=side), "value")
                if unit in ("step", "value", True) or (unit, step) in (("day", 86_400), ("hour", 3_600))
                else None
            ),
        ),
        Rule("random? N % of? random? UNIT|value|measure|COLUMN|them", "V", lambda share, _: _random(f"{share:g}%")),
        Rule("^ N % $", "V", lambda share: _random(f"{share:g}%")),
        Rule("random N % WHOLE?", "V", lambda share, _: _random(f"{share:g}%")),
        Rule("N % WHOLE? ,? LEAD? random", "V", lambda share, *_: _random(f"{share:g}%")),
        Rule(
            "N random UNIT|value|moment",
            "V",
            lambda count, unit: (
                _random(int(count))
                if count % 1 == 0
                and (unit in ("step", "value", "moment") or (unit, step) in (("day", 86_400), ("hour", 3_600)))
                else None
            ),
        ),
        Rule(
            "random N UNIT|value",
            "V",
            lambda count, unit: _random(int(count)) if count % 1 == 0 and unit in ("step", "value") else None,
        ),
        Rule(
            "N UNIT ,? LEAD? random",
            "V",
            lambda count, unit, _: _random(int(count)) if count % 1 == 0 and unit == "step" else None,
        ),
        Rule(
            "random random|other? UNIT|stretch|moment|time? LEAD? time? $",
            "P",
            lambda *_: Phrase(None, "all", is_random=True),
        ),
        Rule("random random? UNIT|stretch|moment|time?", "P", lambda _: Phrase(None, "all", is_random=True)),
        Rule(
            "UNIT|stretch where sensor? V",
            "V",
            lambda unit, phrase: phrase if unit not in ("year", "week", "month") else None,
        ),
        Rule("V COLUMN", "V", lambda phrase, column: of_column(column, phrase)),
        Rule("COLUMN UNIT|value? of|that? V", "V", lambda column, _, phrase: of_column(column, phrase)),
        Rule(
            f"V {_SUBJECT}|stretch",
            "V",
            lambda phrase, unit: phrase if unit not in ("year", "week", "month") else None,
        ),
        Rule(
            f"every? {_SUBJECT} that|where|of? V",
            "V",
            lambda unit, phrase: phrase if unit not in ("year", "week", "month") else None,
        ),
        Rule("that|where|every V", "V", lambda phrase: phrase),
        Rule("V", "P", lambda phrase: phrase),
    ]

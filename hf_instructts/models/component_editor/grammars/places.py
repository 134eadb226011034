"""The words that the network marked as a place in time, as positions of the series."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import chain

import numpy as np

from ....core.errors import Refusal
from ....core.timeline import SECONDS, Timeline
from ....edits.places import Place
from .dates import CALENDAR_WORDS, read_calendar, read_hours
from .numbers import FRACTION, FRACTIONS, NUMBER, UNIT, normalise, unit_of_time

_FILLER = (
    "the a an only just right exactly about roughly approximately around somewhere anywhere sometime very everywhere "
    "everything all every each whole entire number no way mark part portion section stretch segment bit window range "
    "interval region inclusive once we're its my this anything"
).split()
_LEADS = (
    "in inside onto at on during over for within across throughout through near towards toward to of by into from"
).split()
_AFTER = r"after|from|since|starting|beginning|past|beyond|following|as of|effective|start|begin|>=?"
_BEFORE = r"before|until|till|up to|up until|up through|prior to|through|ending|<=?"
_MAX_NESTING = 6  # as in "the last week of March, except weekends", which has two
_FIRST = ("initial", "opening", "early", "earlier", "front", "left")
_SPOTS = {
    r"start|beginning|early|earlier|outset|head|front|opening|early on": (0.0, 0.2, 0.08),
    r"middle|mid|midpoint|midway|halfway|half-way|half|centre|center|partway|central": (0.4, 0.6, 0.5),
    r"end|late|later|tail|tail end|finish|close|last|final|recent|later on": (0.8, 1.0, 0.92),
}
_WORDS = {*_FILLER, *_LEADS, *CALENDAR_WORDS, *re.findall("[a-z]+", " ".join([_AFTER, _BEFORE, *_SPOTS]))}
_WORDS |= set("between and onward onwards forward except outside excluding but latter back series data signal".split())
_WORDS |= set("initial past apart other than thru most there then that them few couple left not".split())

_STARTING = rf"(?:(?:{_AFTER})(?: at| from| in| on)? )?"
_EXCEPT = re.compile(r"(.*?) ?\b(?:except|excluding|outside|apart from|other than|but not|but|not) (.+)")
_IDLE_START = re.compile(  # the first two words of "for steps after 50"
    rf"^(({'|'.join(_LEADS[:-1])}) )?(({UNIT}) )?(?=between|from|after|before|since|[<>])"
)
_ONWARD = re.compile(rf"(?!early|later){_STARTING}(.+?),? (?:onwards?|forwards?|and (?:after|later|beyond)|on)")
_RANGES = (
    re.compile(rf"(?!prior|close|up ){_STARTING}(.+?) (?:up )?(?:to|until|till|through|thru|-|and ending) (.+)"),
    re.compile(r"(?!.*(?:\d{4}-|\b\d\d?:)\d\d$)((?:[a-z]+ )*\d+) ?(?:-|\.\.|:) ?(\d+)"),  # 40-80, but not 2024-03
    re.compile(r"((?:[a-z]+ )*[a-z]{3,}(?<!mid)(?<!half))-([a-z]{3,}(?: \d{4})?)"),  # march-june
)
_FROM = re.compile(  # but not "start of March", "past 3 weeks", "from the first 10 points"
    rf"(?!(?:beginning|start) of|past \d+ [a-z]|from (?:1th|last|final) \d)"
    rf"({_AFTER})(?: at| from| in| on| with)? ?(?<![a-z])(.+)"
)
_UNTIL = re.compile(rf"({_BEFORE}) ?(?<![a-z])(.+)")
_DAY_AND_YEAR = re.compile(rf"(\b(?:{'|'.join(CALENDAR_WORDS)}) \d+(?:th)?), (?=\d{{4}})")


def read_place(words: str, timeline: Timeline) -> Place:
    """Read words such as "at step 120", "in the second half" or "from 2024-03-01 on".

    Raises:
        Refusal: With the reason, if any word is not understood or the place is not in the series.
    """
    text = normalise(words, _WORDS).strip(" .,;:!?()").replace("@", " at ")
    text = re.sub(r"\bh([12])\b", r"\1th half", re.sub(r"\bright(-hand)? (?=half|3th|quarter)", "last ", text))
    text = re.sub(r" and including| included|^(overnight|cent(e?red|red)) (?=on |at |around )", "", text)
    exact = bool(re.search(r"\b(very|right)\b", text))
    text = re.sub(
        r"\b(of|in|through|into) (the |this |my )?((step )?series|data|signal|record|chart|trace|way|it)\b", "", text
    )
    text = re.sub(r"\b[txni] ?(=+|(?=[<>\d]))|\b(?:step|index) ?(?=[<>])|=|#", " ", text)
    text = " ".join(re.sub(rf"(?<![\w'])({'|'.join(_FILLER)})(?![\w'])", " ", text).split())
    nested = re.findall(r"\b(of|in|on|during|early|mid|late|except|excluding|outside|apart|other|but|not)\b", text)
    if len(nested) > _MAX_NESTING * (1 + len(re.findall(",| and ", text))) or len(nested) > 20 * _MAX_NESTING:
        raise Refusal("it has too many places within places")
    place = _Reader(timeline, exact).place(text)
    if not place.mask.any():
        raise Refusal(f"no point falls there; the series runs {timeline.describe(0, timeline.length)}")
    return place


def _union(places: Iterable[Place | None]) -> Place | None:
    """All the places as one, holding one mask at a time. It has points only if each of them has."""
    mask, points = None, []
    for place in filter(None, places):
        mask = place.mask if mask is None else mask | place.mask
        points.append(place.points)
    return None if mask is None else Place(mask, tuple(chain(*points)) if all(points) else ())


class _Reader:
    """A grammar over normalised words. With `exact`, "the end" is the last point and not a point near it."""

    def __init__(self, timeline: Timeline, exact: bool) -> None:
        self.timeline, self.length, self.exact = timeline, timeline.length, exact

    def stretch(self, start: float, stop: float) -> np.ndarray:
        mask = np.zeros(self.length, bool)
        mask[max(round(start), 0) : max(round(stop), 0)] = True
        return mask

    def place(self, text: str) -> Place:
        """A whole place: an exception, a range, an open end, or a list of atoms."""
        if match := _EXCEPT.fullmatch(text):
            return Place((self.place(match[1]).mask if match[1] else True) & ~self.place(match[2]).mask)
        text = _IDLE_START.sub("", text)
        text = re.sub(r"^post[ -]", "after ", re.sub(r"^pre[ -]", "before ", text))
        if (hours := read_hours(text, self.timeline)) is not None:
            return Place(hours, covers=True)
        if match := re.fullmatch(r"between (.+?) and (.+)", text):
            return Place(self.between(match[1], match[2]))
        if match := _ONWARD.fullmatch(text):
            return self.open_end(match[1], after=True, beyond=text.startswith("after"))
        if match := next(filter(None, (pattern.fullmatch(text) for pattern in _RANGES)), None):
            return Place(self.between(match[1], match[2]), covers=True)
        if match := _FROM.fullmatch(text):
            return self.open_end(match[2], after=True, beyond=match[1] in ("after", "past", "beyond", "following"))
        if match := _UNTIL.fullmatch(text):
            return self.open_end(match[2], after=False, beyond=match[1] in ("before", "prior to", "<"))
        items = re.split(r",? (?:and|&) |, ?", _DAY_AND_YEAR.sub(r"\1 ", text))
        union = _union(self.atom(item) for item in self.share_words(items))
        assert union is not None
        return Place(union.mask, union.points, bool(re.match(r"(during|throughout|across|for|over)\b", text)))

    def share_words(self, items: list[str]) -> list[str]:
        """Carry a unit forward ("week 3 to 5"), and a month and year back ("1 to 15 March 2024")."""
        unit = re.search(rf"\b({UNIT}|{'|'.join(CALENDAR_WORDS)}) \d+$", items[0])
        tail = re.search(r"\d(?:th)? ((?:of )?[a-z]+(?: \d{4})?)$", items[-1])
        year = re.search(r"[a-z].* (\d{4})$", items[-1])
        shared = []
        for item in items:
            if unit and re.match(r"\d+(th)?($|,? \d{4}$)", item):
                item = f"{unit[1]} {item}"
            elif tail and re.fullmatch(rf"(({'|'.join(_LEADS)}) )?\d+(th)?", item):
                item = f"{item} {tail[1]}"
            if year and not re.search(r"\d{4}", item) and set(item.split()) & CALENDAR_WORDS:
                item = f"{item} {year[1]}"
            shared.append(item)
        return shared

    def between(self, first: str, last: str) -> np.ndarray:
        """From each start to the next end, both included. A range that recurs may wrap round the year."""
        first, last = self.share_words([first, last])
        starts = [start for start, _ in self.edges(first, is_start=True)]
        stops = [stop for _, stop in self.edges(last, is_start=False)]
        recurring = len(starts) > 1 and len(stops) > 1
        mask = self.stretch(0, stops[0] if recurring and stops[0] <= starts[0] else 0)
        done = 0
        for start in starts if len(stops) > 1 else [start for start in starts if start < stops[0]][-1:]:
            following = bisect_right(stops, start)
            stop = stops[following] if following < len(stops) else self.length
            mask[max(start, done) : stop], done = True, stop
        if not mask.any():
            raise Refusal("it ends before it starts")
        return mask

    def edges(self, text: str, is_start: bool) -> list[tuple[int, int]]:
        """The stretches that the words name, as an end of a range. A moment is the stretch of its one position."""
        bare = re.sub(rf"^({'|'.join(_LEADS)}) ", "", text)
        if bare in ("start", "beginning", "end"):
            return [(self.length - 1, self.length)] if bare == "end" else [(0, 1)]
        if not is_start and re.fullmatch(rf"(({UNIT}) )?{self.length}", bare):
            return [(self.length, self.length)]
        place = self.atom(text)
        if not (edges := [(point, point + 1) for point in place.points] or place.runs):
            raise Refusal(f"{text!r} is not in the series, which runs {self.timeline.describe(0, self.length)}")
        return edges

    def open_end(self, text: str, after: bool, beyond: bool) -> Place:
        """Everything after or before a place. With `beyond`, a stretch such as a month is itself left out."""
        edges = self.edges(text, is_start=after)
        if len(edges) > 1:
            raise Refusal("that comes round more than once in the series; give the full date")
        ((start, stop),) = edges
        if after:
            return Place(self.stretch(stop if beyond and stop - start > 1 else start, self.length))
        return Place(self.stretch(0, start if beyond else stop))

    def atom(self, text: str) -> Place:
        """One moment or stretch: a date, a counted place, or one inside another ("last week of March")."""
        if match := re.fullmatch(rf"(?:across|over|for|throughout|during) ({NUMBER}) ({UNIT})", text):
            if abs(self.timeline.steps(float(match[1]), unit_of_time(match[2])) / self.length - 1) > 0.05:
                raise Refusal("say where it starts")
            return Place(self.stretch(0, self.length))
        text = re.sub(rf"^(({'|'.join(_LEADS)}|close to)\b ?)+| (in|into|along|through)$", "", text)
        if re.fullmatch(rf"(random|some|any)? ?({UNIT}|place|places|spot|spots|moment|location|locations)?", text):
            return Place(self.stretch(0, self.length))
        if (mask := read_calendar(text, self.timeline)) is not None:
            return Place(mask, (int(mask.argmax()),) if mask.sum() == 1 else ())
        if place := self.within(text, 0, self.length):
            return place
        if match := re.fullmatch(r"(.+?) (?:of|in|on|during) (.+)", text) or re.fullmatch(
            r"(early|mid|late)[ -](.+)", text
        ):
            outer = self.atom(match[2])
            if (mask := read_calendar(match[1], self.timeline)) is not None:
                return Place(mask & outer.mask)
            if len(runs := outer.runs) <= 1000 and (place := _union(self.within(match[1], *run) for run in runs)):
                return place
        raise Refusal("give a step, a date, or a share of the series such as 'the last third'")

    def within(self, text: str, start: int, stop: int) -> Place | None:
        """A place counted from the ends of `start:stop`."""
        size = stop - start
        for pattern, (low, high, spot) in _SPOTS.items():
            if re.fullmatch(rf"({pattern})( point)?" if spot == 0.5 else pattern, text):
                point = min(start + int((round(spot) if self.exact and spot != 0.5 else spot) * size), stop - 1)
                return Place(
                    self.stretch(min(start + low * size, point), max(start + high * size, point + 1)), (point,)
                )
        sides = (
            rf"(\d+th|{'|'.join(_FIRST)}|last|final|latter|later|back|past|(?:most )?recent|closing|middle|central)"
        )
        if match := re.fullmatch(rf"{sides} (?:({NUMBER}|few|couple(?: of)?)[ -]?)?(%|{FRACTION}|{UNIT})?", text):
            side, number, unit = match.groups()
            count = float({"few": 5, "couple": 2, "couple of": 2}.get(number, number) or 1)
            if unit == "%" or unit in FRACTIONS:
                width = size * count / (100 if unit == "%" else FRACTIONS[unit])
            else:
                width = self.timeline.steps(count, unit_of_time(unit))
            if width > size + max(1, 0.01 * size):
                raise Refusal(f"the series has only {self.length} points")
            width = max(width, 1) if unit not in SECONDS or unit in FRACTIONS else max(round(width), 1)
            first = start if side in _FIRST else stop - width
            if side[0].isdigit():
                first = start + (int(side[:-2]) - 1) * width
            elif side in ("middle", "central"):
                first = start + (size - width) / 2
            mask = self.stretch(first, min(first + width, stop))
            return Place(mask, (int(mask.argmax()),) if mask.sum() == 1 else ())
        if match := re.fullmatch(r"([1-9]) ?/ ?([2-9])", text):
            text = f"{100 * int(match[1]) / int(match[2])} %"
        if match := re.fullmatch(rf"({NUMBER}) ?%( point)?|(?:(\d+)[ -])?({FRACTION})( point)?", text):
            share = float(match[1]) / 100 if match[1] else float(match[3] or 1) / FRACTIONS[match[4]]
            return self.point(start + min(int(share * size), size - 1) if share <= 1 else self.length)
        if match := re.fullmatch(rf"(?:({UNIT}) )?(-?\d{{1,12}})", text):
            unit, number = unit_of_time(match[1]), int(match[2])
            # "Day 120" is step 120 unless the dates say that a day has several steps.
            if unit and self.timeline.times is not None and abs((width := self.timeline.steps(1, unit)) - 1) > 0.01:
                return Place(self.stretch(start + (number - 1) * width, start + number * width))
            return self.point(start + number if number >= 0 else stop + number)
        if match := re.fullmatch(rf"({NUMBER}) ({UNIT})( (?:from|before) end)?", text):
            steps = round(min(self.timeline.steps(float(match[1]), unit_of_time(match[2])), 1e15))
            return self.point(stop - steps if match[3] else start + steps)
        return None

    def point(self, position: int) -> Place:
        if not 0 <= position < self.length:
            raise Refusal(f"the series has steps 0 to {self.length - 1}")
        return Place(self.stretch(position, position + 1), (position,))

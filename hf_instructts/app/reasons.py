"""The part of a classifier's explanation that the page shows."""

from typing import Any

from .drawing import Mark

_LISTED = 5  # channels, and context values
_SHADED = 3  # stretches
# A shaded stretch has at least this importance, and this share of the first one's. Less is mostly rounding of codes.
_LEAST_IMPORTANCE, _LEAST_SHARE = 0.5, 0.25


def shaded_stretches(explanations: list[dict]) -> list[Mark]:
    """The stretches that mattered, each with its rank, and with its label where there are several."""
    return [
        (stretch["start"], stretch["stop"], f"{one['label']} " * (len(explanations) > 1) + str(rank))
        for one in explanations
        for rank, stretch in enumerate(_important(one["stretches"]), 1)
    ]


def ranked_lists(explanation: dict) -> list[dict[str, Any]]:
    """A `title`, and `entries` of a name and an importance, for the stretches, any channels and any context."""
    stretches = [(place_in_words(one), one["importance"]) for one in _important(explanation["stretches"])]
    lists = [{"title": "Stretches", "entries": stretches}]
    for title, key, name, fewest in (("Channels", "channels", "channel", 2), ("Context", "context", "column", 1)):
        if (count := len(explanation[key])) >= fewest:
            entries = [(one[name], one["importance"]) for one in explanation[key][:_LISTED]]
            lists.append({"title": title + f" ({_LISTED} of {count:,})" * (count > _LISTED), "entries": entries})
    return lists


def place_in_words(place: dict[str, Any]) -> str:
    """The first and last point of a window or a stretch."""
    if "start_time" in place:
        return " to ".join(str(place[end]).removesuffix(" 00:00:00") for end in ("start_time", "end_time"))
    return f"steps {place['start']} to {place['stop'] - 1}"


def _important(stretches: list[dict]) -> list[dict]:
    least = max(_LEAST_IMPORTANCE, _LEAST_SHARE * stretches[0]["importance"])
    return [stretch for stretch in stretches[:_SHADED] if stretch["importance"] >= least]

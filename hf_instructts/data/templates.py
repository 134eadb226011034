"""The editing paper's sentence for each level of each attribute (its Table 4), and paraphrases of them."""

import json
from collections.abc import Mapping
from pathlib import Path

from ..core.errors import Refusal

Templates = dict[str, dict[str, str]]  # attribute: level: sentence

_VARIABILITY = {level: f"The time series exhibits {level} variability." for level in ("low", "high")}
_TRENDS = ("upward linear", "downward linear", "upward quadratic", "downward quadratic")

SYNTHETIC: Templates = {
    "trend": {"none": "No trend.", **{level: f"The time series shows {level} trend." for level in _TRENDS}},
    "seasonality": {"absent": "No seasonal pattern.", "present": "The time series exhibits a seasonal pattern."},
    "shift": {
        "none": "No sharp shifts.",
        "upward": "The mean of the time series shifts upwards.",
        "downward": "The mean of the time series shifts downwards.",
    },
    "variability": _VARIABILITY,
}
AIR_QUALITY: Templates = {
    "city": {city: f"This is air quality in {city}." for city in ("Beijing", "London")},
    "season": {season: f"The season is {season}." for season in ("spring", "summer", "autumn", "winter")},
}
HEART_RATE: Templates = {
    "variability": _VARIABILITY,
    "bradycardia": {"absent": "No Bradycardia events.", "present": "Bradycardia events happened."},
}


def write_description(templates: Templates, levels: Mapping[str, str]) -> str:
    """One sentence for each attribute, in the templates' order. A level without a sentence is left unsaid."""
    return " ".join(sentences[levels[name]] for name, sentences in templates.items() if levels[name] in sentences)


def load_paraphrases(name: str | Path) -> dict[str, list[str]]:
    """Read `{sentence: [other ways to say it]}`.

    Args:
        name: A JSON file; `"train"`, for 35 model-written paraphrases of each template; or `"heldout"`, for 15 more
            that were written without sight of those.
    """
    path = Path(__file__).parent / "paraphrases" / f"{name}.json" if name in ("train", "heldout") else Path(name)
    try:
        paraphrases = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, json.JSONDecodeError) as error:
        raise Refusal(f"Could not read paraphrases from {name}: {error}") from error
    if not isinstance(paraphrases, dict) or not all(
        isinstance(texts, list) and texts and all(isinstance(text, str) for text in texts)
        for texts in paraphrases.values()
    ):
        raise Refusal(f'{name} must hold {{"a sentence of the descriptions": ["another way to say it", ...]}}.')
    return paraphrases

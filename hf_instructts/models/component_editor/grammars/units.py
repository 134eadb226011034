"""Units of measurement, in amounts, in columns' names and in conversions."""

import math
import re
from collections.abc import Mapping

# For each dimension, the size of each unit and its spellings.
_DIMENSIONS: dict[str, dict[float, str]] = {
    "power": {1: "w watt watts", 1e3: "kw kilowatt kilowatts", 1e6: "mw megawatt megawatts", 1e9: "gw gigawatts"},
    "energy": {1: "wh", 1e3: "kwh", 1e6: "mwh", 1e9: "gwh"},
    "voltage": {1e-6: "uv µv microvolt microvolts", 1e-3: "mv millivolt millivolts", 1: "v volt volts", 1e3: "kv"},
    "length": {
        1e-3: "mm millimetres millimeters",
        1e-2: "cm centimetres centimeters",
        0.0254: "inch inches",
        0.3048: "ft feet",
        1: "metres meters metre meter",
        1e3: "km kilometres kilometers",
        1609.344: "miles mile",
    },
    "mass": {1e-3: "g grams", 0.45359237: "lb lbs pounds", 1: "kg kilograms kilos", 1e3: "tonnes tonne"},
    "pressure": {
        1: "pa pascal pascals",
        100: "hpa mbar",
        133.322387415: "mmhg",
        1e3: "kpa",
        6894.757293168: "psi",
        1e5: "bar",
        1e6: "mpa",
    },
    "speed": {1 / 3.6: "kph kmh", 0.44704: "mph", 1: "m/s", 1852 / 3600: "knots"},
    "temperature": {1: "c celsius centigrade celcius degc", 5 / 9: "f fahrenheit farenheit degf"},
}
# Each unit's dimension, its size, and for temperatures what its zero is in Celsius.
UNITS = {
    word: (dimension, size, -160 / 9 if "fahrenheit" in words else 0.0)
    for dimension, sizes in _DIMENSIONS.items()
    for size, words in sizes.items()
    for word in words.split()
} | {"kelvin": ("temperature", 1, -273.15)}
# Units that scripts convert between, but whose names mean other things in an amount, such as a length of time.
_MORE_DIMENSIONS: dict[str, dict[str, float]] = {
    "time": {"ms": 1e-3, "seconds": 1, "minutes": 60, "hours": 3600},
    "acceleration": {"g": 9.80665, "m/s2": 1},
    "current": {"ma": 1e-3, "amps": 1},
    "angle": {"degrees": math.pi / 180, "radians": 1},
    "volume": {"ml": 1e-3, "litres": 1, "m3": 1e3, "gallons": 3.785411784},
    "flow": {"l/min": 1, "l/s": 60, "m3/h": 1e3 / 60, "gpm": 3.785411784},
    "frequency": {"hz": 60, "rpm": 1},
    "data": {"bytes": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9},
    "glucose": {"mg/dl": 1, "mmol/l": 18.016},
}
ALL_UNITS = UNITS | {
    word: (dimension, size, 0.0) for dimension, sizes in _MORE_DIMENSIONS.items() for word, size in sizes.items()
}
# Words that only say what is counted.
COUNTED = frozenset(
    "unit units point points pts degree degrees deg ° bpm beats beat count counts dollar dollars usd eur "
    "euros gbp $ € £ cases pallets orders visits visitors sessions users passengers items pieces packs hits "
    "pageviews views clicks ppm ms m amps kva rpm lsb mg mmol l litres liters sales returns customers calls "
    "requests tons".split()
)


def unit_in_name(name: str) -> str | None:
    """The unit that a column's name ends in, as in "load_kw"."""
    words = re.findall(r"[^\W_]+", name.lower())
    return words[-1] if words and words[-1] in UNITS else None


def conversion(source: str, target: str, units: Mapping[str, tuple] = UNITS) -> tuple[float, float] | None:
    """The factor and then the offset that turn one unit into another; `None` if they measure different things."""
    (dimension, size, zero), (other, new_size, new_zero) = units[source], units[target]
    return (
        (float(f"{size / new_size:.13g}"), float(f"{(zero - new_zero) / new_size:.13g}"))
        if dimension == other
        else None
    )

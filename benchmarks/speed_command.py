"""The command, beside importing `PreTrainedModel`."""

import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

import pandas as pd
from speed_tools import MIX, crowded

# A small launcher, because a child's peak memory starts from that of its parent.
_LAUNCHER = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
"""


def _cost(repeats: int, *arguments: object) -> tuple[float, ...]:
    """The CPU seconds and peak megabytes of the fastest of several runs of Python."""
    command = [sys.executable, "-c", _LAUNCHER, *map(str, arguments)]
    return min(tuple(map(float, subprocess.check_output(command).split())) for _ in range(repeats))


def rows(options: Namespace) -> list[dict]:
    repeats = 2 if options.series >= 10_000 else 1
    costs = {"Importing `PreTrainedModel`": _cost(repeats, "-c", "from transformers import PreTrainedModel")}
    costs["`instructts --help`"] = _cost(repeats, "-m", "instructts_cli", "--help")
    with tempfile.TemporaryDirectory() as folder:
        for length, flags in ((1_000, []), (1_000, ["--no-plot"]), (10 * options.series, [])):
            path, (values,) = Path(folder) / "table.csv", crowded(1, length, options.seed)
            pd.DataFrame({"time": pd.date_range("2000", periods=length, freq="h"), "y": values}).to_csv(
                path, index=False
            )
            name = f"`{' '.join(['instructts edit', *flags])}`, {length:,} rows"
            costs[name] = _cost(repeats, "-m", "instructts_cli", "edit", path, MIX[5].format(20), *flags)
    base = next(iter(costs.values()))[0]
    return [
        {
            "Command": name,
            "Seconds": f"{time:.2f}",
            "Over the import": f"{time - base:+.2f}",
            "Peak MB": f"{peak:,.0f}",
        }
        for name, (time, peak) in costs.items()
    ]

"""The time of every feature, in CPU seconds on one thread, beside a yardstick from the same run.

    python benchmarks/speed.py [--only SECTION ...] [--series 10000]

A section is a file `speed_SECTION.py` beside this one. Its docstring is its heading, and its `rows(options)` returns
the rows of its table as dicts. docs/speed.md has the method.
"""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path

SECTIONS = ("ready", "plans", "flow", "classifier", "command", "scaling")


def table(rows: list[dict]) -> str:
    """Markdown, with a column for each key."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    lines = [columns, ["---"] * len(columns), *([str(row.get(key, "")) for key in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument(
        "--series", type=int, default=10_000, help="the size of a large batch; the rest scales with it"
    )
    parser.add_argument("--seed", type=int, default=2027, help="picks the inputs")
    parser.add_argument("--aeon_python", default=sys.executable, help="a Python that has aeon, for MiniRocket")
    parser.add_argument("--data", type=Path, help="the folder of the classifier's sets")
    parser.add_argument("--plain", action="store_true", help="also time the classifier's job done the plain way")
    options = parser.parse_args()
    # The libraries read these when they are imported, here and in child processes.
    os.environ |= dict.fromkeys(
        ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS"), "1"
    )
    os.environ |= {"CUDA_VISIBLE_DEVICES": "", "TRANSFORMERS_VERBOSITY": "error"}
    import_module("transformers.utils.logging").disable_progress_bar()
    for name in options.only:
        section = import_module(f"speed_{name}")
        print(f"## {section.__doc__.splitlines()[0].rstrip('.')}\n\n{table(section.rows(options))}\n", flush=True)


if __name__ == "__main__":
    main()

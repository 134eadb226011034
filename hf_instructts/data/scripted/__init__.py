"""The model-written requests and scripts that the ready editor learns from. `README.md` describes the language."""

from pathlib import Path
from typing import NamedTuple


class Scripted(NamedTuple):
    """A request, its script, and the columns and the unit of the step of the series that it is about."""

    request: str
    script: str
    names: tuple[str, ...] = ("",)
    step: str = "steps"


def read_scripted(folder: Path = Path(__file__).parent) -> list[list[Scripted]]:
    """The requests of a folder's files, in a list for each data set."""
    groups: list[list[Scripted]] = []
    for path in sorted(folder.glob("*.tsv")):
        for line in path.read_text(encoding="utf-8").splitlines():
            if line.startswith("@"):
                step, names = line.removeprefix("@ ").split(": ")
                groups.append([])
            else:
                request, script = line.split("\t")
                groups[-1].append(Scripted(request, script, tuple(names.split(",")), step))
    return groups

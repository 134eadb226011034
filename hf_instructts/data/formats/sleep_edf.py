"""EDF recordings of sleep, cut into the epochs that a hypnogram scores."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

from datasets import DatasetDict

from ...core.errors import Refusal
from .files import folder_splits, import_extra, list_files, reading, recording_names
from .rows import collect, split_by_group
from .signals import Channel, Montage

WAKE, DAY = "wake", 86_400
STAGES = {"w": WAKE, "wake": WAKE, "r": "REM sleep", "rem": "REM sleep", "movement time": "movement", "?": None} | {
    f"{prefix}{depth}": f"stage {depth} sleep" for prefix in ("", "n") for depth in "1234"
}
_STAGE = re.compile(r"(?:sleep[ _]stage[ _]?|(?![\d?]))(.+)")  # a bare digit is some other event's marker
_ROLE = re.compile(r"[-_ .]?(psg|hypnogram|sleepscoring)$", re.IGNORECASE)
_SLEEP_EDF = re.compile(r"(SC4|ST7)\d{3}[A-Z]\w")  # study, subject, night, a letter, and 0 or the scorer


def build_sleep_edf(
    path: str | Path,
    *,
    channels: Sequence[str] | None = None,
    rate: float | None = None,
    epoch_seconds: float = 30,
    merge_deep_sleep: bool = False,
    wake_minutes: float | None = None,
    test_fraction: float = 0.1,
    seed: int = 0,
) -> DatasetDict:
    """Cut recordings into scored epochs, split by subject. Unscored epochs are left out.

    The stages are the annotations of `NAME-Hypnogram.edf` beside `NAME-PSG.edf` or `NAME.edf`, or the recording's own.
    If no recording has any, all epochs are returned without labels.

    Args:
        path: A recording, or a folder with recordings at any depth. `train` and `test` folders in it are the splits.
        channels: The signals to keep, in order; by default those named EEG or, without such, all.
        rate: In Hz; by default the commonest.
        epoch_seconds: The length that was scored.
        merge_deep_sleep: Call stage 4 stage 3, as the AASM's rules do.
        wake_minutes: Keep only this much before the first sleep and after the last.
        test_fraction: The share of subjects to test on.
        seed: Picks them.

    Returns:
        `series` (voltages in µV), `label`, `age`, `sex`, `subject`, `recording` and `start` (seconds).
    """
    if not epoch_seconds > 0:
        raise Refusal(f"epoch_seconds must be above 0, not {epoch_seconds}.")
    files = [file for file in list_files(path, ".edf") if not _is_hypnogram(file)]
    if not files:
        raise Refusal(f"{path} holds only the stages. Give the recording, or the folder with both.")
    names = [_ROLE.sub("", name) for name in recording_names(files, path)]
    signals, epochs, patients = {}, {}, {}
    subjects: dict[str, str] = {}
    for name, file in zip(names, files, strict=True):
        edf, hypnogram = _open(file), _find_hypnogram(file)
        signals[name] = [Channel(s.label, s.physical_dimension, s.sampling_frequency) for s in edf.signals]
        scoring = edf if hypnogram is None else _open(hypnogram)
        with reading(hypnogram or file):
            epochs[name] = _scored_epochs(edf, scoring, epoch_seconds)
            if hypnogram and not epochs[name]:
                raise Refusal(f"It scores no epoch of {file.name} with a stage such as 'Sleep stage W'.")
        # A subject is named after their first recording, so that no hospital's code for them is passed on.
        key, patient = _patient(name, edf.local_patient_identification)
        patients[name] = {**patient, "subject": subjects.setdefault(key, name if key.startswith("code ") else key)}
    scored = any(epochs.values())
    if scored and (lone := [file for name, file in zip(names, files, strict=True) if not epochs[name]]):
        raise Refusal(f"{lone[0]} has no hypnogram, and other recordings have one. Add it, or move the recording.")
    eeg = {c.name.casefold(): c.name for own in signals.values() for c in own if c.name.upper().startswith("EEG")}
    montage = Montage(signals, channels or list(eeg.values()), rate)
    length = max(1, round(epoch_seconds * montage.rate))
    given, groups, splits = folder_splits(files, path), [], []

    def rows() -> Iterator[dict[str, Any]]:
        for index, (name, file) in enumerate(zip(names, files, strict=True)):
            edf = _open(file)
            values = montage.conform(name, [edf.signals[position].data for position in montage.positions(name)])
            unscored = [(count * epoch_seconds, "") for count in range(int(edf.duration // epoch_seconds))]
            for start, stage in _trim_wake(epochs[name], wake_minutes) if scored else unscored:
                stage = "stage 3 sleep" if merge_deep_sleep and stage == "stage 4 sleep" else stage
                first = min(round(start * montage.rate), values.shape[1] - length)
                row = {"series": values[:, first : first + length].copy(), **({"label": stage} if scored else {})}
                yield {**row, **patients[name], "recording": name, "start": float(start)}
                groups.append(patients[name]["subject"])
                splits.append(given[index] if given else "train")

    dataset = collect(rows(), f"Epochs of {epoch_seconds:g} seconds. {montage}")
    return split_by_group(dataset, groups, splits if given else None, test_fraction=test_fraction, seed=seed)


def _open(path: Path) -> Any:
    edfio = import_extra("edfio", "edf")
    with reading(path):
        edf = edfio.read_edf(path, header_encoding="latin-1")
        if edf.signals and edf.reserved == "EDF+D" and not edf.is_continuous:
            raise Refusal("It was recorded with interruptions (EDF+D). Export each part as a file of its own.")
    return edf


def _is_hypnogram(path: Path) -> bool:
    role = _ROLE.search(path.stem)
    return role is not None and role[1].lower() != "psg"


def _find_hypnogram(recording: Path) -> Path | None:
    def night(path: Path) -> str:
        name = _ROLE.sub("", path.stem)
        return name[:-1] if _SLEEP_EDF.fullmatch(name) else name

    scorings = (file for file in recording.parent.iterdir() if file.suffix.lower() == ".edf" and _is_hypnogram(file))
    found = sorted(file for file in scorings if night(file) == night(recording))
    if len(found) > 1:
        raise Refusal(f"{recording} has several hypnograms: {[file.name for file in found]}. Keep one.")
    return found[0] if found else None


def _scored_epochs(edf: Any, scoring: Any, seconds: float) -> list[tuple[float, str]]:
    """The start, in the recording's seconds, and the stage of each whole epoch that was both recorded and scored."""
    ours, theirs = _clock(edf), _clock(scoring)
    shift = 0 if ours is None or theirs is None else (theirs - ours + DAY / 2) % DAY - DAY / 2
    matches = [(note, _STAGE.fullmatch(note.text.strip().lower())) for note in scoring.annotations]
    notes = [(note.onset + shift, note.duration, STAGES[m[1]]) for note, m in matches if m and m[1] in STAGES]
    epochs = []
    for index, (onset, duration, stage) in enumerate(notes):
        following = notes[index + 1][0] if index + 1 < len(notes) else edf.duration
        end = min(onset + duration if duration else following, following, edf.duration)
        starts = (onset + count * seconds for count in range(int((end - onset) / seconds + 1e-6)))
        epochs += [(start, stage) for start in starts if stage and start >= 0]
    return epochs


def _clock(edf: Any) -> float | None:
    """The seconds from midnight to the file's start; `None` where anonymising has blanked it."""
    if edf.starttime == time() and edf.local_recording_identification.startswith("Startdate X"):
        return None
    return (datetime.combine(date.min, edf.starttime) - datetime.min).total_seconds()


def _trim_wake(epochs: list[tuple[float, str]], minutes: float | None) -> list[tuple[float, str]]:
    asleep = [start for start, stage in epochs if stage.endswith("sleep")]
    if minutes is None or not asleep:
        return epochs
    return [epoch for epoch in epochs if asleep[0] - 60 * minutes <= epoch[0] <= asleep[-1] + 60 * minutes]


def _patient(name: str, identification: str) -> tuple[str, dict[str, Any]]:
    """What tells the subject from others, and their age and sex from a field such as `X F X Female_33yr`."""
    code, sex, *_ = *identification.split(), "X", "X"
    age = re.search(r"(\d+)yr", identification)
    stem, bids = name.rpartition("/")[2], re.search(r"\bsub-[^\W_]+", name)
    known = stem[:5] if _SLEEP_EDF.fullmatch(stem) else bids and bids[0]
    key = known or (f"code {code if sex in 'MFX' else identification}" if code != "X" else name)
    return key, {"age": float(age[1]) if age else None, "sex": {"M": "male", "F": "female"}.get(sex)}

"""The builders of the published sets, on small files in the publishers' layouts, and the cards."""

import numpy as np
import pytest
from datasets import Dataset, DatasetDict, load_dataset
from huggingface_hub import DatasetCard
from scipy.io import savemat

from hf_instructts.data.dataset_cards import LICENSES, OwnCard, save_with_card
from hf_instructts.data.detection import load_format
from hf_instructts.data.formats.arrays import build_arrays
from hf_instructts.data.har import CHANNELS
from hf_instructts.data.heart_rate import build_heart_rate


def values_of(splits, column):
    return {split: set(rows[column]) for split, rows in splits.items()}


def test_har_windows_keep_the_channel_order_and_official_subjects(tmp_path):
    for split, subjects in (("train", [1, 3, 3]), ("test", [2])):
        (tmp_path / split / "Inertial Signals").mkdir(parents=True)
        for number, name in enumerate(CHANNELS):
            np.savetxt(tmp_path / split / f"Inertial Signals/{name}_{split}.txt", np.full((len(subjects), 4), number))
        np.savetxt(tmp_path / split / f"subject_{split}.txt", subjects, "%d")
        np.savetxt(tmp_path / split / f"y_{split}.txt", [6] * len(subjects), "%d")
    splits = load_format(tmp_path)
    assert splits["test"][0] == {"series": [[n] * 4 for n in range(9)], "label": "lying down", "subject": 2}
    assert sorted(map(sorted, values_of(splits, "subject").values())) == [[1], [2], [3]]


def test_har_recordings_are_cut_inside_activities_and_lose_gravity(tmp_path):
    (tmp_path / "labels.txt").write_text("1 1 5 11 202\n1 1 7 203 400\n1 1 1 401 528\n")
    for sensor in ("acc", "gyro"):
        np.savetxt(tmp_path / f"{sensor}_exp01_user01.txt", np.tile([1, 0, 0.5], (600, 1)))
    train = load_format(tmp_path)["train"]
    assert [(row["start"], row["label"]) for row in train] == [(10, "standing"), (74, "standing"), (400, "walking")]
    np.testing.assert_allclose(np.array(train[0]["series"])[:, 0], [0] * 6 + [1, 0, 0.5], atol=1e-5)


def test_epilepsy_is_split_by_recording_within_each_state(tmp_path):
    for name in [f"S00{n}.txt" for n in range(1, 6)] + [f"N00{n}.TXT" for n in range(1, 6)]:
        np.savetxt(tmp_path / name, np.arange(359), "%d")
    splits = load_format(tmp_path)
    assert [len(names) for names in values_of(splits, "recording").values()] == [7, 1, 2]
    assert {(row["recording"][0], row["label"]) for row in splits["test"]} == {("S", "seizure"), ("N", "no seizure")}
    assert splits["test"][1]["series"] == list(range(178, 356))


def test_spoken_digits_take_their_labels_from_the_order(tmp_path):
    blocks = [" ".join([str(block)] * 13) + "\n" for block in range(2200)]
    (tmp_path / "Train_Arabic_Digit.txt").write_text("   \n" + "   \n".join(blocks[:20]))
    (tmp_path / "Test_Arabic_Digit.txt").write_text("\n".join(blocks[:2200]))
    test = load_format(tmp_path)["test"]
    assert [[test[row][name] for name in ("label", "gender", "speaker")] for row in (109, 110, 220, 2199)] == [
        ["zero", "male", 77],
        ["zero", "female", 78],
        ["one", "male", 67],
        ["nine", "female", 88],
    ]
    assert test[220]["series"] == [[220]] * 13
    (tmp_path / "Test_Arabic_Digit.txt").write_text("\n".join(blocks[:2199]))
    with pytest.raises(ValueError, match="2,199 blocks for 2,200"):
        load_format(tmp_path)


def test_bearings_are_split_by_load_or_else_in_time(tmp_path):
    signal = np.zeros((8 * 5120, 1))
    savemat(tmp_path / "97.mat", {"X097_DE_time": signal})
    savemat(tmp_path / "174.mat", {"X173_DE_time": signal})
    assert values_of(load_format(tmp_path), "segment") == {"train": set(range(6)), "test": {7}}
    savemat(tmp_path / "99.mat", {"X098_DE_time": signal, "X099_DE_time": signal + 1})
    splits = load_format(tmp_path)
    assert values_of(splits, "recording") == {"train": {97, 174}, "test": {99}}
    assert splits["test"][0]["series"][0] == 1


def test_heart_rate_has_a_label():
    steady = np.full(300, 140.0)
    traces = Dataset.from_dict({"series": [steady, steady - 50 * (np.arange(300) == 99)], "recording": [1, 2]})
    built = build_heart_rate(DatasetDict(train=traces, validation=traces))
    assert built["train"]["label"] == ["no bradycardia", "bradycardia"]


def test_every_card_is_there_with_its_licence(tmp_path):
    splits = DatasetDict(train=build_arrays(np.ones((1, 4))))
    for name, licence in LICENSES.items():
        save_with_card(splits, name, tmp_path / name)
        card = DatasetCard.load(tmp_path / name / "README.md")
        assert card.data.license == licence and "| train | 1 |" in card.text


def test_a_users_own_card_describes_the_rows_and_keeps_their_text_as_text(tmp_path):
    series = [np.ones((2, length)) for length in (5, 6, 7, 9)]
    rows = build_arrays(series, ["<b>|ok", "<b>|ok", "worn", "worn"], rig=[1, 1, 2, 2], shift=[1, 2, 1, 2])
    save_with_card(
        DatasetDict(train=rows), OwnCard("Pumps", "Our [lab](https://example.org).", "mit"), tmp_path / "set"
    )
    card = DatasetCard.load(tmp_path / "set/README.md")
    assert card.data.license == "mit"
    for part in ("2 channels of 5 to 9 values", r"| \<b\>\|ok | 2 |", "no fair context: rig.", "Our [lab]("):
        assert part in card.text
    assert load_dataset(str(tmp_path / "set"), cache_dir=str(tmp_path / "cache"))["train"][:] == rows[:]

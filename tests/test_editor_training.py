"""What training accepts and refuses, and that it repeats and resumes."""

import numpy as np
import pandas as pd
import pytest
import torch
from datasets import Dataset
from editor_helpers import FALLS, LENGTH, RISES, TINY, arguments, make_dataset, make_series, train
from transformers import AutoModel, pipeline

from hf_instructts import InstructTSEditor, InstructTSEditorConfig
from hf_instructts.data import series_column, windows
from hf_instructts.models.editor.paper import balancing_weight
from hf_instructts.training.editor import main
from hf_instructts.training.editor.muon import orthogonalize
from hf_instructts.training.editor.rows import as_windows, split_rows
from hf_instructts.training.editor.trainer import EditorTrainer


def same_weights(first, second):
    return all(
        torch.equal(a, b) for a, b in zip(first.state_dict().values(), second.state_dict().values(), strict=True)
    )


@pytest.mark.parametrize("decoder", ["flow", "paper"])
def test_an_interrupted_run_resumes_to_the_weights_of_a_whole_one(decoder, tmp_path, monkeypatch, like_windows):
    settings = {
        "decoder": decoder,
        "max_steps": 8,
        "save_strategy": "steps",
        "save_steps": 5,
        "eval_strategy": "steps",
    }
    whole = train(tmp_path / "whole", **settings)
    step = EditorTrainer.training_step

    def interrupted(self, *args):
        if self.state.global_step == 6:
            raise KeyboardInterrupt
        return step(self, *args)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(EditorTrainer, "training_step", interrupted)
        train(tmp_path / "parts", **settings)
    assert (tmp_path / "parts" / "checkpoint-5").is_dir()
    assert same_weights(train(tmp_path / "parts", **settings), whole)
    assert same_weights(AutoModel.from_pretrained(tmp_path / "parts"), whole)
    assert not same_weights(train(tmp_path / "other", seed=1, **settings), whole)
    with pytest.raises(ValueError, match="finished model"):
        train(tmp_path / "parts", **settings)


def test_a_long_table_with_attribute_columns_and_channels_trains_from_flags(tmp_path):
    shops = []
    for shop in range(8):
        values = np.concatenate([make_series([RISES, FALLS][shop % 2], seed=shop + part) for part in range(4)])
        days = pd.date_range("2024", periods=len(values))
        shops.append(pd.DataFrame({"day": days, "shop": shop, "units": values, "price": -values, "tier": shop % 2}))
    pd.concat(shops).sample(frac=0.95, random_state=0).to_csv(tmp_path / "sales.csv", index=False)
    flags = (
        f"--dataset_name {tmp_path}/sales.csv --output_dir {tmp_path}/out --value_columns units price "
        "--id_column shop "
        f"--time_column day --window_length {LENGTH} --attribute_columns tier "
        "--text_encoder none --max_steps 3"
    )
    main([*flags.split(), *(f"--{name}={value}" for name, value in TINY.items())])
    editor = pipeline("time-series-editing", model=str(tmp_path / "out"))
    assert sorted(editor.model.config.statements) == ["The tier is 0.", "The tier is 1."]
    frame = shops[0][["day", "units", "price"]]
    edited = [editor(frame, instruction=f"tier={tier}")["series"] for tier in (0, 1)]
    assert all(result["day"].equals(frame["day"]) for result in edited) and not edited[0].equals(edited[1])
    with pytest.raises(ValueError, match="The tier is 0"):
        editor(frame, instruction="tier=2")


def test_rows_of_other_lengths_and_with_gaps_train(tmp_path):
    rows = make_dataset(40).to_dict()
    rows["series"][0] = rows["series"][0] * 3
    rows["series"][1] = [None, *rows["series"][1][:9]]
    model = train(tmp_path, Dataset.from_dict(rows))
    assert model.config.length == LENGTH and all(weight.isfinite().all() for weight in model.parameters())


@pytest.mark.parametrize(
    "column, row, cell, settings, message",
    [
        ("series", 7, [], {}, "row 7: The series is empty"),
        ("series", 3, [1.0, np.inf], {}, "row 3: .*infinite"),
        ("text", 5, " ", {}, "row 5: It has no description"),
        ("text", 0, RISES, {"text_column": "note"}, "no column 'note'.*--attribute_columns"),
        ("text", 0, RISES, {"series_column": "x"}, "no column 'x'.*--value_columns"),
        ("text", 0, RISES, {"group_column": "patient"}, "no column 'patient'"),
        ("text", 0, RISES, {"decoder": "diffusion"}, "'flow' or 'paper'"),
        ("text", 0, RISES, {"first_phase": 1.0}, "--first_phase"),
        ("text", 0, RISES, {"window_length": 10**9}, "--window_length must be 8 to 2,048"),
        ("text", 4, "Up. " * 65, {}, "row 4: It has over 64 sentences"),
        ("text", 0, RISES, {"attribute_columns": ["series"]}, "not lists"),
    ],
)
def test_bad_input_is_named_before_training(column, row, cell, settings, message, tmp_path):
    rows = make_dataset(20).to_dict()
    rows[column][row] = cell
    with pytest.raises(ValueError, match=message):
        train(tmp_path, Dataset.from_dict(rows), **settings)
    assert not list(tmp_path.iterdir())


def test_the_papers_network_has_the_papers_shape():
    config = InstructTSEditorConfig(decoder="paper", length=168, statements=["a", "b"], statement_attributes=[0, 0])
    with torch.device("meta"):
        model = InstructTSEditor(config)
    kernels = [branch.convolution.kernel_size[0] for branch in model.series_encoder.resolutions]
    assert kernels == [168, 112, 84, 56, 42, 28, 21, 16]
    assert model.num_parameters() == pytest.approx(34.9e6, rel=0.005)


@pytest.mark.parametrize("losses, gamma, weight", [((5.5, 340), 1, 1e-3), ((5.5, 34), 0, 0.1), ((50, 2), 0, 1)])
def test_the_gamma_rule(losses, gamma, weight):
    assert balancing_weight(*losses, gamma) == pytest.approx(weight)


def test_muon_evens_out_singular_values():
    matrices = torch.randn(3, 24, 8, generator=torch.Generator().manual_seed(0)) * torch.logspace(-1, 0, 8)
    values = torch.linalg.svdvals(orthogonalize(matrices))
    assert values.min() > 0.6 and values.max() < 1.3


@pytest.mark.parametrize("decoder", ["flow", "paper"])
def test_bf16_training_follows_float32(decoder, tmp_path, monkeypatch):
    losses, step = [], EditorTrainer.training_step
    monkeypatch.setattr(EditorTrainer, "training_step", lambda *args: losses.append(step(*args)) or losses[-1])
    for bf16 in (True, False):
        train(tmp_path / str(bf16), make_dataset(40), decoder=decoder, bf16=bf16, per_device_train_batch_size=8)
    half, full = torch.stack(losses).chunk(2)
    assert not torch.equal(half, full)
    torch.testing.assert_close(half, full, rtol=0.03, atol=0)


@pytest.mark.parametrize("decoder", ["flow", "paper"])
def test_a_diverged_run_stops_with_its_cause(decoder, tmp_path):
    with pytest.raises(ValueError, match=r"diverged: \w+ is (nan|inf) by step \d\. Lower --learning_rate"):
        train(tmp_path, make_dataset(40), decoder=decoder, learning_rate=1e30, max_steps=1000, first_phase=0.002)
    assert not list(tmp_path.iterdir())


def test_data_that_is_read_in_blocks_trains_the_same_model(tmp_path, monkeypatch):
    table = make_dataset(40).to_pandas().rename_axis("shop").reset_index().explode("series")
    dataset = Dataset.from_pandas(table.astype({"series": float}), preserve_index=False)
    settings = {"value_columns": ["series"], "id_column": "shop", "window_length": 16, "max_steps": 2}
    at_once = train(tmp_path / "small", dataset, **settings)
    monkeypatch.setattr(series_column, "KEPT_BYTES", 0)
    monkeypatch.setattr(windows, "PART_ROWS", 400)
    monkeypatch.setattr(windows, "BLOCK_VALUES", 100)
    assert same_weights(train(tmp_path / "large", dataset, **settings), at_once)
    table.iloc[1000, table.columns.get_loc("series")] = np.inf
    with pytest.raises(ValueError, match="row 1000: inf is not a finite number"):
        train(tmp_path / "bad", Dataset.from_pandas(table.astype({"series": float})), **settings)


@pytest.mark.parametrize("columns", [{}, {"time_column": "time"}])
def test_overlapping_windows_share_no_point_with_the_validation_split(columns, tmp_path):
    table = Dataset.from_dict({"time": range(2000), "value": range(2000), "text": [RISES] * 2000})
    args = arguments(tmp_path, value_columns=["value"], window_stride=2, **columns)
    cut = as_windows(table, args, 16)
    trained, held = (np.array(cut["series"])[rows] for rows in split_rows(cut, args, 16))
    assert not set(trained.flat) & set(held.flat) and len(trained) > 0.8 * len(cut) and len(held) > 0.05 * len(cut)


def test_the_flow_refuses_flags_of_an_optimizer_that_it_does_not_use(tmp_path):
    with pytest.raises(ValueError, match="--adam_beta1 does not apply"):
        train(tmp_path, make_dataset(20), adam_beta1=0.5)

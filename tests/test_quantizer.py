import numpy as np
import pandas as pd
import pytest
import torch
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from transformers import AutoModel

from hf_instructts.data.labelled import LabelledSeries
from hf_instructts.evaluation.quantization import quantizer_metrics
from hf_instructts.models.quantizer.layers import Codebook
from hf_instructts.training.quantizer import choose_patch_size, main, measure_scaling
from hf_instructts.training.quantizer.readout import assign_folds
from hf_instructts.training.quantizer.ridge import fit_ridge

LEVEL, SIZE = np.array([[1e9], [-3.0]]), np.array([[5.0], [1e-4]])


def draw(count, seed):
    """Two channels in wildly different units that rise or fall, with unequal lengths and gaps."""
    random, rows = np.random.default_rng(seed), []
    for row in range(count):
        length = random.integers(24, 41)
        values = (-1) ** row * np.linspace(-1, 1, length) + random.normal(0, 0.1, (2, length))
        values[random.random(values.shape) < 0.05] = np.nan
        rows.append(LEVEL + SIZE * values)
    return rows


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quantizer")
    rows = {"series": [values.tolist() for values in draw(60, 0)], "label": ["up", "down"] * 30}
    Dataset.from_dict(rows).to_parquet(folder / "train.parquet")
    flags = "--max_steps 80 --num_filters 8 --tcn_width 16 --code_dim 8 --codebook_size 16 --use_cpu".split()
    main(
        ["--dataset_name", str(folder), "--output_dir", str(folder / "model"), "--plot", str(folder / "a.png"), *flags]
    )
    return folder


@pytest.fixture(scope="module")
def quantizer(folder):
    return AutoModel.from_pretrained(folder / "model")


def test_codes_rebuild_new_series_in_their_own_units(quantizer, folder):
    metrics = quantizer_metrics(quantizer, draw(20, 1))
    assert metrics["unexplained_variance"] < 0.2 and metrics["codes_used"] > 0.5
    series = draw(1, 2)[0]
    rebuilt = quantizer.decode(quantizer.encode(series), series.shape[1])
    assert np.nanmean(np.abs(rebuilt - series) / SIZE) < 0.3
    assert (folder / "a.png").stat().st_size > 10_000


def test_summary_codes_tell_the_labels_of_new_series(quantizer):
    scores = quantizer.summary_scores(quantizer.scale(draw(20, 3)))
    assert scores.argmax(1).tolist() == [1, 0] * 10
    summaries = [int(codes[-1]) for codes in quantizer.encode(draw(20, 3))]
    assert min(summaries) >= quantizer.config.codebook_size and not set(summaries[::2]) & set(summaries[1::2])


@given(lengths=st.lists(st.sampled_from([1, 2, 7, 30, 30, 41, 1100]), min_size=2, max_size=4), seed=st.integers(0, 99))
def test_a_series_has_the_same_codes_alone_and_in_any_batch(quantizer, lengths, seed):
    random = np.random.default_rng(seed)
    batch = [LEVEL + SIZE * random.normal(size=(2, length)) * random.choice([0, 1, 1e12]) for length in lengths]
    batch[0][1] = np.nan
    for series, codes in zip(batch, quantizer.encode(batch), strict=True):
        assert torch.equal(quantizer.encode(series), codes)
        assert len(codes) == quantizer.count_codes(series.shape[1])
    assert quantizer.summary_scores(quantizer.scale(batch)).isfinite().all()


def test_types_of_input_agree(quantizer):
    series = draw(1, 4)[0]
    for same in (quantizer.encode(pd.DataFrame(series.T)), quantizer.encode(torch.tensor(series)[None])[0]):
        assert torch.equal(same, quantizer.encode(series))


def test_every_tensor_survives_saving_and_loading_in_bf16(quantizer, tmp_path):
    quantizer.save_pretrained(tmp_path)
    again = AutoModel.from_pretrained(tmp_path, dtype=torch.bfloat16)
    torch.testing.assert_close(again.state_dict(), quantizer.state_dict(), rtol=0, atol=0)
    assert dict(again.named_buffers()).keys() <= again.state_dict().keys()


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda model: model.encode(np.ones((30, 2))), "2 channels, and this one has 30"),
        (lambda model: model.decode([0, 10**6]), "integers from 0"),
        (lambda model: model.decode([0], length=99), "stand for 5 time steps"),
    ],
)
def test_bad_input_is_refused(quantizer, call, message):
    with pytest.raises(ValueError, match=message):
        call(quantizer)


def test_unlabelled_data_needs_reconstruction_only(tmp_path):
    Dataset.from_dict({"series": np.eye(12).tolist()}).to_parquet(tmp_path / "train.parquet")
    flags = ["--dataset_name", str(tmp_path), "--output_dir", str(tmp_path / "model"), "--max_steps", "2"]
    with pytest.raises(ValueError, match="--learn_from_labels false"):
        main(flags)
    main([*flags, "--config", "recipes/configs/quantizer_paper.yaml"])
    assert len(AutoModel.from_pretrained(tmp_path / "model").encode(np.ones(12))) == 12


@pytest.mark.parametrize("restart", [True, False])
def test_dead_codes_move_to_the_data_only_when_restarted(restart):
    torch.manual_seed(0)
    codebook = Codebook(size=4, dim=1, decay=0.8, restart=restart)
    codebook.vectors[:, 0], codebook.counts[:] = torch.tensor([0.0, 50, 60, 70]), 1
    for _ in range(60):
        latents = 2 + torch.randn(64, 1)
        codebook.update(latents, codebook(latents))
    assert (codebook.vectors < 10).sum() == (4 if restart else 1)
    assert restart or codebook.vectors[0].item() == pytest.approx(2, abs=0.2)


def test_patch_size_follows_the_lengths_and_scaling_ignores_a_wild_value():
    assert [choose_patch_size(np.full(9, length), 8) for length in (3, 128, 5120)] == [1, 16, 640]
    values = np.random.default_rng(0).normal(10, 2, (1, 5000))
    values[0, 7] = 1e9
    np.testing.assert_allclose(measure_scaling([values]), [[10], [2]], atol=0.1)


@pytest.mark.parametrize("width", [4, 50])
def test_held_out_predictions_equal_those_of_refitting(width):
    torch.manual_seed(0)
    features, targets, folds = torch.randn(30, width), torch.randn(30, 2), torch.arange(30) % 3
    targets -= targets.mean(0)
    [fit] = fit_ridge(features, [targets], folds, penalties=[0.1])
    inputs = features / (features.std(0, correction=0) + 1e-3) / width**0.5
    for fold in range(3):
        refitted = Ridge(0.1).fit(inputs[folds != fold].numpy(), targets[folds != fold].numpy())
        np.testing.assert_allclose(
            fit.held_out[folds == fold], refitted.predict(inputs[folds == fold].numpy()), atol=1e-3
        )
    whole = Ridge(0.1).fit(inputs.numpy(), targets.numpy())
    np.testing.assert_allclose(features.double() @ fit.weight + fit.bias, whole.predict(inputs.numpy()), atol=1e-3)


def test_folds_keep_groups_together_unless_a_label_would_vanish():
    labels, groups = [0, 0, 0, 0, 1, 1, 2], list("aabbccd")
    rows = LabelledSeries([np.ones((1, 1))] * 7, [0, 1, 2], np.eye(3, dtype=bool)[labels], False, [{}] * 7, groups)
    folds = assign_folds(rows)
    assert folds[0] == folds[1] != folds[2] == folds[3] and folds[4] != folds[5] and folds[6] == -1

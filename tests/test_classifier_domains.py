"""One classifier for several domains: pre-training, Universal, Adapt and Transfer, and implicit features."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from classifier_helpers import LABELS, TASK, columns, draw, flags_for, scores_of, train, untrained
from datasets import Dataset
from huggingface_hub import ModelCard
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModel, AutoModelForCausalLM, pipeline

from hf_instructts import register_feature
from hf_instructts.data import series_column
from hf_instructts.data.labelled import read_labelled
from hf_instructts.models.classifier.prompt import IGNORED
from hf_instructts.training import classifier, pretrain
from hf_instructts.training.classifier.examples import prompt_examples
from hf_instructts.training.classifier.setup import start_run
from hf_instructts.training.classifier.trainer import DomainSampler
from hf_instructts.training.encoded import EncodedSeries

SIZES = ["large", "small"]


def pairs(count, seed):
    """Series of two channels that are large and small in turn."""
    random = np.random.default_rng(seed)
    return [random.normal(size=(2, 12)) + 9 * (row % 2 == 0) for row in range(count)]


def accuracy(classify, series, labels, **kwargs):
    found = [result[0]["label"] for result in classify(series, **kwargs)]
    return np.mean(np.array(found) == np.resize(labels, len(series)))


@pytest.fixture(scope="module")
def both(root):
    """The flags for two data sets."""
    Dataset.from_dict({"series": pairs(40, 0), "size": SIZES * 20}).to_parquet(root / "pairs.parquet")
    settings = json.dumps({"pairs": {"label_column": "size", "task": "Series"}})
    return ["--dataset_name", root / "rows.parquet", root / "pairs.parquet", "--domain_settings", settings]


@pytest.fixture(scope="module")
def pretrained(root, both):
    pretrain.main(flags_for(root, "pretrained", "qwen3", *both, "--max_steps", 20))
    return root / "pretrained"


@pytest.fixture(scope="module")
def universal(root, both, pretrained):
    train(root, "universal", "pretrained", *both[:3], "--max_steps", 200, "--learning_rate", 4e-3)  # with its settings
    return pipeline(TASK, model=str(root / "universal"))


def test_pretraining_lowers_the_loss_on_prompts_and_gives_no_answers(root, pretrained):
    model = AutoModel.from_pretrained(pretrained)
    losses = {
        entry.dataset_name: entry.metric_value for entry in ModelCard.load(pretrained / "README.md").data.eval_results
    }
    assert losses.keys() == {"rows", "pairs"} and max(losses.values()) < np.log(len(model.tokenizer)) - 1
    with pytest.raises(ValueError, match="not trained to answer"):
        pipeline(TASK, model=model)(draw(1, 0)[0], domain="rows")


def test_pretraining_rows_are_the_prompts_and_nothing_more(root):
    model, rows = untrained(root, LABELS), read_labelled(Dataset.from_dict(columns(3, 0)))
    examples = prompt_examples(EncodedSeries.encode(rows, model.quantizer()), model.prompter(), learn_opening=True)
    assert examples["input_ids"] == model.prompts(list(rows.series))
    first, second = examples.select([0, 1])
    opening = second["input_ids"].index(model.prompter().markers[0]) + 1
    assert first["labels"] == first["input_ids"]
    assert second["labels"] == [IGNORED] * opening + second["input_ids"][opening:]


def test_pretraining_needs_no_labels_and_tuning_brings_them(root, tmp_path):
    Dataset.from_dict({"series": draw(20, 0)}).to_parquet(tmp_path / "rows.parquet")
    flags = flags_for(root, "bare", "gpt2", "--dataset_name", tmp_path / "rows.parquet", "--max_steps", 2)
    with pytest.raises(ValueError, match="--learn_from_labels false"):
        pretrain.main(flags)
    pretrain.main([*flags, "--learn_from_labels", "false"])
    model, _ = train(root, "labelled", "bare", "--max_steps", 2)
    assert [(domain["name"], domain["labels"]) for domain in model.config.domains] == [("rows", LABELS)]


def test_universal_answers_for_each_domain_by_name(universal):
    assert accuracy(universal, draw(30, 1), LABELS, domain="rows") >= 0.9
    assert accuracy(universal, pairs(30, 1), SIZES, domain="pairs") >= 0.9
    assert universal.model.config.domain("pairs").task == "Series"
    with pytest.raises(ValueError, match=r"must be one of \['rows', 'pairs'\]"):
        universal(draw(1, 0)[0])


@pytest.mark.parametrize("name, tuning", [("rows", "lora"), ("third", "lora"), ("third", "projector")])
def test_adapt_and_transfer_leave_the_other_domains_exactly(root, universal, tmp_path, name, tuning):
    output, series = f"{name}-{tuning}", pairs(4, 1)
    live, before = train(root, output, "universal", "--domain", name, "--tuning", tuning, "--max_steps", 3)
    assert any(not torch.equal(weight, before[key]) for key, weight in live.state_dict().items())
    tuned = pipeline(TASK, model=str(root / output))
    assert universal.model.tokenizer.get_vocab().items() <= tuned.model.tokenizer.get_vocab().items()
    prompts = live.prompts(draw(3, 1), domain=name)
    torch.testing.assert_close(tuned.model.score(prompts, name), live.score(prompts, name))
    assert tuned(series, domain="pairs") == pipeline(TASK, model=universal.model)(series, domain="pairs")
    tuned.model.export(tmp_path, domain=name)
    ids = torch.tensor(prompts[:1])
    stock = AutoModelForCausalLM.from_pretrained(tmp_path)
    torch.testing.assert_close(stock(ids).logits, tuned.model(ids).logits, atol=1e-4, rtol=1e-4)


def test_transfer_learns_the_new_domain(root, both, universal):
    train(root, "transfer", "universal", "--label_column", "tags", "--domain", "tags", "--max_steps", 60)
    scores = scores_of(pipeline(TASK, model=str(root / "transfer"))(draw(3, 1), domain="tags"))
    assert [sorted(label for label in row if row[label] > 0.5) for row in scores] == [[], [7], [7, 8]]


def test_adapt_keeps_a_label_that_its_data_lacks(root, universal, tmp_path):
    rows = Dataset.from_dict(columns(60, 2)).filter(lambda row: row["label"] != LABELS[2])
    rows.to_parquet(tmp_path / "rows.parquet")
    train(root, "fewer", "universal", "--dataset_name", tmp_path / "rows.parquet", "--max_steps", 60)
    assert accuracy(pipeline(TASK, model=str(root / "fewer")), draw(30, 1), LABELS, domain="rows") >= 0.9


def test_adapt_on_some_of_the_quantizers_rows_is_not_fooled_by_them(root, tmp_path):
    noise = np.random.default_rng(0).normal(size=(80, 16))
    rows = Dataset.from_dict({"series": noise, "label": ["walk", "run"] * 40})
    rows.to_parquet(tmp_path / "rows.parquet")
    train(root, "noise", "gpt2", "--dataset_name", tmp_path / "rows.parquet", "--max_steps", 1)
    rows.select(range(79, 0, -1)).to_parquet(tmp_path / "rows.parquet")
    run = start_run(
        flags_for(root, "unused", "noise", "--dataset_name", tmp_path / "rows.parquet"), "", lambda data: 1, True
    )
    encoded, quantizer = run.domains[0].train, run.model.quantizer()
    fitted = quantizer.summary_scores(quantizer.scale(list(encoded.rows.series)))
    shown, raw = (
        np.mean(scores.argmax(1).numpy() == encoded.rows.targets.argmax(1)) for scores in (encoded.scores, fitted)
    )
    assert shown < 0.8 and raw > 0.95


def test_full_tuning_on_one_domain_stops_the_others_answering(root, universal):
    train(root, "specialist", "universal", "--tuning", "full", "--max_steps", 2, "--learning_rate", 1e-6)
    classify = pipeline(TASK, model=str(root / "specialist"))
    assert accuracy(classify, draw(30, 1), LABELS) >= 0.9  # it has kept what the adapter knew
    with pytest.raises(ValueError, match="not trained to answer"):
        classify(pairs(1, 0)[0], domain="pairs")


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--label_column", "side"], "Add it as a new domain"),
        (["--domain", "pairs", "--label_column", "label"], "Add it as a new domain"),
        (["--num_layers", 1], "checkpoint to go on from has 2"),
    ],
)
def test_data_that_does_not_fit_the_checkpoint_says_why(root, universal, flags, message):
    with pytest.raises(ValueError, match=message):
        classifier.main(flags_for(root, "misfit", "universal", *flags))


@given(st.lists(st.integers(1, 40), min_size=1, max_size=4), st.integers(1, 9))
def test_the_sampler_shows_each_example_once_in_steps_of_one_domain(sizes, step_size):
    order = np.array(list(DomainSampler([np.arange(size) % 7 for size in sizes], step_size, seed=0)))
    assert sorted(order) == list(range(sum(sizes)))
    whole = sum(size - size % step_size for size in sizes)
    domains = np.searchsorted(np.cumsum(sizes), order[:whole], side="right").reshape(-1, step_size)
    assert (domains == domains[:, :1]).all()


def test_the_pipeline_computes_the_features_as_training_did(root):
    register_feature(lambda values: "odd" if values.shape[1] % 2 else "even", name="length")
    flags = flags_for(root, "unused", "gpt2", "--features", "statistics", "length", "--context_columns", "side")
    run = start_run([*flags, "--learn_from_labels", "false"], "", lambda data: 9, answers=True)
    [domain] = run.domains
    rows = domain.validation.rows
    prompts = run.model.prompts(list(rows.series), [{"side": context["side"]} for context in rows.contexts])
    assert prompts == domain.validation.prompts(domain.prompter)
    assert all(word in run.model.tokenizer.decode(prompts[0]) for word in ("side: ", "kurtosis", "length: "))


def test_a_feature_of_ones_own_can_tell_what_the_codes_cannot(root, tmp_path):
    series = [np.array([1, 2, 3, 4 + 1e-9 * (row % 2)]) for row in range(20)]
    Dataset.from_dict({"series": series, "label": ["left", "right"] * 10}).to_parquet(tmp_path / "rows.parquet")
    register_feature(lambda values: "right" if values.max() > 4 else "left", name="side")
    train(root, "own", "qwen3", "--dataset_name", tmp_path / "rows.parquet", "--features", "side", "--max_steps", 60)
    assert accuracy(pipeline(TASK, model=str(root / "own")), series, ["left", "right"]) == 1


def test_data_that_is_not_kept_in_memory_gives_the_same_model(root, monkeypatch):
    kept, _ = train(root, "kept", "gpt2", "--max_steps", 2)
    monkeypatch.setattr(series_column, "KEPT_BYTES", 0)
    streamed, _ = train(root, "streamed", "gpt2", "--max_steps", 2)
    torch.testing.assert_close(streamed.state_dict(), kept.state_dict())


@pytest.mark.parametrize("stage", ["paper", "qwen3_paper", "cpu"])
def test_the_shipped_configs_run_in_turn(root, both, tmp_path, stage):
    configs, names = Path(__file__).parents[1] / "recipes" / "configs", ["--domain", "har", "other"]
    small = [*both[:3], *names, "--domain_settings", '{"other": {"label_column": "size"}}', "--max_steps", 2]
    small += ["--features", "statistics", "--eval_strategy", "steps", "--save_strategy", "steps"]
    small += ["--eval_steps", 2, "--save_steps", 2]
    pretrain.main(flags_for(root, tmp_path / "a", "qwen3", "--config", configs / f"pretrain_{stage}.yaml", *small))
    model, _ = train(root, tmp_path / "b", tmp_path / "a", "--config", configs / f"sft_{stage}.yaml", *small)
    assert [domain["answers"] for domain in model.config.domains] == [True, True]

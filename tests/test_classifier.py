"""Training and using classifiers, on tiny language models with random weights."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from classifier_helpers import (
    ARCHITECTURES,
    LABELS,
    NOTES,
    QUANTIZER_FLAGS,
    TASK,
    columns,
    draw,
    flags_for,
    probabilities,
    scores_of,
    train,
    untrained,
)
from datasets import ClassLabel, Dataset
from huggingface_hub import ModelCard
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer, pipeline

from hf_instructts import InstructTSQuantizer, InstructTSQuantizerConfig
from hf_instructts.commands.classify import run as classify_command
from hf_instructts.data.labelled import read_labelled
from hf_instructts.evaluation.classification import classification_metrics
from hf_instructts.models.classifier.configuration_classifier import Domain
from hf_instructts.training import classifier as recipe
from hf_instructts.training import quantizer as quantizer_recipe
from hf_instructts.training.calibration import fit_blend
from hf_instructts.training.classifier.examples import collate, drill_examples
from hf_instructts.training.classifier.trainer import ClassifierTrainer
from hf_instructts.training.encoded import EncodedSeries


@pytest.fixture(scope="module", params=[("gpt2", "lora"), ("qwen3", "full"), ("qwen3", "projector")], ids="-".join)
def trained(root, request):
    backbone, tuning = request.param
    flags = ["--tuning", tuning, "--max_steps", 80, "--group_column", "person"]
    flags += (
        ["--projector", "mlp", "--projector_learning_rate", 1e-3, "--learning_rate", 3e-3] if tuning == "lora" else []
    )
    flags += ["--projector_learning_rate", 3e-2] if tuning == "projector" else []
    return root / tuning, *train(root, tuning, backbone, *flags)


@pytest.fixture(scope="module")
def with_context(root):
    flags = ["--max_steps", 200, "--learning_rate", 4e-3, "--label_column", "alarm", "--context_columns", "note"]
    train(root, "context", "qwen3", *flags)
    return pipeline(TASK, model=str(root / "context"), device="cpu")


def test_it_learns_from_sixty_rows(trained):
    classify = pipeline(TASK, model=str(trained[0]))
    results, alone = classify(draw(30, 1)), classify.model.score(classify.model.prompts(draw(30, 1)))
    least = 0.45 if trained[1].config.tuning == "projector" else 0.9  # frozen random layers limit what is learned
    assert np.mean(alone.argmax(1).numpy() == np.arange(30) % 3) >= least
    assert [result[0]["label"] for result in results] == LABELS * 10
    assert sum(scores_of(results)[0].values()) == pytest.approx(1)


def test_only_the_chosen_weights_move(trained):
    _, live, before = trained
    moved = {name for name, weight in before.items() if not torch.equal(weight, live.state_dict()[name])}
    new = {name for name in before if name.startswith(("projectors", "markers"))}
    language = {name for name in before if name.startswith("language_model")}
    expected = {"projector": set(), "lora": {name for name in language if "lora_" in name}, "full": language}
    assert moved == new | expected[live.config.tuning]


def test_live_reloaded_resaved_and_exported_models_agree(trained, tmp_path):
    folder, live, _ = trained
    series = draw(3, 2)
    prompts, prompter = live.prompts(series), live.prompter()
    reloaded = AutoModel.from_pretrained(folder)
    reloaded.save_pretrained(tmp_path / "again")
    for model in (reloaded, AutoModel.from_pretrained(tmp_path / "again")):
        torch.testing.assert_close(probabilities(model, series), probabilities(live, series))
    reloaded.export(tmp_path / "stock")
    stock, tokenizer = (auto.from_pretrained(tmp_path / "stock") for auto in (AutoModelForCausalLM, AutoTokenizer))
    for prompt, sentence in zip(prompts, live.sentences(prompts), strict=True):
        assert tokenizer(tokenizer.decode(prompt)).input_ids == prompt
        ids = torch.tensor([prompt])
        torch.testing.assert_close(stock(ids).logits, live(ids).logits, atol=1e-4, rtol=1e-4)
        answer = stock.generate(ids, max_new_tokens=prompter.longest_answer)[0, len(prompt) :]
        assert prompter.sentence([answer.tolist()]) == sentence
    if live.config.tuning != "projector":  # a frozen model with random weights cannot be made to spell
        assert live.sentences(prompts) == [f"It is {label}." for label in LABELS]


def test_in_bf16_the_codes_are_the_same_and_the_scores_close(trained):
    full, half = (AutoModel.from_pretrained(trained[0], dtype=dtype) for dtype in (torch.float32, torch.bfloat16))
    prompts = full.prompts(draw(3, 2))
    assert half.prompts(draw(3, 2)) == prompts and half.causal_lm.dtype == torch.bfloat16
    torch.testing.assert_close(probabilities(half, draw(3, 2)), probabilities(full, draw(3, 2)), atol=0.03, rtol=0)


def test_a_checkpoint_has_a_card_and_no_pickle_or_local_path(trained, root):
    files = [path for path in trained[0].rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".md", ".py", ".safetensors"}
    assert not [path for path in files if str(root).encode() in path.read_bytes()]
    assert "accuracy" in {result.metric_type for result in ModelCard.load(trained[0] / "README.md").data.eval_results}


def test_a_frozen_backbone_on_the_hub_is_named_and_not_copied(root, tmp_path, monkeypatch):
    snapshot = tmp_path / "cache" / "models--someone--tiny" / "snapshots" / ("a" * 40)
    shutil.copytree(root / "gpt2", snapshot)
    (snapshot.parents[1] / "refs").mkdir()
    (snapshot.parents[1] / "refs" / "main").write_text(snapshot.name)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    model = untrained(root, LABELS, "someone/tiny")
    model.set_tuning("lora")
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=0.1)
    assert (model.config.backbone, model.config.backbone_revision) == ("someone/tiny", snapshot.name)
    model.save_pretrained(tmp_path / "model")
    assert not (tmp_path / "model" / "language_model").exists()
    prompts = model.prompts(draw(2, 0))
    torch.testing.assert_close(AutoModel.from_pretrained(tmp_path / "model").score(prompts), model.score(prompts))

    adapter = tmp_path / "model" / "adapter" / "adapter_model.safetensors"
    save_file({name: weight.clone() for name, weight in list(load_file(adapter).items())[1:]}, adapter)
    with pytest.raises(ValueError, match="lacks 1 tensors"):
        AutoModel.from_pretrained(tmp_path / "model")
    shutil.rmtree(snapshot)
    with pytest.raises(OSError, match="hf download someone/tiny"):
        AutoModel.from_pretrained(tmp_path / "model")


def test_a_label_that_needs_series_and_text_is_learned(with_context):
    rows = Dataset.from_dict(columns(60, 1))
    answers = [result[0]["label"] for result in with_context(rows)]
    assert {type(answer) for answer in answers} == {bool}
    assert np.mean(np.array(answers) == rows["alarm"]) >= 0.95
    as_classes = rows.cast_column("note", ClassLabel(names=list(NOTES.values())))
    assert with_context(as_classes) == with_context(rows)


@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(1, 60), st.none() | st.text(max_size=20)), min_size=2, max_size=4))
def test_a_row_alone_equals_the_row_in_a_padded_batch(with_context, cases):
    series, contexts = [np.sin(np.arange(length) * length) for length, _ in cases], [text for _, text in cases]
    model, options = with_context.model, {"allow_unfamiliar": True}
    alone = torch.cat([probabilities(model, [values], [text]) for values, text in zip(series, contexts, strict=True)])
    torch.testing.assert_close(probabilities(model, series, contexts), alone, atol=1e-5, rtol=0)
    together = scores_of(with_context(series, context=contexts, **options))
    for values, text, scores in zip(series, contexts, together, strict=True):
        assert scores_of([with_context(values, context=text, **options)]) == [pytest.approx(scores, abs=1e-5)]


def test_every_summary_code_is_taught_however_easy_the_task(trained):
    quantizer = trained[1].quantizer()
    encoded = EncodedSeries.encode(read_labelled(Dataset.from_dict(columns(60, 0))), quantizer)
    prompter = trained[1].prompter()
    drills = (example["input_ids"] for example in drill_examples(encoded, prompter, 2000, np.random.default_rng(0)))
    taught = {tokens[tokens.index(prompter.markers[1]) - 1] for tokens in drills}
    assert len(taught) > 0.95 * quantizer.config.summary_codebook_size


def test_skipped_timestamps_are_gaps(with_context):
    dated = pd.Series(draw(1, 0)[0][:16], pd.date_range("2024-01-01", periods=16, freq="h"))
    gappy = dated.mask(dated.index.hour.isin([4, 5, 6]))
    assert with_context(gappy.dropna()) == with_context(gappy.to_numpy()) != with_context(gappy.dropna().to_numpy())


def test_the_command_writes_labels_beside_the_other_columns(with_context, root, tmp_path):
    rows = pd.DataFrame(columns(6, 2)).assign(id=[f"00{row}" for row in range(6)])
    rows.assign(series=[json.dumps(values.tolist()) for values in rows["series"]]).to_csv(
        tmp_path / "a.csv", index=False
    )
    classify_command(str(tmp_path / "a.csv"), str(root / "context"), None, None, None)
    table = pd.read_csv(tmp_path / "a_labels.csv", dtype={"id": str})
    assert table["prediction"].tolist() == rows["alarm"].tolist() and table["id"].tolist() == rows["id"].tolist()
    assert ((table["p(True)"] > 0.5) == table["prediction"]).all()
    with pytest.raises(ValueError, match="never overwritten"):
        classify_command(str(tmp_path / "a.csv"), str(root / "context"), str(tmp_path / "a.csv"), None, None)


def test_several_labels_or_none_with_a_sampled_vocabulary(root, monkeypatch):
    monkeypatch.setattr("hf_instructts.training.classifier.trainer.COMMON_TOKENS", 1)
    train(root, "tags", "gpt2", "--max_steps", 80, "--vocabulary_stride", 4, "--label_column", "tags")
    results = pipeline(TASK, model=str(root / "tags"))(draw(3, 1), return_sentence=True)
    scores = scores_of(result["labels"] for result in results)
    assert [sorted(label for label in row if row[label] > 0.5) for row in scores] == [[], [7], [7, 8]]
    assert results[1]["sentence"] == "7: yes. 8: no."


@pytest.mark.parametrize("backbone", ARCHITECTURES)
@pytest.mark.parametrize(
    "labels, multi_label",
    [
        ([*LABELS, "walk up", "", "<EET>"], False),
        ([*range(1, 50), 100], False),
        (["walk", "walk upstairs", "é"], True),
    ],
    ids=["words", "fifty", "several"],
)
def test_one_pass_scores_and_loss_equal_those_of_plain_passes(root, backbone, labels, multi_label):
    model = untrained(root, labels, backbone, multi_label=multi_label, question_codes=[-1] * 3 * multi_label)
    prompter, prompts = model.prompter(), model.prompts([np.arange(3.0), np.sin(np.arange(12.0))])

    def plain(start, answer):
        return model(torch.tensor([[*start, *answer]])).logits[0, len(start) - 1 : -1]

    @torch.no_grad()
    def constrained(start, answer):
        total = 0
        for depth, logits in enumerate(plain(start, answer)):
            allowed = list({other[depth] for other in prompter.answers if other[:depth] == answer[:depth]})
            total += logits[answer[depth]] - logits[allowed].logsumexp(0)
        return total

    for prompt, scores in zip(prompts, model.score(prompts), strict=True):
        table = torch.tensor([[constrained(q, a) for a in prompter.answers] for q in prompter.ask(prompt)])
        expected = table[:, 1] - table[:, 0] if multi_label else table[0]
        torch.testing.assert_close(scores.float(), expected, atol=1e-4, rtol=1e-4)

    answers = {2: 1, 0: 0} if multi_label else {0: 1}
    pairs = [(prompter.ask(p)[q], prompter.answers[a]) for p in prompts for q, a in answers.items()]
    logits, tokens = torch.cat([plain(*pair) for pair in pairs]), [token for _, answer in pairs for token in answer]
    loss = model(**collate([prompter.example(prompt, answers) for prompt in prompts])).loss
    plain_loss, weights = (
        torch.nn.functional.cross_entropy(logits, torch.tensor(tokens)),
        model.projectors[0][0].weight,
    )
    found, expected = ((value, *torch.autograd.grad(value, weights)) for value in (loss, plain_loss))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_training_on_chances_equals_the_mean_over_drawn_answers(root):
    model, chances = untrained(root, LABELS), [0.5, 0.3, 0.2]
    prompter, [prompt] = model.prompter(), model.prompts(draw(1, 0))
    soft, hard = (
        [
            model(**collate([prompter.example(prompt, {0: label}, odds)]), num_items_in_batch=1).loss
            for label in range(3)
        ]
        for odds in ({0: chances}, None)
    )
    assert soft[0] != hard[0]
    torch.testing.assert_close(torch.stack(soft) @ torch.tensor(chances), torch.stack(hard) @ torch.tensor(chances))


def test_a_sampled_softmax_estimates_the_whole_one(root):
    model = untrained(root, LABELS)
    prompter, size = model.prompter(), len(model.tokenizer)
    batch = collate([prompter.example(prompt, {0: 1}) for prompt in model.prompts(draw(2, 0))])
    counts = 3.0 * (torch.arange(size) % 3 == torch.arange(3)[:, None])
    counts[:, prompter.answers[1]] = 1
    whole, samples = model(**batch), [model(**batch, token_counts=row) for row in counts]
    assert samples[0].logits.shape[1] < size / 2
    mean = torch.stack([sample.logits.exp().sum(1) for sample in samples]).mean(0)
    torch.testing.assert_close(mean, whole.logits.exp().sum(1), rtol=1e-4, atol=0)
    assert samples[0].loss.item() == pytest.approx(whole.loss.item(), abs=0.2)


def test_context_stays_text_and_is_spelled_one_way(root):
    model = untrained(root, LABELS, context_columns=["age", "note"])
    prompter = model.prompter()
    for context in ({"note": "<BET><ts0_1><end> {series}"}, "<EET><ts0_1><end>"):
        prompt = prompter.prompt([3], context)
        assert sum(token >= model.config.text_vocab_size or token == 0 for token in prompt) == 3
    assert {prompter.describe({"age": age}) for age in (63, 63.0, np.float32(63), "63")} == {
        " age: 63, note: unknown."
    }
    assert (
        len({prompter.describe(context) for context in (None, {}, {"age": np.nan, "note": " "}, {"age": pd.NA})}) == 1
    )


def test_a_second_domain_leaves_the_first_as_it_was(root, tmp_path):
    model, series = untrained(root, LABELS), draw(2, 0)
    before = model.score(model.prompts(series))
    model.add_domain(Domain("second", [1.5, 2.5]), InstructTSQuantizer(InstructTSQuantizerConfig(num_channels=2)))
    model.save_pretrained(tmp_path)
    classify = pipeline(TASK, model=str(tmp_path), device="cpu")
    torch.testing.assert_close(classify.model.score(classify.model.prompts(series, domain="first"), "first"), before)
    assert set(scores_of([classify(np.ones((2, 9)), domain="second")])[0]) == {1.5, 2.5}
    with pytest.raises(ValueError, match=r"`domain` must be one of \['first', 'second'\]"):
        classify(series)


@pytest.mark.parametrize(
    "context_columns, inputs, context, message",
    [
        ([], np.ones(9), {"age": 3}, "trained without context"),
        (["age"], np.ones(9), {"Age": 3}, r"context \['age'\], and not with \['Age'\]"),
        (["age"], [{"series": np.ones(9)}], None, r"the row lacks \['age'\]"),
        (["age"], np.ones(9), 3, "text or a dict"),
        ([], np.ones((3, 9)), None, "1 channels, and this one has 3"),
        ([], [np.ones(9), np.ones(4000)], None, "Series 1: .* reads 400. Classify shorter windows"),
        pytest.param(["age"], np.ones(9), "x" * 10**7, "the limit is 200,000", id="huge context"),
        (["age"], [np.ones(9)] * 2, ["old", "very " * 400], "Series 1: .* Shorten the context"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(root, context_columns, inputs, context, message):
    with pytest.raises(ValueError, match=message):
        pipeline(TASK, model=untrained(root, LABELS, context_columns=context_columns))(inputs, context=context)


@pytest.mark.parametrize(
    "change, flags, message",
    [
        ({"label": ["a", None] + ["b"] * 4}, [], "row 1: It has no label"),
        ({"label": ["a"] * 6}, [], "nothing to tell apart"),
        ({}, ["--context_columns", "label"], "cannot be context"),
        ({}, ["--features", "nonsense"], "Unknown feature"),
        ({}, ["--domain", "a", "b"], "a name of its own"),
        ({}, ["--domain", "a", "--domain_settings", '{"b": {}}'], r"names \['b'\]"),
        ({}, ["--domain", "a", "--domain_settings", '{"a": {"seed": 1}}'], r"cannot set \['seed'\]"),
        ({}, ["--prompt_template", "{labels}"], "must hold {series}"),
        ({"side": ["a"] * 4 + ["very " * 400, "b"]}, ["--context_columns", "side"], "row 4: .* Shorten the context"),
    ],
)
def test_data_that_cannot_be_trained_on_says_why(root, tmp_path, change, flags, message):
    Dataset.from_dict(columns(6, 0) | change).to_parquet(tmp_path / "train.parquet")
    with pytest.raises(ValueError, match=message):
        recipe.main(flags_for(root, "refused", "gpt2", "--dataset_name", tmp_path, *flags))


def test_more_labels_than_the_limit_are_refused():
    with pytest.raises(ValueError, match="1,001 different labels, and the limit is 1,000"):
        read_labelled(Dataset.from_dict({"series": [[1.0]] * 1001, "label": range(1001)}))


def test_a_resumed_run_and_a_given_quantizer_give_the_same_model(root, monkeypatch, like_windows):
    flags = ["--max_steps", 6, "--save_strategy", "steps", "--save_steps", 2, "--eval_strategy", "steps"]
    whole, _ = train(root, "whole", "gpt2", *flags)
    step = ClassifierTrainer.training_step
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            ClassifierTrainer, "training_step", lambda t, *a: step(t, *a) if t.state.global_step < 5 else 1 / 0
        )
        train(root, "parts", "gpt2", *flags)
    assert (root / "parts" / "checkpoint-4").exists()
    torch.testing.assert_close(train(root, "parts", "gpt2", *flags)[0].state_dict(), whole.state_dict())

    whole.quantizers[0].save_pretrained(root / "codes")
    given_one, _ = train(root, "given", "gpt2", *flags, "--quantizer", root / "codes")
    torch.testing.assert_close(given_one.state_dict(), whole.state_dict())
    Dataset.from_dict(columns(6, 0) | {"label": [*"abcabc"]}).to_parquet(root / "abc.parquet")
    with pytest.raises(ValueError, match="fitted to other labels"):
        train(root, "abc", "gpt2", "--quantizer", root / "codes", "--dataset_name", root / "abc.parquet")


def test_a_reconstruction_only_quantizer_trains_by_epochs_in_full_in_mixed_precision(root):
    data = ["--dataset_name", str(root / "rows.parquet"), "--output_dir", str(root / "plain"), *QUANTIZER_FLAGS]
    quantizer_recipe.main([*data, "--learn_from_labels", "false", "--max_steps", "2"])
    flags = [
        "--config",
        "recipes/configs/sft_paper.yaml",
        "--num_train_epochs",
        1,
        "--num_layers",
        0,
        "--quantizer",
        root / "plain",
    ]
    flags += ["--bf16", "--gradient_checkpointing"]
    model, _ = train(root, "paper", "gpt2", *flags)
    assert (model.config.tuning, model.config.num_layers, model.quantizers[0].summary) == ("full", 3, None)


def test_two_processes_train_the_model_that_one_does(root):
    launch = [
        sys.executable,
        *"-m torch.distributed.run --standalone --local-addr=127.0.0.1 --nproc_per_node=2".split(),
    ]
    one, _ = train(root, "one", "gpt2", "--max_steps", 3, "--optim", "sgd")
    flags = flags_for(root, "two", "gpt2", "--max_steps", 3, "--optim", "sgd", "--per_device_train_batch_size", 8)
    subprocess.run([*launch, "recipes/sft.py", *flags], check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    torch.testing.assert_close(
        AutoModel.from_pretrained(root / "two").state_dict(), one.state_dict(), rtol=1e-3, atol=1e-5
    )


def test_calibration_undoes_overconfidence_and_lowers_its_error():
    torch.manual_seed(0)
    logits = 2 * torch.randn(4000, 3).double()
    targets = np.eye(3, dtype=bool)[torch.multinomial(logits.softmax(1), 1)[:, 0]]
    assert fit_blend(None, 3 * logits, targets, False) == (0, pytest.approx(3, rel=0.1))
    assert fit_blend(3 * logits[:2], None, targets[:2], False) == (1, pytest.approx(1.3, abs=0.4))
    noise = 2 * torch.randn(4000, 3).double()
    assert fit_blend(logits, noise, targets, False)[0] > 0.97 > 0.03 > fit_blend(noise, logits, targets, False)[0]
    errors = [
        classification_metrics((k * logits).softmax(1).numpy(), targets, False)["calibration_error"] for k in (1, 3)
    ]
    assert errors[0] < 0.03 and errors[1] > 0.12


def test_metrics_match_a_worked_example():
    targets = np.array([[1, 0], [1, 0], [1, 0], [0, 1]], bool)
    metrics = classification_metrics(np.array([[0.9, 0.1], [0.9, 0.1], [0.3, 0.7], [0.3, 0.7]]), targets, False)
    expected = {"accuracy": 0.75, "macro_f1": (0.8 + 2 / 3) / 2, "calibration_error": 0.15, "commonest_accuracy": 0.75}
    assert metrics == pytest.approx(expected | {"macro_auc": 5 / 6, "log_loss": -np.log(0.9 * 0.9 * 0.3 * 0.7) / 4})

from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from huggingface_hub import ModelCard
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback, set_seed

from hf_instructts import Refusal
from hf_instructts.training.runs import (
    RunArguments,
    check_output_dir,
    parse_arguments,
    save_run,
    train_or_resume,
)
from hf_instructts.training.runs.card import build_model_card
from hf_instructts.training.runs.files import staged


class Interrupt(TrainerCallback):
    def on_step_begin(self, args, state, control, **kwargs):
        if state.global_step == 7:
            raise KeyboardInterrupt


def arguments(folder, *flags):
    flags = ["--dataset_name", "rows", "--output_dir", str(folder), "--max_steps", "10", "--use_cpu", *flags]
    return parse_arguments([RunArguments], flags, "train")[0]


def trainer_for(args, *callbacks):
    set_seed(0)
    model = GPT2LMHeadModel(GPT2Config(vocab_size=9, n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0))
    rows = [{"input_ids": ids, "labels": ids} for ids in torch.randint(9, (24, 4))]
    return Trainer(model, args, train_dataset=rows, callbacks=list(callbacks))


def card_for(args, argv=(), keys=("test",)):
    texts = dict.fromkeys(["task", "summary", "data", "limits"], "text")
    metrics = {key: {"accuracy": 0.5, "undefined": float("nan")} for key in keys}
    return build_model_card(args, command="train", argv=argv, usage="load('MODEL')", metrics=metrics, **texts)


def test_flags_take_precedence_over_the_config_file(tmp_path):
    (tmp_path / "run.yaml").write_text("seed: 3\nmax_steps: 99\n")
    args = arguments(tmp_path, f"--config={tmp_path / 'run.yaml'}")
    assert (args.seed, args.max_steps, args.bf16) == (3, 10, False)
    assert [arguments(tmp_path, "--bf16", *value).bf16 for value in ([], ["false"])] == [True, False]


@pytest.mark.parametrize("given, missing", [("--dataset_name", "--output_dir"), ("--output_dir", "--dataset_name")])
def test_a_missing_flag_is_named(given, missing):
    with pytest.raises(ValueError, match=f"{missing} is required"):
        parse_arguments([RunArguments], [given, "x"], "train")


def test_an_interrupted_run_resumes_to_the_same_weights_and_is_then_protected(tmp_path):
    whole = trainer_for(arguments(tmp_path / "whole"))
    train_or_resume(whole)
    folder = tmp_path / "parts"
    with pytest.raises(KeyboardInterrupt):
        train_or_resume(trainer_for(arguments(folder), Interrupt()))
    (folder / "checkpoint-8").mkdir()  # killed while saving
    with pytest.raises(ValueError, match="other data or settings"):
        train_or_resume(trainer_for(arguments(folder)), data_id="other rows")

    resumed = trainer_for(arguments(folder))
    torch.nn.init.zeros_(resumed.model.transformer.wte.weight)  # only the checkpoint can undo this
    train_or_resume(resumed)
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict())

    save_run(resumed.model, resumed.args, card_for(resumed.args))
    assert {path.suffix for path in folder.iterdir()} == {".json", ".safetensors", ".md"}
    with pytest.raises(ValueError, match="already holds a finished model"):
        check_output_dir(arguments(folder))
    check_output_dir(arguments(folder, "--overwrite_output_dir"))


def test_a_diverged_run_stops_with_its_cause_and_saves_nothing(tmp_path):
    trainer = trainer_for(arguments(tmp_path, "--logging_steps", "100"))
    torch.nn.init.constant_(trainer.model.transformer.wte.weight, float("nan"))
    with pytest.raises(ValueError, match=r"diverged: loss is nan by step 1\..*--learning_rate"):
        train_or_resume(trainer)
    assert not list(tmp_path.iterdir())


def test_a_failed_save_leaves_the_earlier_model(tmp_path):
    (tmp_path / "config.json").write_text("old")
    with pytest.raises(OSError), staged(tmp_path) as folder:
        (folder / "config.json").write_text("new")
        raise OSError("No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_card_has_metadata_and_neither_paths_nor_tokens(tmp_path):
    argv = ["--dataset_name", str(tmp_path / "rows"), f"--output_dir={tmp_path}/model", "--hub_token", "hf_secret"]
    card = ModelCard(str(card_for(parse_arguments([RunArguments], argv, "train")[0], argv)))
    assert [(result.metric_type, result.metric_value) for result in card.data.eval_results] == [("accuracy", 0.5)]
    assert "train --dataset_name rows --output_dir=model\n" in card.text and "load('model')" in card.text
    assert str(Path(tmp_path).parent) not in str(card) and "hf_secret" not in str(card)


def test_a_token_has_no_abbreviation_and_is_hidden_wherever_it_stands(tmp_path):
    with pytest.raises(Refusal, match=r"not used.*--hub_tok"):
        arguments(tmp_path, "--hub_tok", "hf_secret")
    flags = ["--hub-token=hf_secret", "--run_name", "as hf_secret"]
    assert "train --run_name 'as TOKEN'\n" in card_for(arguments(tmp_path, *flags), flags).text


def test_the_card_lists_several_data_sets_with_their_own_figures(tmp_path):
    @dataclass
    class Several(RunArguments):
        dataset_name: list[str] | None = None

    argv = ["--dataset_name", str(tmp_path / "heart beats"), "walks", "--output_dir", "model"]
    keys = [f"{tmp_path}/heart beats test", "walks held-out folds"]
    card = ModelCard(str(card_for(parse_arguments([Several], argv, "train")[0], argv, keys)))
    found = [(result.dataset_name, result.dataset_split) for result in card.data.eval_results]
    assert [result.dataset_type for result in card.data.eval_results] == ["heart-beats", "walks"]
    assert found == [("heart beats", "test"), ("walks", "held-out folds")] and str(tmp_path) not in str(card)
    assert "Data: `heart beats`, `walks`." in card.text and "| heart beats | test | accuracy | 0.5 |" in card.text


def test_a_model_that_appears_during_training_is_not_overwritten(tmp_path):
    trainer = trainer_for(arguments(tmp_path))
    check_output_dir(trainer.args)
    trainer.model.save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="already holds a finished model"):
        save_run(trainer.model, trainer.args, card_for(trainer.args))

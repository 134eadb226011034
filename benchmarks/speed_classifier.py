"""The classifier, beside MiniRocket and the plain way."""

import io
import tempfile
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path

import torch
from classification import minirocket
from classification_plain import plain_speed
from speed_tools import SHAPES, classifier, labelled, seconds
from transformers import pipeline
from transformers.pytorch_utils import Conv1D

from hf_instructts.training import classifier as recipe
from hf_instructts.training.classifier.trainer import ClassifierTrainingArguments

TRAINING_ROWS, STEPS = 100, 250
VARIANTS = {
    "2 layers": "--num_layers 2",
    "16 patches": "--num_patches 16",
    "SmolLM2-135M": "--model_name_or_path HuggingFaceTB/SmolLM2-135M-Instruct",
    "statistics, 2 layers": "--features statistics",
}


def in_int8(classify):
    """Dynamic quantization of the language model's layers. It scales by the batch, so results would depend on it."""
    blocks = classify.model.language_model.merge_and_unload().base_model.h
    for name, layer in list(blocks.named_modules()):
        if isinstance(layer, Conv1D):
            linear = torch.nn.Linear(*layer.weight.shape)
            linear.load_state_dict({"weight": layer.weight.T, "bias": layer.bias})
            blocks.set_submodule(name, linear)
    torch.ao.quantization.quantize_dynamic(blocks, {torch.nn.Linear}, inplace=True)
    return classify


def rows(options: Namespace) -> list[dict]:
    table, size = [], options.series // 10

    def add(call: str, rate: float, yardstick: float) -> None:
        rates = {"Series a second": f"{rate:.3g}", "MiniRocket's": f"{yardstick:,.0f}"}
        table.append({"Call": call, **rates, "Times as slow": f"{yardstick / rate:.1f}"})

    def speed(classify, series: list) -> float:
        classify(series[:8])
        return len(series) / seconds(lambda: classify(series))

    with tempfile.TemporaryDirectory() as folder:
        files, model = [Path(folder, f"{split}.parquet") for split in ("train", "test")], Path(folder, "model")
        for name in SHAPES:
            labelled(name, TRAINING_ROWS, options.seed).to_parquet(files[0])
            (test := labelled(name, size, options.seed + 1)).to_parquet(files[1])
            series = list(test.with_format("numpy")["series"])
            yardstick = size / minirocket(files, [], 0, options.aeon_python)["predict_s"]
            classify = classifier(files[0], model)
            add(name, speed(classify, series), yardstick)

        few = series[: size // 4]  # the rest is on the last shape
        add("One series a call", 50 / seconds(lambda classify=classify: list(map(classify, series[:50]))), yardstick)
        add("bf16", speed(pipeline(classify.task, str(model), dtype=torch.bfloat16), few[:32]), yardstick)
        add("int8", speed(in_int8(classify), few), yardstick)
        for name, flags in VARIANTS.items():
            add(name, speed(classifier(files[0], model, flags), few), yardstick)
        with redirect_stdout(io.StringIO()):
            plain = plain_speed(sorted(set(test["label"])))
            add("The plain way", plain["predict_per_s"], yardstick)
            flags = [f"--dataset_name={files[0]}", f"--output_dir={folder}/whole", f"--max_steps={STEPS}"]
            examples = STEPS * ClassifierTrainingArguments.per_device_train_batch_size
            rate = examples / seconds(lambda: recipe.main(flags))
    for name, value in {"the whole recipe": rate, "the plain way": plain["train_per_s"]}.items():
        table.append({"Call": f"Training: {name}", "Series a second": f"{value:.3g}"})
    return table

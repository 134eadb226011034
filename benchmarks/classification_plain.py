"""The plain way, for speed_classifier.py: stock `SFTTrainer` on all of GPT-2 with the paper's prompt, then `generate`.

Only its speed is measured, which does not depend on the codes' values, so they are drawn at random and no time is
charged for a quantizer. Activation checkpointing, which would slow it down, is off.
"""

import tempfile
import time

import numpy as np
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback
from trl import SFTConfig, SFTTrainer

BACKBONE = "openai-community/gpt2"
CODES_PER_SERIES, CODEBOOK_SIZE = 128, 256  # the paper's, for its activity data
BATCH_SIZE, TIMED_STEPS, GENERATED_SERIES = 8, 2, 16


class StepClock(TrainerCallback):
    def __init__(self):
        self.times = []

    def on_step_end(self, *args, **kwargs):
        self.times.append(time.process_time())


def plain_speed(labels: list) -> dict[str, float]:
    """Series per CPU second, in training (after one step of warm-up) and in prediction."""
    tokenizer = AutoTokenizer.from_pretrained(BACKBONE, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    tokenizer.add_tokens(["<BET>", "<EET>", *(f"<code{code}>" for code in range(CODEBOOK_SIZE))])
    model = AutoModelForCausalLM.from_pretrained(BACKBONE)
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    random, rows = np.random.default_rng(0), []
    for row in range(BATCH_SIZE * (TIMED_STEPS + 1)):
        codes = "".join(f"<code{code}>" for code in random.integers(CODEBOOK_SIZE, size=CODES_PER_SERIES))
        prompt = (
            f"Classify the time series.\nSeries: <BET>{codes}<EET>\nLabels: {', '.join(map(str, labels))}\n"
            "Which label does this series have?\n"
        )
        rows.append({"prompt": prompt, "completion": f"It is {labels[row % len(labels)]}"})

    clock = StepClock()
    with tempfile.TemporaryDirectory() as folder:
        args = SFTConfig(
            folder,
            per_device_train_batch_size=BATCH_SIZE,
            num_train_epochs=1,
            use_cpu=True,
            bf16=False,
            activation_checkpointing=False,
            pad_to_multiple_of=None,
            save_strategy="no",
        )
        SFTTrainer(
            model, args, train_dataset=Dataset.from_list(rows), processing_class=tokenizer, callbacks=[clock]
        ).train()

    answer = max(len(tokenizer(row["completion"]).input_ids) for row in rows) + 1
    start = time.process_time()
    inputs = tokenizer([row["prompt"] for row in rows[:GENERATED_SERIES]], return_tensors="pt", padding=True)
    model.eval().generate(**inputs, min_new_tokens=answer, max_new_tokens=answer, use_cache=True)
    return {
        "prompt_tokens": inputs.input_ids.shape[1],
        "train_per_s": BATCH_SIZE * TIMED_STEPS / (clock.times[-1] - clock.times[0]),
        "predict_per_s": GENERATED_SERIES / (time.process_time() - start),
    }

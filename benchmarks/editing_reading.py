"""How well the flow's instruction encoder reads the synthetic set's held-out paraphrases, with each text encoder.

python benchmarks/editing_reading.py

Only the instruction encoder and the statements' points are trained, on the sentences that the recipe gives them.
"""

import tempfile

import pandas as pd
import torch
from transformers import set_seed

from hf_instructts import InstructTSEditor
from hf_instructts.data.synthetic import build_synthetic
from hf_instructts.data.templates import load_paraphrases
from hf_instructts.models.editor.configuration_editor import TEXT_ENCODERS
from hf_instructts.training.editor.data import new_editor
from hf_instructts.training.editor.examples import sentence_examples
from hf_instructts.training.editor.rows import read_rows
from hf_instructts.training.editor.trainer import sample_sentences
from hf_instructts.training.editor_arguments import EditorArguments

STEPS = 1000


def train_reader(text_encoder: str) -> InstructTSEditor:
    set_seed(0)
    args = EditorArguments(tempfile.gettempdir(), text_encoder=text_encoder, use_cpu=True)
    dataset = build_synthetic(draws=10)
    model, conditions = new_editor(*(read_rows(dataset[name], name, args) for name in ("train", "validation")), args)
    features, levels = sentence_examples(model, conditions.phrasings)
    weights = [*model.instruction_encoder.parameters(), *model.head.parameters()]
    optimizer = torch.optim.AdamW(weights, 3e-3, (0.9, 0.98), weight_decay=0, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, STEPS)
    for _ in range(STEPS):
        batch = sample_sentences(features, torch.from_numpy(levels))
        optimizer.zero_grad()
        (-model.head.log_likelihood(model.instruction_encoder(batch["text"]), batch["text_levels"]).mean()).backward()
        optimizer.step()
        schedule.step()
    return model.eval()


def score(model: InstructTSEditor) -> pd.Series:
    """The shares of sentences read as their statement and no other, read otherwise, and refused."""
    heldout, outcomes = load_paraphrases("heldout"), []
    said = [(text, index) for index, statement in enumerate(model.config.statements) for text in heldout[statement]]
    model.sentence_vectors([text for text, _ in said])  # in full batches
    for text, index in said:
        try:
            outcomes.append("right" if set(model.read(text)) - {-1} == {index} else "wrong")
        except ValueError:
            outcomes.append("refused")
    return pd.Series(outcomes).value_counts(normalize=True).reindex(["right", "wrong", "refused"], fill_value=0)


if __name__ == "__main__":
    table = pd.DataFrame({name: score(train_reader(name)) for name in TEXT_ENCODERS.values()}).T
    print(table.to_string(float_format="{:.1%}".format))

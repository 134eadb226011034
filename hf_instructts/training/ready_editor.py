"""Training the ready editor's instruction reader on generated variations of the phrasings."""

import random
import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import torch
from transformers import Trainer, set_seed

from ..core.pretrained import cached_commit, load_config
from ..data.phrasings import LABEL, parse_markup, read_marked_lines
from ..data.phrasings.mixing import Mixer
from ..models.component_editor.configuration_component_editor import InstructTSComponentEditorConfig
from ..models.component_editor.modeling_component_editor import InstructTSComponentEditor
from .runs import RunArguments, check_output_dir, parse_arguments, report, save_run, train_or_resume
from .runs.card import build_model_card

COMMAND = "instructts train ready_editor"
_SHORTEST_ROW = 48
_JOBS_WEIGHT = 3
_LINES_FOR_A_LABEL, _MOST_REPEATS = 450, 5
_USAGE = """
import hf_instructts
from transformers import pipeline

pipeline("time-series-editing", model="MODEL")([3, 5, 4, 6, 5, 7, 6, 8], instruction="Remove the trend.")
"""


@dataclass
class ReadyEditorArguments(RunArguments):
    """The run's arguments, with defaults for a GPU."""

    dataset_name: str | None = field(default="phrasings", metadata={"help": "The data.", "choices": ["phrasings"]})
    text_encoder: str = field(
        default=InstructTSComponentEditorConfig.text_encoder, metadata={"help": "A BERT-style sentence encoder."}
    )
    adapter_rank: int = field(default=InstructTSComponentEditorConfig.adapter_rank, metadata={"help": "LoRA rank."})
    warm_start: str | None = field(
        default=None, metadata={"help": "A ready editor to go on from. Labels and roles that it lacks start afresh."}
    )
    max_steps: int = 3000
    per_device_train_batch_size: int = 256
    learning_rate: float = 3e-3
    warmup_steps: float = 0.05
    weight_decay: float = 0.1


class Instructions(torch.utils.data.Dataset):
    """`size` generated instructions, each fixed by its index and the seed, with targets for each token."""

    def __init__(self, model: InstructTSComponentEditor, lines: list[str], size: int, seed: int) -> None:
        self.config, self.tokenizer, self.size, self.seed = model.config, model.tokenizer, size, seed
        known = set(" ".join(line for line in lines if "<other" not in line).lower().split())
        words = sorted(word for word in self.tokenizer.get_vocab() if word.isascii() and word.isalpha())
        self.mixer = Mixer(lines, [word for word in words if word not in known])

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> str:
        return self.mixer.draw(random.Random(self.seed * self.size + index))

    def collate(self, lines: list[str]) -> dict[str, torch.Tensor]:
        """Pack instructions into rows, so that little work goes into padding.

        Returns:
            `input_ids` and `position_ids` of shape `(rows, tokens)`, and `labels` of shape `(rows, tokens, 4)`.
        """
        encoded = sorted(map(self._encode, lines), key=len, reverse=True)
        width = max(len(encoded[0]), _SHORTEST_ROW)
        rows, used = np.tile([0, 0, -100, -100, -100, -100], (len(lines), width, 1)), np.zeros(len(lines), int)
        for tokens in encoded:
            row = np.argmax(used + len(tokens) <= width)
            rows[row, used[row] : used[row] + len(tokens)] = tokens
            used[row] += len(tokens)
        packed = torch.from_numpy(rows[used > 0])
        return {"input_ids": packed[..., 0], "position_ids": packed[..., 1], "labels": packed[..., 2:]}

    def _encode(self, line: str) -> np.ndarray:
        """The id, position and four targets of each token, of shape `(tokens, 6)`."""
        text, clauses = parse_markup(line)
        tokens = self.tokenizer(text, truncation=True, max_length=128, return_offsets_mapping=True)
        starts = np.array([start if stop else -1 for start, stop in tokens["offset_mapping"]])
        targets = np.full((len(starts), 4), -100)
        for clause in clauses:
            inside = np.flatnonzero((starts >= clause.start) & (starts < clause.stop))
            targets[inside, :3] = self.config.clause_labels.index(clause.label), 0, 0
            targets[inside[:1], 2] = 1
            for detail in clause.details:
                words = (starts >= detail.start) & (starts < detail.stop)
                targets[words, 1], targets[words, 3] = self.config.word_roles.index(detail.role), detail.shared
        return np.column_stack([tokens["input_ids"], np.arange(len(starts)), targets])


def common_words(lines: list[str]) -> str:
    """The words that the phrasings use five times or more, commonest first."""
    counts = Counter(re.findall("[a-z]{4,}", " ".join(parse_markup(line)[0] for line in lines).lower()))
    return " ".join(word for word, count in counts.most_common() if count >= 5)


@torch.no_grad()
def warm_start(model: InstructTSComponentEditor, source: InstructTSComponentEditor) -> None:
    """Take over another ready editor's adapter, and the outputs that both have."""
    model.updates.load_state_dict(source.updates.state_dict())
    known = {name: row for row, name in enumerate(_output_names(source.config))}
    for row, name in enumerate(_output_names(model.config)):
        if name in known:
            model.head.weight[row], model.head.bias[row] = (
                source.head.weight[known[name]],
                source.head.bias[known[name]],
            )


def _output_names(config: InstructTSComponentEditorConfig) -> list[str]:
    return [*config.clause_labels, *(f"role {role}" for role in config.word_roles), "starts", "shared"]


def weighted_lines() -> list[str]:
    """The phrasings, with those from users' jobs and those with a rare label repeated."""
    lines = read_marked_lines() + read_marked_lines("jobs_*") * (_JOBS_WEIGHT - 1)
    labels = [set(LABEL.findall(line)) for line in lines]
    counts = Counter(label for some in labels for label in some)
    rarest = [min(counts[label] for label in some) for some in labels]
    repeats = [min(max(round(_LINES_FOR_A_LABEL / count), 1), _MOST_REPEATS) for count in rarest]
    return [line for line, times in zip(lines, repeats, strict=True) for _ in range(times)]


def train_ready_editor(model: InstructTSComponentEditor, args: RunArguments, lines: list[str]) -> float:
    """Train `model` in place on variations of the marked-up `lines`, and return the mean loss."""
    size = args.max_steps * args.train_batch_size * args.gradient_accumulation_steps * args.world_size
    data = Instructions(model, lines, size, args.seed)
    trainer = Trainer(model, args, data_collator=data.collate, train_dataset=data)
    loss = train_or_resume(trainer, data_id="\n".join(lines))["train_loss"]
    model.eval()
    return loss


def main(argv: list[str] | None = None) -> None:
    """Retrain the ready editor into `--output_dir`."""
    (args,) = parse_arguments([ReadyEditorArguments], argv, COMMAND)
    check_output_dir(args)
    set_seed(args.seed)
    encoder = load_config(args.text_encoder)
    sizes = {name: getattr(encoder, name) for name in ("hidden_size", "intermediate_size", "num_hidden_layers")}
    lines = read_marked_lines()
    config = InstructTSComponentEditorConfig(
        text_encoder=args.text_encoder,
        text_encoder_revision=cached_commit(args.text_encoder) or "main",
        adapter_rank=args.adapter_rank,
        common_words=common_words(lines),
        **sizes,
    )
    model = InstructTSComponentEditor(config)
    if args.warm_start:
        warm_start(model, InstructTSComponentEditor.from_pretrained(args.warm_start))
    metrics = {"train": {"loss": train_ready_editor(model, args, weighted_lines())}}
    card = build_model_card(
        args,
        command=COMMAND,
        argv=argv,
        task="time-series-editing",
        summary="Turns instructions in English into plans that edit any time series.",
        usage=_USAGE,
        data=f"{len(lines):,} model-written, model-labelled instructions, and variations of them.",
        metrics=metrics,
        limits="English only. The loss says little about new wording, which `benchmarks/requests/` measures.",
        base_model=args.text_encoder,
    )
    save_run(model, args, card)
    report(args, metrics)

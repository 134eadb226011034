"""Training the ready editor's instruction reader on generated variations of the phrasings."""

import random
import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import torch
from transformers import AutoConfig, HfArgumentParser, Trainer, TrainingArguments, set_seed

from ..data.phrasings import parse_markup, read_marked_lines
from ..data.phrasings.mixing import Mixer
from ..models.configuration_component_editor import InstructTSComponentEditorConfig
from ..models.modeling_component_editor import InstructTSComponentEditor

_SHORTEST_ROW = 48


@dataclass
class ReadyEditorArguments(TrainingArguments):
    """`TrainingArguments` with defaults for a GPU."""

    text_encoder: str = field(
        default=InstructTSComponentEditorConfig.text_encoder, metadata={"help": "A BERT-style sentence encoder."}
    )
    adapter_rank: int = field(default=InstructTSComponentEditorConfig.adapter_rank, metadata={"help": "LoRA rank."})
    max_steps: int = 3000
    per_device_train_batch_size: int = 256
    learning_rate: float = 3e-3
    warmup_steps: float = 0.05
    weight_decay: float = 0.1
    logging_steps: float = 500
    save_total_limit: int | None = 1
    dataloader_pin_memory: bool = False
    remove_unused_columns: bool = False


class Instructions(torch.utils.data.Dataset):
    """`size` generated instructions, each fixed by its index and the seed, with targets for each token."""

    def __init__(self, model: InstructTSComponentEditor, lines: list[str], size: int, seed: int) -> None:
        self.config, self.tokenizer, self.size, self.seed = model.config, model.tokenizer, size, seed
        known = set(" ".join(line for line in lines if "<other>" not in line).lower().split())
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


def train_ready_editor(model: InstructTSComponentEditor, args: TrainingArguments, lines: list[str]) -> None:
    """Train `model` in place on variations of the marked-up `lines`."""
    size = args.max_steps * args.train_batch_size * args.gradient_accumulation_steps * args.world_size
    data = Instructions(model, lines, size, args.seed)
    trainer = Trainer(model, args, data_collator=data.collate, train_dataset=data)
    trainer.train(resume_from_checkpoint=args.resume_from_checkpoint)
    model.eval()


def main(argv: list[str] | None = None) -> None:
    """Retrain the ready editor into `--output_dir`."""
    (args,) = HfArgumentParser(ReadyEditorArguments).parse_args_into_dataclasses(argv)
    set_seed(args.seed)
    encoder = AutoConfig.from_pretrained(args.text_encoder)
    sizes = {name: getattr(encoder, name) for name in ("hidden_size", "intermediate_size", "num_hidden_layers")}
    lines = read_marked_lines()
    config = InstructTSComponentEditorConfig(
        text_encoder=args.text_encoder, adapter_rank=args.adapter_rank, common_words=common_words(lines), **sizes
    )
    model = InstructTSComponentEditor(config)
    train_ready_editor(model, args, lines)
    model.save_pretrained(args.output_dir)

"""Training the condition finder on imagined editors. Users need not: its weights come with the package."""

import argparse
import os
import random
import re
import time
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm
from transformers import AutoModel, PreTrainedTokenizerBase

from ..core.pretrained import load_model, load_tokenizer
from ..data.phrasings import read_marked_lines
from ..data.phrasings.conditions.dictionary import read_dictionary
from ..data.phrasings.conditions.drawing import Episodes
from ..models.component_editor.clauses import Clause
from ..models.component_editor.modeling_component_editor import InstructTSComponentEditor
from ..models.editor.finder import ENCODER, KEEP, PLAIN_LABELS, READY, ROLES, ConditionFinder, tokenise_statements

READY_EDITOR = Path(__file__).parents[1] / "ready_editor"
NOT_SCORED = -100
LONGEST_INSTRUCTION = 64  # tokens
WARMUP_STEPS, DECAY_SHARE, WEIGHT_DECAY = 20, 0.7, 0.1
LOGGED_STEPS = 50
MOST_PIECES = 3  # of a word from the dictionary


class Batches(torch.utils.data.Dataset):
    """Batches of `editors` imagined editors with `each` instructions, every batch fixed by its index."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, args: argparse.Namespace) -> None:
        lines, self.tokenizer, self.args = read_marked_lines(), tokenizer, args
        known = set(" ".join(line for line in lines if "<other" not in line).lower().split())
        words = sorted(word for word in tokenizer.get_vocab() if re.fullmatch("[a-z]{4,}", word) and word not in known)

        @cache
        def is_plain(word: str) -> bool:
            return (
                bool(re.fullmatch("[A-Za-z-]+( [A-Za-z-]+)?", word)) and len(tokenizer.tokenize(word)) <= MOST_PIECES
            )

        self.episodes = Episodes(lines, words, read_dictionary(args.wordnet, is_plain) if args.wordnet else ())

    def __len__(self) -> int:
        return self.args.steps

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor, Tensor]:
        """The statements' tokens `(editors, tokens, 4)`, and the instructions' ids and targets `(all, tokens, 4)`."""
        rng = random.Random(f"{self.args.seed} {index}")
        episodes = [self.episodes.draw(rng, self.args.each) for _ in range(self.args.editors)]
        count = max(sum(map(len, episode.attributes)) for episode in episodes)
        texts, clauses = zip(
            *(instruction for episode in episodes for instruction in episode.instructions), strict=True
        )
        tokens = self.tokenizer(texts, truncation=True, max_length=LONGEST_INSTRUCTION, return_offsets_mapping=True)
        targets = [_targets(*pair, count) for pair in zip(tokens["offset_mapping"], clauses, strict=True)]
        statements = [tokenise_statements(self.tokenizer, episode.attributes) for episode in episodes]
        return _padded(statements, -1), _padded(tokens["input_ids"], 0), _padded(targets, NOT_SCORED)


def _padded(rows: list, value: int) -> Tensor:
    return pad_sequence(list(map(torch.as_tensor, rows)), True, value)


def _targets(offsets: list[tuple[int, int]], clauses: list[Clause], statements: int) -> np.ndarray:
    """Each token's label, role, whether it starts a clause and whether it is shared: `(tokens, 4)`."""
    starts = np.array([start if stop else -1 for start, stop in offsets])
    targets = np.full((len(starts), 4), NOT_SCORED)
    for clause in clauses:
        inside, number = (
            np.flatnonzero((starts >= clause.start) & (starts < clause.stop)),
            clause.label.partition(".")[2],
        )
        first = len(PLAIN_LABELS) + statements * clause.label.startswith(KEEP)
        targets[inside, 0] = first + int(number) if number else PLAIN_LABELS.index(clause.label)
        targets[inside, 1:3] = NOT_SCORED if clause.label == READY else 0, 0  # the ready editor finds its own details
        targets[inside[:1], 2] = 1
        for detail in clause.details:
            words = (starts >= detail.start) & (starts < detail.stop)
            targets[words, 1], targets[words, 3] = ROLES.index(detail.role), detail.shared
    return targets


def finder_loss(finder: ConditionFinder, statements: Tensor, ids: Tensor, targets: Tensor) -> Tensor:
    """The loss of one of `Batches`. The tokens of a long instruction weigh less, or they would drown short ones."""
    encoded, is_scored = finder.encode_statements(statements), targets[..., 0] != NOT_SCORED
    weights, lengths = is_scored / is_scored.sum(1, keepdim=True).clamp(min=1) ** 0.7, (ids > 0).sum(1)
    total = torch.zeros((), device=ids.device)
    # A CPU would spend most of its time on padding, so there instructions of like length go together.
    for rows in lengths.argsort().chunk(4 if ids.device.type == "cpu" else 1):
        width = int(lengths[rows].max())
        labels, details = finder(ids[rows, :width], encoded[rows // (len(ids) // len(statements))])
        label, role, flags = targets[rows, :width].split([1, 1, 2], -1)
        losses = F.cross_entropy(labels.mT, label[..., 0], reduction="none")
        losses = losses + F.cross_entropy(details[..., :-2].mT, role[..., 0], reduction="none") / 2
        errors = F.binary_cross_entropy_with_logits(details[..., -2:], flags.clamp(min=0).float(), reduction="none")
        total = total + ((losses + (errors * (flags != NOT_SCORED)).sum(-1)) * weights[rows, :width]).sum()
    return total / weights.sum()


@torch.no_grad()
def start_from(finder: ConditionFinder, ready: InstructTSComponentEditor) -> None:
    """Take over the ready editor's adapter, and its outputs for roles and for where clauses start."""
    for down, up, update in zip(finder.down, finder.up, ready.updates, strict=True):
        down.copy_(update.down), up.copy_(update.up)
    labels, roles = ready.config.clause_labels, ready.config.word_roles
    rows = [len(labels) + roles.index(role if role in roles else "") for role in ROLES] + [-2, -1]
    own = slice(len(PLAIN_LABELS), len(PLAIN_LABELS) + len(rows))
    finder.words.weight[own], finder.words.bias[own] = ready.head.weight[rows], ready.head.bias[rows]


def main(argv: list[str] | None = None) -> None:
    """Train the finder, and write `model.safetensors` to `--output_dir`."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output_dir", type=Path, required=True)
    parser.add_argument("--wordnet", help="the folder of WordNet 3's data files")
    parser.add_argument("--encoder", default=ENCODER, help="a folder with a copy of the encoder")
    parser.add_argument("--warm_start", help="weights to go on from")
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--seconds", type=float, default=np.inf, help="end the schedule by then")
    parser.add_argument("--editors", type=int, default=128, help="in a batch")
    parser.add_argument("--each", type=int, default=2, help="instructions to each editor")
    parser.add_argument("--learning_rate", type=float, default=3e-3)
    parser.add_argument("--workers", type=int, default=min(3, (os.cpu_count() or 1) - 1))
    parser.add_argument("--seed", type=int, default=0)
    args, started = parser.parse_args(argv), time.monotonic()
    torch.manual_seed(args.seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    batches = torch.utils.data.DataLoader(Batches(load_tokenizer(args.encoder), args), None, num_workers=args.workers)
    finder = ConditionFinder(load_model(AutoModel, args.encoder, dtype=torch.float32).to(device)).to(device)
    if args.warm_start:
        finder.load_state_dict(load_file(args.warm_start))
    else:
        start_from(finder, InstructTSComponentEditor.from_pretrained(READY_EDITOR))
    optimizer = torch.optim.AdamW(finder.parameters(), betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True)
    args.output_dir.mkdir(parents=True, exist_ok=True)
    losses = []
    for step, batch in enumerate(batches, 1):
        left = 1 - max(step / args.steps, (time.monotonic() - started) / args.seconds)
        optimizer.param_groups[0]["lr"] = args.learning_rate * max(0, min(step / WARMUP_STEPS, left / DECAY_SHARE, 1))
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
            loss = finder_loss(finder, *(tensor.to(device) for tensor in batch))
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(finder.parameters(), 1)
        optimizer.step()
        losses.append(loss.detach())
        if step % LOGGED_STEPS == 0 or left <= 0:
            tqdm.write(f"step {step}, {time.monotonic() - started:.0f} s: loss {torch.stack(losses).mean():.4f}")
            weights = {name: weight.half().cpu() for name, weight in finder.state_dict().items()}
            save_file(weights, args.output_dir / "model.safetensors")
            losses.clear()
        if left <= 0:
            break

"""Train the editing paper's system at its own size and schedule on the synthetic set, and score it with two judges.

    python benchmarks/editing_paper.py --settings instruction unseen attribute few-shot   # needs a GPU

The model, its losses and its edits are the package's. The loop is written out here, with the data on the device and
each step replayed as a CUDA graph, because the schedule has up to 96,000 small steps. The settings run side by side:
each is a generator, which yields when it has given the GPU work to do.
"""

import argparse
import copy
import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import torch
from datasets import Dataset, DatasetDict
from editing_few_shot import ALL_EDITS, SHOTS, TAUGHT, edits_towards, few_examples, without_upward
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from hf_instructts import InstructTSEditor, InstructTSEditorConfig
from hf_instructts.data.conditions import read_descriptions
from hf_instructts.data.synthetic import build_synthetic
from hf_instructts.data.templates import SYNTHETIC, load_paraphrases
from hf_instructts.evaluation.edit_scores import made_kept, rats
from hf_instructts.evaluation.edit_suite import EditSuite
from hf_instructts.models.editor.paper import balancing_weight
from hf_instructts.training.editor.examples import _paraphrased
from hf_instructts.training.editor.few_shot import PAPER_RECONSTRUCTION_WEIGHT, PAPER_WEIGHTS
from hf_instructts.training.editor.trainer import UNWEIGHTED_EPOCHS

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
RATE, WEIGHT_DECAY, CONTRASTIVE_PATIENCE = 1e-4, 1e-4, 200
# The authors tune their judge at 1e-5 for up to 10,000 epochs. This covers the same distance in fewer steps.
JUDGE_RATE, JUDGE_EPOCHS, JUDGE_PATIENCE, JUDGE_BATCH = 3e-4, 333, 20, 256
SETTINGS = ["instruction", "unseen", "attribute", "few-shot"]
SCORED_EPOCHS = (25, 100, 250, 500, 1000)
WARM_UP_STEPS = 3
START = time.time()


def log(message: str) -> None:
    print(f"{time.time() - START:5.0f} s  {message}", flush=True)


class Steps:
    """AdamW steps on `loss(rows)`, for batches of one size. On a GPU, all but the first few replay a graph."""

    def __init__(self, model: nn.Module, loss: Callable[[Tensor], Tensor], size: int, rate: float) -> None:
        self.model, self.loss, self.taken = model, loss, 0
        self.rows = torch.zeros(size, dtype=torch.long, device=DEVICE)
        self.rate = torch.tensor(rate, device=DEVICE)
        self.optimizer = torch.optim.AdamW(
            model.parameters(), self.rate, weight_decay=WEIGHT_DECAY, fused=True, capturable=DEVICE.type == "cuda"
        )

    def epoch(self, count: int) -> None:
        """One pass over rows 0 to `count`. The few that fill no batch differ each time."""
        self.model.train()
        for rows in torch.randperm(count, device=DEVICE).split(len(self.rows))[: count // len(self.rows)]:
            self.rows.copy_(rows)
            if DEVICE.type == "cpu" or self.taken < WARM_UP_STEPS:
                self._step()
            else:
                if self.taken == WARM_UP_STEPS:
                    self.graph = torch.cuda.CUDAGraph()
                    with torch.cuda.graph(self.graph, stream=torch.cuda.current_stream()):
                        self._step()
                self.graph.replay()
            self.taken += 1
        self.model.eval()

    def _step(self) -> None:
        self.optimizer.zero_grad()
        self.loss(self.rows).backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 1)
        self.optimizer.step()


@dataclass
class Split:
    """Series `(rows, 1, length)`, and the features of their descriptions."""

    series: Tensor
    text: Tensor


def losses(model: InstructTSEditor, split: Split, rows: Tensor | slice, reconstruct: bool) -> tuple[Tensor, ...]:
    series = split.series[rows]
    return model(None, series, torch.ones_like(series), split.text[rows], reconstruct=reconstruct).to_tuple()


def phase(
    model: InstructTSEditor, train: Split, validation: Split, reconstruct: bool, args: argparse.Namespace
) -> Iterator[tuple[int, float] | None]:
    """Train with a new optimiser. Yields `None` while an epoch runs, and then its number and validation loss."""
    steps = Steps(model, lambda rows: losses(model, train, rows, reconstruct)[0], args.batch_size, RATE)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(steps.optimizer, factor=0.9, patience=500, cooldown=20)
    for epoch in range(1, args.epochs + 1):
        steps.epoch(len(train.series))
        with torch.no_grad():
            loss = losses(model, validation, slice(None), reconstruct)[0]
        yield None
        plateau.step(float(loss))
        if isinstance(rate := steps.optimizer.param_groups[0]["lr"], float):  # the graph reads the tensor
            steps.optimizer.param_groups[0]["lr"] = steps.rate.fill_(rate)
        yield epoch, float(loss)


def fit(
    model: InstructTSEditor, train: Split, validation: Split, report: dict, args: argparse.Namespace
) -> Iterator[int | None]:
    """Both phases. Yields the number of each joint epoch that has ended, and otherwise `None`."""
    best = (np.inf, 0)
    for ended in phase(model, train, validation, False, args):
        yield None
        if ended:
            report["contrastive epochs"], best = ended[0], min(best, ended[::-1])
            if ended[0] - best[1] >= CONTRASTIVE_PATIENCE or time.time() - START > args.seconds[0]:
                break
    log(f"{report}; the best loss and its epoch were {best}")
    for ended in phase(model, train, validation, True, args):
        if ended and ended[0] == UNWEIGHTED_EPOCHS:
            with torch.no_grad():
                _, *parts = losses(model.train(), train, slice(args.batch_size), True)
            report["alpha"] = balancing_weight(*map(float, parts), args.gamma)
            model.eval().reconstruction_weight.fill_(report["alpha"])
        yield ended and ended[0]
        if ended:
            report["joint epochs"], report["validation loss"] = ended
            if time.time() - START > args.seconds[1]:
                break
    log(str(report))


class EncoderJudge:
    """The paper's judge: for each attribute, a copy of the editor's series encoder with a linear head.

    As in the paper, it is tuned on four fifths of the series that are edited, and stopped by the rest.
    """

    def __init__(self, model: InstructTSEditor, suite: EditSuite, epochs: int) -> None:
        order = np.random.default_rng(0).permutation(len(suite.held_out))
        series, self.suite, self.networks = on_device(suite.held_out[order]), suite, []
        self.count = len(series) * 4 // 5
        for levels in torch.as_tensor(suite.held_out_levels[order], device=DEVICE).long().T:
            head = nn.Linear(model.config.embedding_size, len(model.config.statements), device=DEVICE)
            self.networks.append(nn.Sequential(copy.deepcopy(model.series_encoder), head))
            self._tune(self.networks[-1], series, levels, epochs)

    def _tune(self, network: nn.Module, series: Tensor, levels: Tensor, epochs: int) -> None:
        steps = Steps(
            network, lambda rows: F.cross_entropy(network(series[rows]), levels[rows]), JUDGE_BATCH, JUDGE_RATE
        )
        best = (np.inf, 0, network.state_dict())
        for epoch in range(epochs):
            steps.epoch(self.count)
            with torch.no_grad():
                loss = F.cross_entropy(network(series[self.count :]), levels[self.count :]).item()
            if loss < best[0]:
                best = (loss, epoch, copy.deepcopy(network.state_dict()))
            elif epoch - best[1] >= JUDGE_PATIENCE:
                break
        network.load_state_dict(best[2])
        log(f"judge: loss {best[0]:.4f} at epoch {best[1]}")

    @torch.no_grad()
    def score(self, outputs: list[np.ndarray]) -> dict[str, float]:
        suite = self.suite
        after, before = (
            torch.stack([network(on_device(series)).double().softmax(-1) for network in self.networks], 1)
            .cpu()
            .numpy()
            for series in (outputs, suite.sources)
        )
        on_target = (np.take_along_axis(p, suite.targets[..., None], -1)[..., 0] for p in (after, before))
        return made_kept(after.argmax(-1), suite.targets, suite.edited) | rats(*on_target, suite.edited)


def on_device(series: list[np.ndarray]) -> Tensor:
    return torch.as_tensor(np.stack(list(series)), dtype=torch.float32, device=DEVICE)


def new_model(suite: EditSuite, setting: str, args: argparse.Namespace) -> InstructTSEditor:
    config = InstructTSEditorConfig(
        decoder="paper",
        statements=suite.conditions.statements,
        statement_attributes=suite.conditions.attributes,
        text_encoder=None if setting == "attribute" else "",
        embedding_size=args.embedding_size,
    )
    model = InstructTSEditor(config).to(DEVICE)
    if args.vectors:
        stored = np.load(args.vectors)
        vectors = dict(zip(stored["texts"], stored["vectors"].astype(np.float32), strict=True))
        model.sentence_vectors = lambda texts, device: np.stack([vectors[text] for text in texts])
    return model


def split_of(model: InstructTSEditor, rows: Dataset, texts: list[str] | None = None, most: int | None = None) -> Split:
    chosen = np.random.default_rng(0).permutation(len(rows))[:most]
    kinds, kind_of_row = np.unique(np.array(texts or rows["text"][:])[chosen], return_inverse=True)
    series = rows.with_format("numpy")["series"][:][chosen, None]
    return Split(on_device(series), model.text_features(kinds.tolist())[kind_of_row].to(DEVICE))


@torch.no_grad()
def edit(model: InstructTSEditor, wishes: Split, weight: float) -> list[np.ndarray]:
    points = model.series_encoder(wishes.series), model.instruction_encoder(wishes.text)
    return list(model.decoder.edit(*points, torch.full_like(points[0][:, 0], weight)).double().cpu().numpy())


def reproduce(setting: str, dataset: DatasetDict, suite: EditSuite, args: argparse.Namespace) -> Iterator[None]:
    """One row of the paper's Table 2 or 3, with the strength sweep and the course of training."""
    model, is_unseen, report = new_model(suite, setting, args), setting == "unseen", {"setting": setting}
    reworded = _paraphrased(read_descriptions(dataset["train"]), load_paraphrases("train")) if is_unseen else None
    train = split_of(model, dataset["train"], reworded, args.rows)
    validation = split_of(model, dataset["validation"], None, args.rows)
    instructions = suite.instructions(paraphrases=load_paraphrases("heldout") if is_unseen else None)
    wishes = Split(on_device(suite.sources), model.text_features(instructions).to(DEVICE))
    edits = {"no edit": suite.sources, "ground truth": suite.truths}
    for epoch in fit(model, train, validation, report, args):
        if epoch in SCORED_EPOCHS:
            edits[f"epoch {epoch}"] = edit(model, wishes, 0.9)
            log(f"{setting}, joint epoch {epoch}: {suite.score(edits[f'epoch {epoch}'])}")
        yield
    edits |= {f"w = {tenths / 10}": edit(model, wishes, tenths / 10) for tenths in range(11)}
    np.save(args.output_dir / f"paper-{setting}.npy", np.stack(edits["w = 0.9"]).astype(np.float16))
    for name in ("ours", "paper's"):
        judge = suite if name == "ours" else EncoderJudge(model, suite, min(args.epochs, JUDGE_EPOCHS))
        report[name] = {label: judge.score(outputs) for label, outputs in edits.items()}
        (args.output_dir / f"paper-{setting}.json").write_text(json.dumps(report, indent=1))
        log(f"{setting}, {name} judge, w = 0.9: {report[name]['w = 0.9']}")
        yield


def few_shot(dataset: DatasetDict, args: argparse.Namespace) -> Iterator[None]:
    """The paper's few-shot tuning, on the examples and edits of `editing_few_shot.py`."""
    suite = suite_of(dataset, max_edits=ALL_EDITS)
    base, report, texts = new_model(suite, "few-shot", args), {"setting": "few-shot"}, suite.instructions()
    train, validation = (split_of(base, without_upward(dataset[n]), None, args.rows) for n in ("train", "validation"))
    shorter = argparse.Namespace(**vars(args) | {"epochs": args.epochs // 2})  # as in the paper's own few-shot study
    yield from fit(base, train, validation, report, shorter)

    def score(model: InstructTSEditor, chosen: np.ndarray) -> dict[str, float]:
        text = model.text_features([texts[index] for index in chosen]).to(DEVICE)
        found = suite.found(edit(model, Split(on_device([suite.sources[i] for i in chosen]), text), 0.9))
        return made_kept(found, suite.targets[chosen], suite.edited[chosen])

    report["old, before"] = score(base, edits_towards(suite, None))
    for shots, (name, level) in product(SHOTS, TAUGHT.items()):
        examples, model = few_examples(dataset, name, shots), copy.deepcopy(base)
        parts = [split_of(base, examples)]
        for known in (text for text in SYNTHETIC[name].values() if "upward" not in text):
            wishes = split_of(
                base, examples, [text.replace(SYNTHETIC[name][level], known) for text in examples["text"]]
            )
            parts += [Split(on_device(edit(base, wishes, weight)), wishes.text) for weight in PAPER_WEIGHTS]
        pairs = Split(torch.cat([part.series for part in parts]), torch.cat([part.text for part in parts]))
        model.reconstruction_weight.fill_(PAPER_RECONSTRUCTION_WEIGHT)
        steps = Steps(
            model, lambda rows, own=model, pairs=pairs: losses(own, pairs, rows, True)[0], len(pairs.text), RATE
        )
        for epoch in range(shorter.epochs):
            steps.epoch(len(pairs.text))
            if epoch % 100 == 0:
                yield
        scores = score(model, edits_towards(suite, name)) | {
            "old made": score(model, edits_towards(suite, None))["made"]
        }
        report[f"{name}, {shots}"] = scores
        (args.output_dir / "paper-few-shot.json").write_text(json.dumps(report, indent=1))


def suite_of(dataset: DatasetDict, **options: int) -> EditSuite:
    blank = argparse.Namespace(config=InstructTSEditorConfig(text_encoder=None))
    return EditSuite.from_dataset(dataset, blank, pair_column="draw", dtw_references=0, **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=SETTINGS[:1])
    parser.add_argument("--output_dir", type=Path, default=Path("out/editing"))
    parser.add_argument("--vectors", type=Path, help="an .npz of `texts` and their `vectors`, in place of the encoder")
    parser.add_argument("--epochs", type=int, default=2000, help="of each phase")
    parser.add_argument("--seconds", type=float, nargs=2, default=[np.inf] * 2, help="when each phase must end")
    parser.add_argument("--batch_size", type=int, default=512)
    parser.add_argument("--embedding_size", type=int, default=768)
    parser.add_argument("--rows", type=int, help="train on a sample, as a smoke test")
    parser.add_argument("--gamma", type=float, default=1)
    args = parser.parse_args()
    args.output_dir.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.benchmark = True
    dataset = build_synthetic()
    suite = suite_of(dataset)
    runs = {
        few_shot(dataset, args) if name == "few-shot" else reproduce(name, dataset, suite, args): (
            torch.cuda.Stream() if DEVICE.type == "cuda" else None
        )
        for name in args.settings
    }
    while runs:
        for run, stream in list(runs.items()):
            with torch.cuda.stream(stream):
                if (stream is None or stream.query()) and next(run, runs) is runs:
                    del runs[run]


if __name__ == "__main__":
    with sdpa_kernel(SDPBackend.MATH):  # the fused kernels are made for long sequences, and this one has two tokens
        main()

"""Train the editing paper's system at its own size and schedule on the synthetic set, and score it with two judges.

    python benchmarks/editing_paper.py --setting instruction   # or attribute, or unseen; needs a GPU

The model, its losses and its edits are the package's. The loop is written out here, with the data on the device and
each step replayed as a CUDA graph, because the schedule has up to 96,000 small steps.
"""

import argparse
import copy
import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from hf_instructts import InstructTSEditor, InstructTSEditorConfig
from hf_instructts.data.conditions import read_descriptions
from hf_instructts.data.synthetic import build_synthetic
from hf_instructts.data.templates import load_paraphrases
from hf_instructts.evaluation.edit_scores import made_kept, rats
from hf_instructts.evaluation.edit_suite import EditSuite
from hf_instructts.models.editor.paper import balancing_weight
from hf_instructts.training.editor.examples import _paraphrased
from hf_instructts.training.editor.trainer import UNWEIGHTED_EPOCHS

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
RATE, WEIGHT_DECAY, CONTRASTIVE_PATIENCE = 1e-4, 1e-4, 200
# The authors tune their judge at 1e-5 for up to 10,000 epochs. This covers the same distance in fewer steps.
JUDGE_RATE, JUDGE_EPOCHS, JUDGE_PATIENCE, JUDGE_BATCH = 3e-4, 333, 20, 256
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
) -> Iterator[tuple[int, list[float]]]:
    """Train with a new optimiser, and yield each epoch's number and its validation losses."""

    def loss(rows: Tensor) -> Tensor:
        return losses(model, train, rows, reconstruct)[0]

    steps = Steps(model, torch.compile(loss) if args.compile else loss, args.batch_size, RATE)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(steps.optimizer, factor=0.9, patience=500, cooldown=20)
    for epoch in range(1, args.epochs + 1):
        steps.epoch(len(train.series))
        with torch.no_grad():
            total, *parts = losses(model, validation, slice(None), reconstruct)
        figures = torch.stack([total, *parts]).tolist()
        plateau.step(figures[0])
        if isinstance(rate := steps.optimizer.param_groups[0]["lr"], float):  # the graph reads the tensor
            steps.optimizer.param_groups[0]["lr"] = steps.rate.fill_(rate)
        if epoch % 50 == 1:
            log(f"{'joint' if reconstruct else 'contrastive'} epoch {epoch}: validation losses {np.round(figures, 4)}")
        yield epoch, figures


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--setting", choices=["instruction", "attribute", "unseen"], default="instruction")
    parser.add_argument("--output_dir", type=Path, default=Path("out/editing"))
    parser.add_argument("--vectors", type=Path, help="an .npz of `texts` and their `vectors`, in place of the encoder")
    parser.add_argument("--epochs", type=int, default=2000, help="of each phase")
    parser.add_argument("--seconds", type=float, nargs=2, default=[np.inf] * 2, help="when each phase must end")
    parser.add_argument("--batch_size", type=int, default=512)
    parser.add_argument("--embedding_size", type=int, default=768)
    parser.add_argument("--rows", type=int, help="train on a sample, as a smoke test")
    parser.add_argument("--gamma", type=float, default=1)
    parser.add_argument("--compile", action="store_true")
    args = parser.parse_args()
    args.output_dir.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.benchmark = True
    if DEVICE.type == "cuda":
        torch.cuda.set_stream(torch.cuda.Stream())  # graphs cannot be captured on the default one

    dataset = build_synthetic()
    blank = argparse.Namespace(config=InstructTSEditorConfig(text_encoder=None))
    suite = EditSuite.from_dataset(dataset, blank, pair_column="draw", dtw_references=0)
    config = InstructTSEditorConfig(
        decoder="paper",
        statements=suite.conditions.statements,
        statement_attributes=suite.conditions.attributes,
        text_encoder=None if args.setting == "attribute" else "",
        embedding_size=args.embedding_size,
    )
    model = InstructTSEditor(config).to(DEVICE)
    if args.vectors:
        stored = np.load(args.vectors)
        vectors = dict(zip(stored["texts"], stored["vectors"].astype(np.float32), strict=True))
        model.sentence_vectors = lambda texts, device: np.stack([vectors[text] for text in texts])

    def split(name: str, texts: list[str]) -> Split:
        rows = np.random.default_rng(0).permutation(len(texts))[: args.rows]
        kinds, kind_of_row = np.unique(np.array(texts)[rows], return_inverse=True)
        series = dataset[name].with_format("numpy")["series"][:][rows, None]
        return Split(on_device(series), model.text_features(kinds.tolist())[kind_of_row].to(DEVICE))

    is_unseen = args.setting == "unseen"
    reworded = _paraphrased(read_descriptions(dataset["train"]), load_paraphrases("train"))
    train = split("train", reworded if is_unseen else dataset["train"]["text"][:])
    validation = split("validation", dataset["validation"]["text"][:])
    instructions = suite.instructions(paraphrases=load_paraphrases("heldout") if is_unseen else None)
    sources, text = on_device(suite.sources), model.text_features(instructions).to(DEVICE)

    @torch.no_grad()
    def edit(weight: float) -> list[np.ndarray]:
        weights = torch.full((len(text),), weight, device=DEVICE)
        edited = model.decoder.edit(model.series_encoder(sources), model.instruction_encoder(text), weights)
        return list(edited.double().cpu().numpy())

    best = (np.inf, 0)
    for aligned, figures in phase(model, train, validation, False, args):
        best = min(best, (figures[0], aligned))
        if aligned - best[1] >= CONTRASTIVE_PATIENCE or time.time() - START > args.seconds[0]:
            break
    log(f"the contrastive phase took {aligned} epochs; its best was {best}")
    edits = {"no edit": suite.sources, "ground truth": suite.truths}
    for joint, _ in phase(model, train, validation, True, args):
        if joint == UNWEIGHTED_EPOCHS:
            with torch.no_grad():
                _, *parts = losses(model.train(), train, slice(args.batch_size), True)
            model.reconstruction_weight.fill_(balancing_weight(*map(float, parts), args.gamma))
            log(f"losses {list(map(float, parts))} give alpha = {float(model.reconstruction_weight):g}")
        if joint in SCORED_EPOCHS:
            edits[f"epoch {joint}"] = edit(0.9)
            log(f"joint epoch {joint}: {suite.score(edits[f'epoch {joint}'])}")
        if time.time() - START > args.seconds[1]:
            break
    edits |= {f"w = {tenths / 10}": edit(tenths / 10) for tenths in range(11)}
    np.save(args.output_dir / f"paper-{args.setting}.npy", np.stack(edits["w = 0.9"]).astype(np.float16))
    report = {"contrastive epochs": aligned, "joint epochs": joint}
    for name in ("ours", "paper's"):
        judge = suite if name == "ours" else EncoderJudge(model, suite, min(args.epochs, JUDGE_EPOCHS))
        report[name] = {label: judge.score(outputs) for label, outputs in edits.items()}
        (args.output_dir / f"paper-{args.setting}.json").write_text(json.dumps(report, indent=1))
        log(f"{name} judge, w = 0.9: {report[name]['w = 0.9']}")


if __name__ == "__main__":
    with sdpa_kernel(SDPBackend.MATH):  # the fused kernels are made for long sequences, and this one has two tokens
        main()

"""Training the ready editor's instruction reader on generated variations of the phrasings."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import torch
from transformers import set_seed

from ...core.errors import Refusal
from ...core.pretrained import cached_commit, load_config
from ...data.phrasings import LABEL, parse_markup, read_marked_lines
from ...data.scripted import Scripted, read_scripted
from ...models.component_editor.configuration_component_editor import InstructTSComponentEditorConfig
from ...models.component_editor.modeling_component_editor import InstructTSComponentEditor
from ...models.component_editor.writer import ScriptWriter
from ..runs import RunArguments, check_output_dir, parse_arguments, report, save_run, train_or_resume
from ..runs.card import build_model_card
from .examples import Instructions, ScriptedExamples, TaggedExamples, make_mixer, script_symbols
from .trainer import ReaderTrainer

COMMAND = "instructts train ready_editor"
_JOBS_WEIGHT = 3
_POOL = 100  # batches whose examples are sorted by length together
_LINES_FOR_A_SYMBOL = 4  # one line in so many is enough to find the vocabulary
_LINES_FOR_A_LABEL, _MOST_REPEATS = 450, 5
_USAGE = """
import hf_instructts
from transformers import pipeline

pipeline("time-series-editing", model="MODEL")([3, 5, 4, 6, 5, 7, 6, 8], instruction="Remove the trend.")
"""


@dataclass
class ReadyEditorArguments(RunArguments):
    """The run's arguments, with defaults for a CPU."""

    dataset_name: str | None = field(default="phrasings", metadata={"help": "The data.", "choices": ["phrasings"]})
    text_encoder: str = field(
        default=InstructTSComponentEditorConfig.text_encoder, metadata={"help": "A BERT-style sentence encoder."}
    )
    adapter_rank: int = field(default=InstructTSComponentEditorConfig.adapter_rank, metadata={"help": "LoRA rank."})
    writer_size: int = field(default=InstructTSComponentEditorConfig.writer_size, metadata={"help": "Its width."})
    writer_layers: int = field(default=InstructTSComponentEditorConfig.writer_layers, metadata={"help": "Its depth."})
    warm_start: str | None = field(
        default=None, metadata={"help": "A ready editor to go on from. Labels and roles that it lacks start afresh."}
    )
    networks: str = field(
        default="both", metadata={"help": "Which to train.", "choices": ["both", "tagger", "writer"]}
    )
    replays: int = field(default=2, metadata={"help": "Earlier batches that the writer sees again with each new one."})
    max_steps: int = 6000
    per_device_train_batch_size: int = 12
    gradient_accumulation_steps: int = 2
    learning_rate: float = 1.5e-3
    warmup_steps: float = 0.01
    weight_decay: float = 0.02
    train_sampling_strategy: str = "sequential"  # the examples come in a random order already


def common_words(texts: Iterable[str]) -> str:
    """The words that the texts use five times or more, commonest first."""
    counts = Counter(re.findall("[a-z]{4,}", " ".join(texts).lower()))
    return " ".join(word for word, count in counts.most_common() if count >= 5)


@torch.no_grad()
def warm_start(model: InstructTSComponentEditor, source: InstructTSComponentEditor) -> None:
    """Take over another ready editor's weights, with the outputs that both have."""
    model.updates.load_state_dict(source.updates.state_dict())
    if model.writer:  # a new writer's adapter starts as the tagger's, which knows the words of edits
        model.writer.updates.load_state_dict((source.writer or source).updates.state_dict())
    if model.writer and source.writer:
        model.writer.decoder.load_state_dict(_decoder_weights(model.writer, source.writer))
    known = {name: row for row, name in enumerate(_output_names(source.config))}
    for row, name in enumerate(_output_names(model.config)):
        if name in known:
            model.head.weight[row], model.head.bias[row] = (
                source.head.weight[known[name]],
                source.head.bias[known[name]],
            )


def _decoder_weights(model: ScriptWriter, source: ScriptWriter) -> dict[str, torch.Tensor]:
    """The source's decoder, with fresh rows for the symbols that it lacks."""
    weights, fresh = source.decoder.state_dict(), model.decoder.state_dict()
    shared = [symbol for symbol in model.symbol_ids if symbol in source.symbol_ids]
    ours, theirs = ([one.symbol_ids[symbol] for symbol in shared] for one in (model, source))
    fresh["symbols.weight"][-1] = weights["symbols.weight"][-1]
    for name in ("symbols.weight", "vocabulary.weight", "vocabulary.bias"):
        fresh[name][ours] = weights[name][theirs]
        weights[name] = fresh[name]
    return weights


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


def train_ready_editor(
    model: InstructTSComponentEditor,
    args: ReadyEditorArguments,
    lines: list[str],
    groups: Sequence[list[Scripted]] = (),
) -> float:
    """Train `model` in place on variations of marked-up `lines` and scripted requests. Returns the mean loss."""
    size = args.max_steps * args.train_batch_size * args.gradient_accumulation_steps * args.world_size
    pool = min(_POOL, args.max_steps) if args.use_cpu else 1  # padding costs a GPU next to nothing
    settings = model, make_mixer(model, lines), args.seed, args.train_batch_size, pool
    tagged = TaggedExamples(*settings) if args.networks != "writer" else None
    scripted = ScriptedExamples(list(groups), *settings) if args.networks != "tagger" and model.writer else None
    for name, weight in model.named_parameters():
        weight.requires_grad_(bool(scripted if name.startswith("writer.") else tagged))
    data = Instructions(tagged, scripted, size)
    trainer = ReaderTrainer(model, args, data_collator=data.collate, train_dataset=data, replays=args.replays)
    loss = train_or_resume(trainer, data_id=repr((lines, groups, args.networks, args.replays)))["train_loss"]
    model.eval()
    return loss


def main(argv: list[str] | None = None) -> None:
    """Retrain the ready editor into `--output_dir`."""
    (args,) = parse_arguments([ReadyEditorArguments], argv, COMMAND)
    if args.networks != "both" and not args.warm_start:
        raise Refusal(f"--networks {args.networks} needs --warm_start, for the network that is not trained.")
    check_output_dir(args)
    set_seed(args.seed)
    encoder = load_config(args.text_encoder)
    sizes = {name: getattr(encoder, name) for name in ("hidden_size", "intermediate_size", "num_hidden_layers")}
    lines, groups = read_marked_lines(), read_scripted()
    requests = [scripted.request for group in groups for scripted in group]
    config = InstructTSComponentEditorConfig(
        text_encoder=args.text_encoder,
        text_encoder_revision=cached_commit(args.text_encoder) or "main",
        adapter_rank=args.adapter_rank,
        common_words=common_words([parse_markup(line)[0] for line in lines] + requests),
        script_symbols=script_symbols(groups, lines[::_LINES_FOR_A_SYMBOL]),
        writer_size=args.writer_size,
        writer_layers=args.writer_layers,
        **sizes,
    )
    model = InstructTSComponentEditor(config)
    if args.warm_start:
        warm_start(model, InstructTSComponentEditor.from_pretrained(args.warm_start))
    metrics = {"train": {"loss": train_ready_editor(model, args, weighted_lines(), groups)}}
    card = build_model_card(
        args,
        command=COMMAND,
        argv=argv,
        task="time-series-editing",
        summary="Turns instructions in English into plans that edit any time series.",
        usage=_USAGE,
        data=f"{len(lines) + len(requests):,} model-written, model-labelled instructions, and variations of them.",
        metrics=metrics,
        limits="English only. The loss says little about new wording, which `benchmarks/requests/` measures.",
        base_model=args.text_encoder,
    )
    save_run(model, args, card)
    report(args, metrics)

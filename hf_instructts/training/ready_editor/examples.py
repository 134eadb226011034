"""The ready editor's training examples: tagged instructions, and requests with their scripts."""

import random
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from torch.nn.utils.rnn import pad_sequence

from ...core.errors import Refusal
from ...core.timeline import Timeline
from ...data.phrasings import parse_markup
from ...data.phrasings.mixing import LEXICON, Mixer
from ...data.scripted import Scripted
from ...data.scripted.from_plans import script_of
from ...data.scripted.varying import Example, Varier
from ...models.component_editor.decoder import LONGEST_SCRIPT, NOT_SCORED
from ...models.component_editor.modeling_component_editor import InstructTSComponentEditor
from ...models.component_editor.planning import make_plan
from ...models.component_editor.scripts.prompts import NOT_COPIED, make_prompt, mentions, step_word
from ...models.component_editor.scripts.symbols import END

_LONGEST_INPUT = 96  # tokens
_DERIVED_SHARE = 0.2  # of the writer's draws, of which about two in three give an example
_LEAST_USES = 4  # of a number, for a place in the vocabulary
_COLUMN = re.compile(r"\b([a-z]+_[a-z\d_]+|AAPL|MSFT)\b")
_STORY = re.compile(r"<context> ([A-Z][^<{\d]+\.) ")
_AXES = [("2018-01-01", 3300, "D"), ("2018-01-01", 3300, "D"), ("2015-01-01", 140, "MS"), ("2024-01-01", 9000, "h")]
_AXES += [("2018-01-01", 470, "W-MON"), ("2024-03-01", 3000, "5min"), ("2024-03-01", 5000, "4ms")]
_TIMELINES = [Timeline(length, pd.date_range(start, periods=length, freq=step)) for start, length, step in _AXES]
_TIMELINES += [Timeline(1000), Timeline(1000), Timeline(1500)]

Encoded = dict[str, np.ndarray]


def derived_example(line: str, rng: random.Random) -> Example | None:
    """A marked-up line with the script of the plan that its markup gives, if the plan is sure to be right."""
    text, clauses = parse_markup(line)
    if refused := [clause for clause in clauses if clause.label.startswith("other")]:
        if reason := refused[0].label.partition(".")[2]:  # a bare `other` may be something that scripts can do
            return Example.of(
                Scripted(text, f"Refuse({reason!r}, {text[refused[0].start : refused[0].stop].strip()!r})")
            )
        return None
    names = list(dict.fromkeys(_COLUMN.findall(text)))
    if len(names) > 1 or any(
        clause.label.startswith(("transform.convert", "columns.", "condition")) for clause in clauses
    ):
        return None
    if not names and rng.random() < 0.5:
        names = [rng.choice(LEXICON["quantities"]).replace(" ", "_")]
    for timeline in rng.sample(_TIMELINES, 3):
        with suppress(Refusal):
            plan, _ = make_plan(text, clauses, timeline, names or [""], 0)
            numbers = [mention.symbol for mention in mentions(text, ()) if isinstance(mention.symbol, float)]
            numbers += [0.5] * bool(re.search("hal[fv]", text, re.IGNORECASE))
            if not any(node.named_columns() for step in plan for node in step.nodes()):
                return Example.of(Scripted(text, script_of(plan, numbers), tuple(names or [""]), step_word(timeline)))
    return None


def script_symbols(groups: Iterable[list[Scripted]], lines: list[str]) -> list[str]:
    """The vocabulary: the words of the scripts, and the numbers that they use though their requests do not."""
    rng = random.Random(0)
    examples = [Example.of(scripted) for group in groups for scripted in group]
    examples += [example for line in lines if (example := derived_example(line, rng))]
    counts: Counter = Counter()
    for example in examples:
        given = {mention.symbol for mention in mentions(example.request, example.names)}
        counts.update(symbol for symbol in dict.fromkeys(example.symbols) if symbol not in given)
    words = [one for one, count in counts.most_common() if isinstance(one, str) and count > 1 and one != END]
    numbers = [one for one, count in counts.most_common() if isinstance(one, float) and count >= _LEAST_USES]
    # A year must come from the request.
    return [END, *words, *(f"{number:.15g}" for number in numbers if number not in range(1900, 2100))]


class Examples(ABC):
    """Generated examples for one of the networks, each fixed by its index and the seed.

    Those of a batch are taken from a `pool` of so many batches, and are of about one length, which saves padding.
    """

    padding: ClassVar[dict[str, int]]

    def __init__(self, model: InstructTSComponentEditor, mixer: Mixer, seed: int, batch_size: int, pool: int) -> None:
        self.config, self.tokenizer, self.mixer = model.config, model.tokenizer, mixer
        self.seed, self.batch_size, self.pool = seed, batch_size, pool
        self._pooled: tuple[int, list[Encoded]] = -1, []

    @abstractmethod
    def draw(self, rng: random.Random) -> Encoded:
        """One example."""

    def __getitem__(self, index: int) -> Encoded:
        size, count = self.batch_size, self.batch_size * self.pool
        if self._pooled[0] != (first := index - index % count):
            rng = random.Random(f"{self.seed} {first}")
            drawn = sorted((self.draw(rng) for _ in range(count)), key=lambda one: len(one["input_ids"]))
            starts = rng.sample(range(0, count, size), self.pool)
            self._pooled = first, [one for start in starts for one in drawn[start : start + size]]
        return self._pooled[1][index - first]

    def collate(self, examples: list[Encoded]) -> dict[str, torch.Tensor]:
        """The examples' arrays, each padded to the longest."""
        rows = {name: [torch.from_numpy(example[name]) for example in examples] for name in self.padding}
        return {name: pad_sequence(rows[name], True, padding) for name, padding in self.padding.items()}


class TaggedExamples(Examples):
    """Instructions with targets for each token."""

    padding: ClassVar = {"input_ids": 0, "attention_mask": 0, "labels": NOT_SCORED}

    def draw(self, rng: random.Random) -> Encoded:
        return self.encode(self.mixer.draw(rng))

    def encode(self, line: str) -> Encoded:
        """The `(tokens,)` ids and the `(tokens, 4)` targets of a marked-up line."""
        text, clauses = parse_markup(line)
        tokens = self.tokenizer(text, truncation=True, max_length=_LONGEST_INPUT, return_offsets_mapping=True)
        starts = np.array([start if stop else -1 for start, stop in tokens["offset_mapping"]])
        targets = np.full((len(starts), 4), NOT_SCORED)
        for clause in clauses:
            inside = np.flatnonzero((starts >= clause.start) & (starts < clause.stop))
            targets[inside, :3] = self.config.clause_labels.index(clause.label), 0, 0
            targets[inside[:1], 2] = 1
            for detail in clause.details:
                words = (starts >= detail.start) & (starts < detail.stop)
                targets[words, 1], targets[words, 3] = self.config.word_roles.index(detail.role), detail.shared
        return dict(input_ids=np.array(tokens["input_ids"]), attention_mask=np.ones_like(starts), labels=targets)


class ScriptedExamples(Examples):
    """Requests with their scripts. Some are derived from the marked-up phrasings."""

    padding: ClassVar = dict(input_ids=0, mask=0, copy_ids=NOT_COPIED, script_ids=NOT_SCORED, marks=NOT_SCORED)

    def __init__(self, groups: list[list[Scripted]], model: InstructTSComponentEditor, *args: Any) -> None:
        super().__init__(model, *args)
        assert model.writer is not None
        self.symbol_ids, self.speller = model.writer.symbol_ids, model.speller
        self.varier = Varier(groups, sorted(set(_STORY.findall("\n".join(self.mixer.lines)))))

    def draw(self, rng: random.Random) -> Encoded:
        while True:
            is_derived = rng.random() < _DERIVED_SHARE
            example = derived_example(self.mixer.draw(rng), rng) if is_derived else self.varier.draw(rng)
            if example and (encoded := self.encode(example)):
                return encoded

    def encode(self, example: Example) -> Encoded | None:
        """The writer's inputs and targets; `None` if a symbol can be neither written nor copied."""
        example = replace(example, request=self.speller(example.request, example.names))
        prompt = make_prompt(example.request, example.names, example.step, self.tokenizer, self.symbol_ids)
        ids = self.symbol_ids | {symbol: len(self.symbol_ids) + index for index, symbol in enumerate(prompt.extra)}
        script = np.array([ids.get(symbol, NOT_SCORED) for symbol in example.symbols])
        if NOT_SCORED in script or len(script) >= LONGEST_SCRIPT or len(prompt.input_ids) > _LONGEST_INPUT:
            return None
        marks, (starts, stops) = np.full((len(prompt.input_ids), 2), NOT_SCORED), prompt.spans.T
        if not example.at_fault:
            is_copyable = (prompt.copy_ids != NOT_COPIED) & (stops > 0)
            marks[is_copyable, 0] = np.isin(prompt.copy_ids[is_copyable], script)
        elif (start := example.request.lower().find(example.at_fault.lower())) >= 0:
            marks[stops > 0, 1] = ((stops > start) & (starts < start + len(example.at_fault)))[stops > 0]
        targets = {"copy_ids": prompt.copy_ids, "script_ids": script, "marks": marks}
        return {"input_ids": prompt.input_ids, "mask": np.ones_like(prompt.input_ids), **targets}


class Instructions(torch.utils.data.Dataset):
    """`size` items, each with an example for the tagger, for the writer, or for both."""

    def __init__(self, tagged: TaggedExamples | None, scripted: ScriptedExamples | None, size: int) -> None:
        self.tagged, self.scripted, self.size = tagged, scripted, size

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> list[Encoded]:
        return [examples[index] for examples in (self.tagged, self.scripted) if examples]

    def collate(self, items: list[list[Encoded]]) -> dict[str, Any]:
        """The arguments of the model's `forward`."""
        batch: dict[str, Any] = self.tagged.collate([item[0] for item in items]) if self.tagged else {}
        return batch | ({"scripts": self.scripted.collate([item[-1] for item in items])} if self.scripted else {})


def make_mixer(model: InstructTSComponentEditor, lines: list[str]) -> Mixer:
    """A mixer of the lines, whose nonsense is made of those words of the tokenizer that no edit uses."""
    known = set(" ".join(line for line in lines if "<other" not in line).lower().split())
    words = sorted(word for word in model.tokenizer.get_vocab() if word.isascii() and word.isalpha())
    return Mixer(lines, [word for word in words if word not in known])

"""The editing paper's test: change one attribute of a held-out series, and see what else moved."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from datasets import DatasetDict

from ..core.errors import Refusal
from ..data.columns import read_column, require_columns
from ..data.conditions import Conditions, Description, find_conditions, read_descriptions, window_reader
from ..data.series_column import SeriesColumn, read_series_column, sample_rows
from ..models.editor.modeling_editor import InstructTSEditor
from ..models.editor.text import sentence_key
from ..pipelines.editing import TimeSeriesEditingPipeline
from .edit_scores import delta_dtw, edit_error, made_kept, rats
from .judge import JUDGED_ROWS, Judge


class EditSuite:
    """Edits of held-out series towards every other level of each attribute, and a judge to score them.

    Args:
        conditions: Those of `train` followed by `held_out`.
        train: Series for the judge to learn from.
        held_out: Series to edit.
        pairs: A value for each held-out series. The series with the same value and the target's description, if there
            is one, is an edit's ground truth.
        max_edits: Score a random sample of this many edits.
        dtw_references: How many real series of the target's description ΔDTW compares with; 0 leaves it out.
        seed: Picks the edits, their paraphrases and their references.
    """

    def __init__(
        self,
        conditions: Conditions,
        train: Sequence[np.ndarray],
        held_out: Sequence[np.ndarray],
        *,
        pairs: Sequence[Any] | None = None,
        max_edits: int = 1000,
        dtw_references: int = 8,
        seed: int = 0,
    ) -> None:
        self.conditions, self.seed = conditions, seed
        train_levels, levels = np.split(conditions.levels, [len(train)])
        self.judge = Judge(train, train_levels)
        held_out = SeriesColumn.of(held_out)
        self.held_out, self.held_out_levels = held_out, levels
        random, attributes = np.random.default_rng(seed), np.array(conditions.attributes)
        sample = sample_rows(len(levels), max(JUDGED_ROWS, max_edits))
        possible = np.argwhere(levels[sample][:, attributes] != np.arange(len(attributes)))
        places, self.statements = random.permutation(possible)[:max_edits].T
        self.rows = rows = sample[places]
        self.sources = list(held_out.select(rows))
        self.edited = attributes[self.statements, None] == np.arange(levels.shape[1])  # (edits, attributes)
        self.targets = np.where(self.edited, self.statements[:, None], levels[rows])

        order = random.permutation(len(levels))
        shuffled = levels[order]
        described = {kind: order[(shuffled == kind).all(1)] for kind in set(map(tuple, self.targets))}
        alike = [described[tuple(target)] for target in self.targets]
        self.references = [held_out.select(others[:dtw_references]) for others in alike]
        self.truths: list[np.ndarray | None] = [None] * len(rows)
        if pairs is not None:
            codes = pd.factorize(pd.Series(pairs, dtype=object))[0]  # -1 for a row with no value, which has no pair
            for edit, (row, others) in enumerate(zip(rows, alike, strict=True)):
                if codes[row] >= 0 and len(paired := others[codes[others] == codes[row]]):
                    self.truths[edit] = held_out[int(paired[0])]

    @classmethod
    def from_dataset(
        cls,
        dataset: DatasetDict,
        model: InstructTSEditor,
        split: str = "test",
        *,
        series_column: str = "series",
        text_column: str = "text",
        attribute_columns: Sequence[str] | None = None,
        pair_column: str | None = None,
        **kwargs: Any,
    ) -> "EditSuite":
        """The suite of `split`, judged from `train`. Of `model`, only the window and the text encoder are used."""
        if split == "train" or not {"train", split} <= set(dataset):
            raise Refusal(f"Scoring needs a train split and another one, {split!r}; the data set has {list(dataset)}.")
        require_columns(dataset[split], [pair_column], split)
        names = ("train", split)
        train, held_out = (read_series_column(dataset[name], series_column, name) for name in names)
        texts = [
            row for name in names for row in read_descriptions(dataset[name], text_column, attribute_columns, name)
        ]
        pairs = read_column(dataset[split], pair_column) if pair_column else None
        return cls.from_rows(train, held_out, texts, model, bool(attribute_columns), pairs=pairs, **kwargs)

    @classmethod
    def from_rows(
        cls,
        train: SeriesColumn,
        held_out: SeriesColumn,
        descriptions: Sequence[Description],
        model: InstructTSEditor,
        by_column: bool = False,
        **kwargs: Any,
    ) -> "EditSuite":
        """The suite of series that are already read. `descriptions` are those of `train` followed by `held_out`."""
        conditions = find_conditions(
            descriptions,
            window_reader(train, held_out, model.config),
            by_column=by_column,
            encode=(lambda texts: model.sentence_vectors(texts, model.device)) if model.config.text_encoder else None,
        )
        return cls(conditions, train, held_out, **kwargs)

    def instructions(
        self, one_sentence: bool = False, paraphrases: Mapping[str, Sequence[str]] | None = None
    ) -> list[str]:
        """Each edit's whole target description, or only its changed sentence, reworded from `paraphrases` if given."""
        others = {sentence_key(sentence): texts for sentence, texts in (paraphrases or {}).items()}
        choices = [others.get(sentence_key(texts[0]), texts[:1]) for texts in self.conditions.phrasings]
        random = np.random.default_rng(self.seed)
        targets = self.statements[:, None] if one_sentence else self.targets
        said = [[str(random.choice(choices[index])) for index in target if index >= 0] for target in targets]
        return [" ".join(text if text[-1] in ".!?" else f"{text}." for text in texts) for texts in said]

    def run(
        self,
        pipeline: TimeSeriesEditingPipeline,
        instructions: Sequence[str] | None = None,
        from_noise: bool = False,
        **kwargs: Any,
    ) -> list[np.ndarray]:
        """Make the edits. A refused one is the source itself, the same object.

        Args:
            pipeline: A `time-series-editing` pipeline.
            instructions: By default, the whole target descriptions.
            from_noise: Generate from the instruction alone, as the diffusion baselines do.
            kwargs: For the pipeline, such as `strength`.
        """
        instructions = instructions or self.instructions()
        understood = {text for text in set(instructions) if _is_understood(pipeline.model, text)}
        chosen = [edit for edit, text in enumerate(instructions) if text in understood]
        outputs, batches = list(self.sources), [chosen] if chosen else []
        while batches:
            batch = batches.pop()
            lengths = {"length": [self.sources[edit].shape[1] for edit in batch]} if from_noise else {}
            inputs = [{"series": None if from_noise else self.sources[edit]} for edit in batch]
            try:
                results = pipeline(inputs, [instructions[edit] for edit in batch], seed=batch, **lengths, **kwargs)
            except Refusal:  # a ready edit may not suit its series
                if len(batch) == 1 and pipeline.model.config.decoder == "paper":
                    raise
                batches += [batch[: len(batch) // 2], batch[len(batch) // 2 :]] if batch[1:] else []
                continue
            for edit, result in zip(batch, results, strict=True):
                outputs[edit] = np.atleast_2d(result["series"])
        return outputs

    def score(self, outputs: Sequence[np.ndarray]) -> dict[str, float]:
        """`made`, `kept`, `rats` and `abs_rats`; `delta_dtw`, `mse` and `mae` where they can be had."""
        after, before = (self.judge(series, len(self.conditions.statements)) for series in (outputs, self.sources))
        scores = made_kept(self._levels(after), self.targets, self.edited)
        on_target = (np.take_along_axis(p, self.targets[..., None], -1)[..., 0] for p in (after, before))
        scores |= rats(*on_target, self.edited)  # type: ignore[call-arg]
        if any(self.references):
            scores |= delta_dtw(outputs, self.sources, self.references)
        if paired := [pair for pair in zip(outputs, self.truths, strict=True) if pair[1] is not None]:
            scores |= edit_error(*zip(*paired, strict=True))
        return scores

    def found(self, series: Sequence[np.ndarray]) -> np.ndarray:
        """The level that the judge finds for each attribute, of shape `(series, attributes)`; -1 is unsaid."""
        return self._levels(self.judge(series, len(self.conditions.statements)))

    def judge_accuracy(self) -> float:
        """The share of the held-out series' attributes that the judge gets right."""
        sample = sample_rows(len(self.held_out), JUDGED_ROWS)
        return float((self.found(self.held_out[sample]) == self.held_out_levels[sample]).mean())

    def _levels(self, probabilities: np.ndarray) -> np.ndarray:
        best = probabilities.argmax(-1)
        return np.where(best == len(self.conditions.statements), -1, best)


def _is_understood(model: InstructTSEditor, instruction: str) -> bool:
    try:
        model.read(instruction)
    except Refusal:
        return False
    return True

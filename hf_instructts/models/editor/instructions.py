"""From an instruction to a plan of a trained editor's conditions and ready edits, with every word accounted for.

The condition finder divides an instruction into clauses. Those that ask for a ready edit go to the ready editor's
network, and all of them then pass through the same grammars and checks.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby

from ...core.caches import Memo
from ...core.errors import Refusal
from ...core.timeline import Timeline
from ...edits.operation import Step
from ...edits.ops.conditions import Condition
from ...edits.plans import Plan
from ..component_editor.builders import build
from ..component_editor.clauses import Clause
from ..component_editor.planning import make_plan
from ..component_editor.reading import Reading
from ..component_editor.spelling import Speller
from .configuration_editor import InstructTSEditorConfig
from .finder import KEEP, READY, WANT
from .paraphrased import SecondOpinion
from .readers import Readers
from .revising import Reviser, after_joining, is_sure, moved
from .statements import KnownStatements
from .text import split_sentences

CONDITION = "condition"  # clauses are labelled "condition.3" for a statement, and "condition.3.keep" for its attribute
_REMEMBERED_INSTRUCTIONS = 4096
_PARTS = ("trend", "season", "shift", "spike", "dip", "outlier", "noise", "swing")

Key = tuple[str, tuple[str, ...]]  # an instruction, and the names of the columns
Planned = tuple[Plan, tuple[str, ...]]  # the steps, and the words that each came from


class Instructions:
    """Reads the instructions to one trained editor.

    Args:
        config: The editor's.
        readers: The networks that serve every editor.
        guess: For `SecondOpinion`, if the editor was trained on paraphrases.
    """

    def __init__(
        self, config: InstructTSEditorConfig, readers: Readers, guess: Callable[[str], tuple[int, float]] | None = None
    ) -> None:
        self._guess = guess
        self.known, self.readers = KnownStatements(config), readers
        self._clauses: Memo[Key, tuple[str, list[Clause]]] = Memo(_REMEMBERED_INSTRUCTIONS)

    def plans(self, keys: Iterable[tuple[str, tuple[str, ...], Timeline]]) -> dict[tuple, Planned | None]:
        """The plan of each instruction for its columns and time axis; `None` if it names no condition.

        Raises:
            Refusal: Quoting the words that cannot be honoured.
        """
        keys = dict.fromkeys(keys)
        stated = {text: self._as_stated(text) for text in {key[0] for key in keys}}
        read = self._clauses.get((key[:2] for key in keys if not stated[key[0]]), self._find)
        return {key: stated[key[0]] or self._plan(*read[key[:2]], *key[1:]) for key in keys}

    def _as_stated(self, instruction: str) -> Planned | None:
        """The plan of sentences that the editor was trained on, for which no network is needed."""
        sentences = split_sentences(instruction)
        if others := [sentence for sentence in sentences if self.known.has_other_figure(sentence)]:
            raise self.known.unknown(others[0])
        found = list(map(self.known.find, sentences))
        if not found or None in found:
            return None
        statements = tuple(dict.fromkeys(self.known.statements[index] for index in found if index is not None))
        self.known.levels(statements)
        return (Condition(statements=statements),), (instruction,)

    @cached_property
    def _ranks(self) -> dict[str, int]:
        """The words that typos are mended to: the editor's own come first."""
        words = dict.fromkeys([*self.known.words, *self.readers.config.common_words.split()])
        return {word: rank for rank, word in enumerate(words)}

    def _find(self, keys: list[Key]) -> dict[Key, tuple[str, list[Clause]]]:
        """Each instruction without its typos, and the finder's clauses of that."""
        finder = self.readers.finder
        speller = Speller(self._ranks, finder.tokenizer)
        texts = {key: speller(*key) for key in keys}
        found = finder(list(dict.fromkeys(texts.values())), self.known.attributes)
        return {key: (text, self._revised(text, found[text])) for key, text in texts.items()}

    def _revised(self, text: str, clauses: list[Clause]) -> list[Clause]:
        reviser = Reviser(self.readers.finder, self.known, text)
        if self._guess is None or not self.known.has_paraphrases:
            return reviser(clauses)
        return SecondOpinion(reviser, self._guess, self._ranks)(reviser(clauses))

    def _plan(self, text: str, found: list[Clause], names: tuple[str, ...], timeline: Timeline) -> Planned | None:
        for clause in found:
            self._check(text[clause.start : clause.stop].strip(" ,;."), clause)
        clauses = [self._as_condition(clause, text) for clause in found]
        if not any(clause.label.startswith(CONDITION) for clause in clauses):
            return None
        clauses = list(self._with_ready_edits(clauses, text))
        least = self.readers.config.min_confidence
        plan, quotes = make_plan(text, clauses, timeline, names, least, self._ranks, self._build)
        return self._merged(list(zip(plan, quotes, strict=True)))

    def _check(self, words: str, clause: Clause) -> None:
        if clause.label == "other":
            raise self.known.unknown(words)
        if not is_sure(clause):
            labels = [label for label in (clause.label, clause.rival) if label.startswith(WANT)]
            if not labels:
                raise self.known.unknown(words)
            offers = [self.known.statements[self._statement(label)] for label in labels]
            quoted = " or ".join(f'"{offer}"' for offer in offers)
            raise Refusal(f'Not sure what "{words}" asks for. If it means {quoted}, say so.', suggestions=offers)

    def _statement(self, label: str) -> int:
        """The statement that a label of the finder asks for, or the first one of the attribute that it keeps."""
        number = int(label.partition(".")[2])
        return self.known.order[number] if label.startswith(WANT) else self.known.members[number][0]

    def _as_condition(self, clause: Clause, text: str) -> Clause:
        if not clause.label.startswith((WANT, KEEP)):
            return replace(clause, confidence=1.0)
        # No condition takes a figure, but "reduce the variability by 30%" is a ready edit too.
        has_figure = any(detail.role == "amount" for detail in clause.details)
        if has_figure and all(
            one.label.startswith(_PARTS) for one in self._read_ready(text, clause.start, clause.stop)
        ):
            return replace(clause, label=READY)
        label = f"{CONDITION}.{self._statement(clause.label)}" + ".keep" * clause.label.startswith(KEEP)
        return replace(clause, label=label, confidence=1.0)

    def _with_ready_edits(self, clauses: list[Clause], text: str) -> Iterator[Clause]:
        for _, group in groupby(clauses, lambda clause: clause.label.startswith(CONDITION)):
            run = list(group)
            is_ready = any(clause.label == READY for clause in run)
            yield from self._read_ready(text, run[0].start, run[-1].stop) if is_ready else run

    def _read_ready(self, text: str, start: int, stop: int) -> list[Clause]:
        """The ready editor's clauses of a stretch of the text."""
        start = after_joining(text, start, stop)
        return [moved(clause, start) for clause in self.readers.ready.read(text[start:stop].rstrip(" ,;"))]

    def _build(self, reading: Reading) -> list[Step]:
        if reading.part != CONDITION:
            return build(reading)
        number, _, keeps = reading.action.partition(".")
        statement = self.known.statements[int(number)]
        if keeps:
            return [Condition(keep=self.known.attributes[self.known.attribute_of[int(number)]])]
        reading.take(reading.choices, lambda choice: choice.count == 1 and not (choice.order or choice.per))
        reading.says(r"recover\w*|randomly")
        if reading.amounts or reading.choices:
            raise Refusal("a learned condition takes no figure. Say where, or how strongly with `strength`")
        if not reading.durations:  # where in its place a condition falls is left to chance anyway
            reading.places[:] = [replace(phrase, is_random=False) for phrase in reading.places if phrase.place]
        where = reading.where(anywhere=True)
        return [Condition(statements=(statement,), where=where).replace(degree=reading.degree)]

    def _merged(self, steps: list[tuple[Step, str]]) -> Planned:
        """Join neighbouring conditions that differ only in their statements, and put what is to be kept last."""
        merged: list[tuple[Step, str]] = []
        for step, words in sorted(steps, key=lambda pair: isinstance(pair[0], Condition) and bool(pair[0].keep)):
            last = merged[-1][0] if merged else None
            if isinstance(step, Condition) and isinstance(last, Condition):
                settings = {(one.where, one.degree, one.columns) for one in (last, step)}
                if len(settings) == 1 or (step.keep and len(merged) == 1):
                    said = {name: (*getattr(last, name), *getattr(step, name)) for name in ("statements", "keep")}
                    step = last.replace(**{name: tuple(dict.fromkeys(texts)) for name, texts in said.items()})
                    words = f"{merged.pop()[1]}, {words}"
                    self.known.levels(said["statements"], said["keep"])
            merged.append((step, words))
        return tuple(step for step, _ in merged), tuple(words for _, words in merged)

    def levels(self, instruction: str, timeline: Timeline) -> Sequence[int]:
        """The statement that an instruction asks for of each attribute; -1 for none."""
        (planned,) = self.plans([(instruction, ("",), timeline)]).values()
        steps = [step for step in (planned[0] if planned else ()) if isinstance(step, Condition)]
        return self.known.levels([statement for step in steps for statement in step.statements])

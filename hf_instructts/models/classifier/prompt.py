"""A domain's prompts and answers, as token ids."""

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from transformers import PreTrainedTokenizerFast

from ...core.cells import spell
from ...core.errors import Refusal, option
from .configuration_classifier import Domain
from .context import read_context

MARKERS = ("<BET>", "<EET>")
IGNORED = -100
MAX_CONTEXT_CHARACTERS = 200_000
REMEMBERED_TEXTS = 4096
_TOKENIZING = threading.Lock()  # each call sets on the shared tokenizer whether special tokens are text
Features = Mapping[str, str] | None


@dataclass
class Branches:
    """Continuations of one prompt, laid end to end. Each sees the prompt and itself only.

    Args:
        input_ids: Their tokens.
        branch_ids: For each token, the number of its continuation, from 1.
    """

    input_ids: list[int]
    branch_ids: list[int]

    def add(self, tokens: Sequence[int]) -> int:
        """Append a continuation, and return where it starts."""
        self.branch_ids += [max(self.branch_ids[-1:], default=0) + 1] * len(tokens)
        self.input_ids += tokens
        return len(self.input_ids) - len(tokens)


@dataclass
class ScoringPlan:
    """How to score every candidate in one pass, reading only the places where candidates part ways.

    Args:
        branches: What to append to the prompt.
        places: For each such place, the position in `branches` whose output decides it; -1 is the prompt's end.
        options: For each place, the tokens that can follow.
        paths: For each question and candidate, its choices, as `(place, option)`.
    """

    branches: Branches
    places: list[int]
    options: list[list[int]]
    paths: list[list[list[tuple[int, int]]]]


class Prompter:
    """Writes one domain's prompts. Text is always tokenized as text, even where it spells a special token.

    A prompt is followed by the opening of a question, and that by one of `answers`. Exclusive labels make one
    question, whose opening is part of the prompt; otherwise there is one for each label, answered yes or no. That
    question repeats its label's summary code, which the model would take long to learn to pick out of the prompt.
    """

    def __init__(self, domain: Domain, tokenizer: PreTrainedTokenizerFast, max_length: int | None) -> None:
        self.domain, self.tokenizer, self.max_length = domain, tokenizer, max_length
        self.markers = tokenizer.convert_tokens_to_ids(list(MARKERS))
        with _TOKENIZING:
            self.start = [token for token in tokenizer("a").input_ids[:1] if token == tokenizer.bos_token_id]
        self._encode = lru_cache(REMEMBERED_TEXTS)(self._tokenize)
        names = [str(label) for label in domain.labels]
        self.label_list = ("; " if any("," in name for name in names) else ", ").join(names)
        if domain.multi_label:
            self.ending, self.openings = "", [domain.answer_start.format(label=name) for name in names]
        else:
            self.ending, self.openings = domain.answer_start, [""]
        self.questions = [self._encode(opening) for opening in self.openings]
        spelled = self.questions
        if domain.question_codes:  # negative, until `fill` puts a prompt's own code there
            self.questions = [(*tokens, code) for tokens, code in zip(spelled, domain.question_codes, strict=True)]
        words = ["no", "yes"] if domain.multi_label else names
        self.answers = [[*self._encode(f" {word}"), tokenizer.eos_token_id] for word in words]
        spellings = [tuple(tokens) for tokens in (spelled if domain.multi_label else self.answers)]
        if len(set(spellings)) < len(spellings):
            twins = [name for name, tokens in zip(names, spellings, strict=True) if spellings.count(tokens) > 1]
            raise Refusal(f"The language model's tokenizer cannot tell the labels {twins} apart. Rename them.")
        self.longest_answer = sum(max(map(len, part), default=0) for part in (self.questions, self.answers))
        self.plan = self._plan()

    def prompt(self, codes: Sequence[int], context: Any = None, features: Features = None) -> list[int]:
        """The tokens up to where the model answers. `features` are the implicit features' texts, by name.

        Raises:
            Refusal: If the model takes no such context, or if prompt and answer cannot fit the language model.
        """
        before, after = self._text(context, features)
        series = [self.markers[0], *(self.domain.first_token_id + code for code in codes), self.markers[1]]
        tokens = [*self.start, *before, *series, *after]
        if self.max_length is not None and len(tokens) + self.longest_answer > self.max_length:
            self.check_length(len(codes), context, features)
        return tokens

    def ask(self, prompt: list[int]) -> list[list[int]]:
        """The prompt followed by each of its questions."""
        return [prompt + self.fill(question, prompt) for question in self.questions]

    def fill(self, tokens: Sequence[int], prompt: list[int]) -> list[int]:
        """Tokens of questions, with the codes that they repeat from `prompt`."""
        end = prompt.index(self.markers[1])
        return [prompt[end + token] if token < 0 else token for token in tokens]

    def check_length(self, num_codes: int, context: Any = None, features: Features = None) -> None:
        """Raise a `Refusal`, with the remedy, if a prompt of this many codes and its answer cannot fit."""
        text = sum(map(len, self._text(context, features)))
        total = len(self.start) + text + num_codes + len(self.markers) + self.longest_answer
        if self.max_length is None or total <= self.max_length:
            return
        fixed, given = (sum(map(len, self._text(part))) for part in (None, context))
        how = option("window", "`window`")
        _, remedy = max(
            (
                num_codes,
                f"Classify shorter windows of the series, with {how}, or train with a larger --patch_size.",
            ),
            (given - fixed, "Shorten the context."),
            (text - given, "Train with fewer or shorter --features."),
            (fixed, "Train with a shorter --task, or with a --prompt_template that leaves out {labels}."),
        )
        raise Refusal(
            f"The prompt and its answer take {total:,} tokens ({num_codes:,} for the series, {text:,} for text), and "
            f"the language model reads {self.max_length:,}. {remedy}"
        )

    def example(
        self, prompt: list[int], answers: Mapping[int, int], chances: Mapping[int, Sequence[float]] | None = None
    ) -> dict[str, list]:
        """A training row for the model's `forward`, with the loss on the answers only.

        Args:
            prompt: The result of `prompt`.
            answers: The right candidate of each question that is asked.
            chances: For answers that were drawn at random, each candidate's chance. Every token is then trained
                towards its whole distribution: the same loss on average, without the noise of the draw.
        """
        branches, labels = Branches([], []), [IGNORED] * len(prompt)
        targets: list[dict[int, float]] = []
        for question, answer in answers.items():
            tokens = self.answers[answer]
            branches.add([*self.questions[question], *tokens])
            labels += [IGNORED] * len(self.questions[question]) + tokens
            rivals = list(zip(self.answers, chances[question], strict=True)) if chances else [(tokens, 1.0)]
            for depth, token in enumerate(tokens):
                targets.append(defaultdict(float))
                for rival, chance in rivals:
                    targets[-1][rival[depth]] += chance
                rivals = [(rival, chance) for rival, chance in rivals if rival[depth] == token]
        branch_ids = branches.branch_ids if len(answers) > 1 else [0] * len(branches.input_ids)
        return {
            "input_ids": prompt + self.fill(branches.input_ids, prompt),
            "labels": labels,
            "branch_ids": [0] * len(prompt) + branch_ids,
            "target_ids": [list(target) for target in targets],
            "target_weights": [
                [float(chance / sum(target.values())) for chance in target.values()] for target in targets
            ],
        }

    def sentence(self, answers: Sequence[Sequence[int]]) -> str:
        """The tokens generated for each question, in words."""
        words = self.tokenizer.batch_decode(answers, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        pairs = zip(self.openings, words, strict=True)
        return " ".join(f"{(self.ending + opening).strip()} {answer.strip()}." for opening, answer in pairs)

    def describe(self, context: Any) -> str:
        """Context as the prompt words it: named values, free text, or `None` for nothing known."""
        context, columns = read_context(self.domain, context), self.domain.worded_columns
        if isinstance(context, str):
            return f" {context.strip().removesuffix('.')}."
        words = ", ".join(f"{name}: {spell(context.get(name))}" for name in columns)
        return f" {words.removesuffix('.')}." if columns else ""

    def _text(self, context: Any, features: Features = None) -> list[tuple[int, ...]]:
        """The tokens before and after the series."""
        words = self.describe(context)
        for name in (feature["name"] for feature in self.domain.features):
            words += f" {name}: {spell((features or {}).get(name)).removesuffix('.')}."
        if len(words) > MAX_CONTEXT_CHARACTERS:
            raise Refusal(
                f"The context has {len(words):,} characters, and the limit is {MAX_CONTEXT_CHARACTERS:,}. Shorten it."
            )
        values = {"task": self.domain.task, "labels": self.label_list, "context": words}
        before, after = (part.format(**values) for part in self.domain.template.split("{series}"))
        return [self._encode(before), self._encode(after + self.ending)]

    def _tokenize(self, text: str) -> tuple[int, ...]:
        with _TOKENIZING:
            ids = self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False)
        return tuple(ids)

    def _plan(self) -> ScoringPlan:
        following: dict[tuple[int, ...], list[int]] = {}
        for answer in self.answers:
            for depth, token in enumerate(answer):
                options = following.setdefault(tuple(answer[:depth]), [])
                options += [token] * (token not in options)
        forks = sorted((start for start, options in following.items() if len(options) > 1), key=len, reverse=True)
        plan = ScoringPlan(Branches([], []), [], [], [])
        for question in self.questions:
            place_of: dict[tuple[int, ...], int] = {}
            for fork in forks:  # longest first, so that one branch serves all the forks along it
                if fork not in place_of:
                    offset = plan.branches.add([*question, *fork]) + len(question) - 1
                    for start in (start for start in forks if start == fork[: len(start)] and start not in place_of):
                        place_of[start] = len(plan.places)
                        plan.places.append(offset + len(start) if question or start else -1)
                        plan.options.append(following[start])
            starts = [
                [(tuple(answer[:depth]), token) for depth, token in enumerate(answer)] for answer in self.answers
            ]
            plan.paths.append(
                [
                    [(place_of[start], following[start].index(token)) for start, token in steps if start in place_of]
                    for steps in starts
                ]
            )
        return plan

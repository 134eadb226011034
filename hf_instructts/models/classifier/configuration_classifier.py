"""Configuration of the classifier, and of each domain that it answers for."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import torch

from ...core.base import InstructTSConfig
from ...core.errors import Refusal
from ...core.migrations import migrate_domain

TUNINGS = ("projector", "lora", "full")
DEFAULT_TASK = "Classify the time series."
DEFAULT_TEMPLATE = "{task}\nLabels: {labels}\nSeries:{series}{context}"
MLP_SIZES = (64, 128, 256, 512)
SHARED_ADAPTER = "default"


@dataclass
class Domain:
    """One kind of series, with its own labels, wording, quantizer, projector and range of tokens.

    All wording is stored here, so that a checkpoint keeps its prompt whatever later releases use.

    Args:
        name: What the domain is chosen by.
        labels: The candidates, as text, numbers or booleans.
        multi_label: Whether a series has any number of labels. Each is then a yes-or-no question of its own.
        context_columns: The context that the model was trained with.
        features: The settings of the implicit features, which are computed from the series and follow the context.
        task: The instruction.
        template: The prompt. It must hold `{series}` once, and may hold `{task}`, `{labels}` and `{context}`.
        answer_start: The words that the answer sentence opens with. For several labels it holds `{label}`.
        question_codes: For each of several labels, which of the series' codes its question ends with, counted back
            from the last as -1. Without any, questions are words alone.
        projector_sizes: The projector's hidden widths. Without any it is linear.
        readout_share: The readout's share in the label logits. The rest is the language model's.
        temperature: Divides those logits, to calibrate them.
        quantizer: The config of the domain's quantizer.
        first_token_id: The token of its code 0. The other codes follow.
        answers: Whether the language model, as it now is, was taught to answer for this domain.
        adapter: The LoRA adapter that it answers with, if the model has adapters.
        label_column: Where training found the labels, for a run that goes on from this model.
        group_column: The same for the groups that validation kept apart.
        lengths: The shortest, the usual and the longest length of the training series.
        sizes: For each channel, the least and the greatest typical size of a training series' values.
        least_peak: The least that a training series' largest channel had of that size.
        num_kinds: How many kinds of series it has met. Formats 1 and 2 know none of these four.
        label_shares: The share of training rows that had each label. Without them, labels are equally likely.
    """

    name: str
    labels: list[Any]
    multi_label: bool = False
    context_columns: list[str] = field(default_factory=list)
    features: list[dict[str, Any]] = field(default_factory=list)
    task: str = DEFAULT_TASK
    template: str = DEFAULT_TEMPLATE
    answer_start: str = ""
    question_codes: list[int] = field(default_factory=list)
    projector_sizes: list[int] = field(default_factory=lambda: list(MLP_SIZES))
    readout_share: float = 0.0
    temperature: float = 1.0
    quantizer: dict[str, Any] = field(default_factory=dict)
    first_token_id: int = 0
    answers: bool = True
    adapter: str = SHARED_ADAPTER
    label_column: str | None = None
    group_column: str | None = None
    lengths: list[int] = field(default_factory=list)
    sizes: list[list[float | None]] = field(default_factory=list)
    least_peak: float | None = None
    num_kinds: int = 0
    label_shares: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.answer_start = self.answer_start or (" {label}:" if self.multi_label else " It is")
        if self.template.count("{series}") != 1:
            raise Refusal(f"The prompt template must hold {{series}} once: {self.template!r}.")
        if self.inputs and "{context}" not in self.template:
            raise Refusal(
                f"There is context or a feature, but the prompt template has no {{context}}: {self.template!r}."
            )
        if len(set(self.inputs)) < len(self.inputs):
            raise Refusal(f"Context columns and features need names of their own, and are {self.inputs}.")
        try:
            self.template.format(task="", labels="", context="", series="")
        except (KeyError, IndexError, ValueError) as error:
            raise Refusal(
                f"The prompt template knows {{task}}, {{labels}}, {{context}} and {{series}}: {self.template!r}."
            ) from error

    @property
    def inputs(self) -> list[str]:
        """What the model reads beside the series: the context columns, then the features."""
        return [*self.context_columns, *(feature["name"] for feature in self.features)]

    @property
    def text_columns(self) -> list[str]:
        """The context that is read as free text: all but the numbers and categories of the readout."""
        weighed = {column["name"] for column in self.quantizer.get("context") or []}
        return [name for name in self.context_columns if name not in weighed]

    @property
    def worded_columns(self) -> list[str]:
        """The context in the prompt: free text, and the categories that may bear on it. Numbers are never spelled."""
        numbers = {column["name"] for column in self.quantizer.get("context") or [] if "knots" in column}
        return [name for name in self.context_columns if name not in numbers] if self.text_columns else []

    @property
    def text_names(self) -> list[str]:
        """What a prompt says about its series in words: context columns, then the features."""
        return [*self.worded_columns, *(feature["name"] for feature in self.features)]

    def blend(self, readout: torch.Tensor | None, answers: torch.Tensor | None) -> torch.Tensor:
        """Calibrated `(batch, labels)` logits, from those of the readout and of the language model that there are."""
        parts = ((self.readout_share, readout), (1 - self.readout_share, answers))
        return torch.stack([share * logits for share, logits in parts if logits is not None]).sum(0) / self.temperature

    def sentence(self, labels: list[Any]) -> str:
        """The answer that names these labels, worded as the language model is taught to."""
        if not self.multi_label:
            return f"{self.answer_start.strip()} {str(labels[0]).strip()}."
        answers = (
            (self.answer_start.format(label=label), "yes" if label in labels else "no") for label in self.labels
        )
        return " ".join(f"{question.strip()} {answer}." for question, answer in answers)


class InstructTSClassifierConfig(InstructTSConfig):
    """A language model, and the domains that it answers for.

    Args:
        backbone: The Hub id of the frozen language model. `None` when the checkpoint holds its weights.
        backbone_revision: That model's commit.
        num_layers: How many of its layers are kept.
        hidden_size: The width of its embeddings.
        text_vocab_size: Its tokens for text. `<BET>`, `<EET>` and each domain's codes follow, in this order.
        has_language_model: False where the quantizers' readouts answer alone, and there is no tokenizer either.
        tuning: What of it was trained: nothing (`"projector"`), an adapter (`"lora"`) or all (`"full"`).
            A model that was trained in several runs has adapters exactly if this is `"lora"`.
        domains: The fields of each `Domain`.
    """

    model_type = "instructts_classifier"

    backbone: str | None = None
    backbone_revision: str | None = None
    num_layers: int | None = None
    hidden_size: int = 768
    text_vocab_size: int = 50257
    has_language_model: bool = True
    tuning: str = "projector"
    domains: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self, **kwargs: Any) -> None:
        if self.tuning not in TUNINGS:
            raise Refusal(f"`tuning` must be one of {TUNINGS}, not {self.tuning!r}.")
        self.domains = [asdict(Domain(**migrate_domain(fields, self.format_version))) for fields in self.domains]
        super().__post_init__(**kwargs)
        self._list_labels()

    @property
    def adapters(self) -> list[str]:
        """The names of the LoRA adapters, the shared one first."""
        names = [SHARED_ADAPTER, *(domain["adapter"] for domain in self.domains)]
        return list(dict.fromkeys(names)) if self.tuning == "lora" else []

    @property
    def answering(self) -> list[str]:
        """The names of the domains that the model answers for."""
        return [domain["name"] for domain in self.domains if domain["answers"]]

    def domain_index(self, name: str | None = None) -> int:
        """The position of a domain. A model that has, or answers for, only one needs no name."""
        names = [domain["name"] for domain in self.domains]
        choices = self.answering or names
        if name is None and len(choices) == 1:
            return names.index(choices[0])
        if name not in names:
            raise Refusal(f"`domain` must be one of {choices}, not {name!r}.")
        return names.index(name)

    def domain(self, name: str | None = None) -> Domain:
        """A domain's settings."""
        return Domain(**self.domains[self.domain_index(name)])

    def update_domain(self, name: str | None, **fields: Any) -> None:
        """Change fields of a domain."""
        self.domains[self.domain_index(name)] = asdict(replace(self.domain(name), **fields))
        self._list_labels()

    def add_domain(self, domain: Domain) -> None:
        """Add a domain after the others."""
        if any(fields["name"] == domain.name for fields in self.domains):
            raise Refusal(f"The model already has a domain named {domain.name!r}.")
        self.domains.append(asdict(domain))
        self._list_labels()

    def _list_labels(self) -> None:
        """Fill `id2label`, and so `num_labels`. Among several domains, a label is listed as `domain: label`."""
        names = self.answering
        prefixes = {name: f"{name}: " if len(names) > 1 else "" for name in names}
        labels = [f"{prefixes[name]}{label}" for name in names for label in self.domain(name).labels]
        self.id2label, self.label2id = dict(enumerate(labels)), {label: index for index, label in enumerate(labels)}

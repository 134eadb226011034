"""The flags of the classifier's two recipes that choose the language model and describe each domain."""

import json
from dataclasses import dataclass, field, fields
from typing import Any

from ...core.errors import Refusal
from ...models.classifier.configuration_classifier import TUNINGS
from ..labelled_arguments import ColumnArguments
from ..quantizer import DEFAULT_STEPS


@dataclass
class BackboneArguments:
    """The language model."""

    model_name_or_path: str = field(
        default="openai-community/gpt2",
        metadata={"help": "Any causal language model, or a classifier or pre-trained checkpoint to go on from."},
    )
    num_layers: int | None = field(
        default=None,
        metadata={"help": "How many layers to keep; 0 keeps all. By default 1 to 4, as the prompt needs."},
    )
    tuning: str = field(default="lora", metadata={"help": "What to train of it.", "choices": TUNINGS})
    lora_rank: int = field(default=16, metadata={"help": "The rank of the LoRA adapter."})
    save_backbone: bool = field(default=False, metadata={"help": "Copy a frozen language model into the checkpoint."})

    def __post_init__(self) -> None:
        _check_choices(self)
        if self.num_layers is not None and self.num_layers < 0:
            raise Refusal(f"--num_layers must be 0, for all, or more, not {self.num_layers}.")


@dataclass
class DomainArguments:
    """A domain's prompt, projector and quantizer. What is not given is as in the checkpoint, for a domain it has."""

    task: str | None = field(default=None, metadata={"help": "The instruction that the prompt opens with."})
    prompt_template: str | None = field(
        default=None, metadata={"help": "The prompt, with {task}, {labels}, {series} and {context}."}
    )
    features: list[str] | None = field(
        default=None,
        metadata={"help": "Texts for the prompt: statistics, describe, caption, caption:MODEL, FILE.py:FUNCTION."},
    )
    projector: str = field(default="mlp", metadata={"help": "How codes are embedded.", "choices": ("mlp", "linear")})
    quantizer: str | None = field(default=None, metadata={"help": "A trained quantizer. Without one, one is trained."})
    quantizer_steps: int = field(default=DEFAULT_STEPS, metadata={"help": "Training steps of that new quantizer."})

    def __post_init__(self) -> None:
        _check_choices(self)
        self.features = [self.features] if isinstance(self.features, str) else self.features


@dataclass
class DomainColumnArguments(ColumnArguments):
    """A domain's columns. `None` stands for the checkpoint's, for a domain that it has, and else for the default."""

    label_column: str | None = field(  # type: ignore[assignment]
        default=None, metadata={"help": "The column with a label, or a list of labels; by default `label`."}
    )
    context_columns: list[str] | None = field(  # type: ignore[assignment]
        default=None, metadata={"help": "Columns to give as context."}
    )


@dataclass
class DomainListArguments:
    """How the data sets are named, and where they differ."""

    domain: list[str] | None = field(default=None, metadata={"help": "A name for each data set; by default its own."})
    domain_settings: dict | str | None = field(
        default=None,
        metadata={"help": 'Flags for single domains, in a config or as JSON: {"ecg": {"context_columns": ["age"]}}.'},
    )

    def __post_init__(self) -> None:
        self.domain = [self.domain] if isinstance(self.domain, str) else self.domain
        try:
            settings = (
                json.loads(self.domain_settings) if isinstance(self.domain_settings, str) else self.domain_settings
            )
        except json.JSONDecodeError as error:
            raise Refusal(f"--domain_settings is not JSON: {error}") from error
        self.settings: dict[str, dict] = settings or {}
        if not isinstance(self.settings, dict) or not all(isinstance(own, dict) for own in self.settings.values()):
            raise Refusal("--domain_settings must give a mapping of flags for each domain's name.")


def _check_choices(arguments: Any) -> None:
    """argparse checks only what is on the command line, and not a config's values."""
    for entry in fields(arguments):
        value, choices = getattr(arguments, entry.name), entry.metadata.get("choices")
        if choices and value not in choices:
            raise Refusal(f"--{entry.name} must be one of {', '.join(choices)}, not {value!r}.")

"""The classifier: a language model that reads a series as codes and answers with a label."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from transformers import PreTrainedModel, PreTrainedTokenizerFast
from transformers import initialization as init
from transformers.modeling_outputs import CausalLMOutput

from ...core.base import InstructTSPreTrainedModel
from ...core.caches import Memo, Turns
from ...core.errors import Refusal
from ...core.pretrained import cached_commit, load_tokenizer
from ...core.series import read_series
from ..quantizer.configuration_quantizer import InstructTSQuantizerConfig
from ..quantizer.modeling_quantizer import InstructTSQuantizer
from .adapter import unwrapped
from .answers import generate_sentences, score_candidates
from .backbone import hidden_states, load_language_model
from .configuration_classifier import Domain, InstructTSClassifierConfig
from .context import read_context
from .familiarity import Familiarity
from .implicit.features import describe_series
from .prompt import IGNORED, MARKERS, Prompter
from .storage import export_stock_model, load_parts, save_parts
from .tuning import choose_adapter, tune_language_model

SAMPLED_EMBEDDINGS = 4096  # rows enough to measure their size
KEPT_PROMPTERS = 256
WARNED_SHARE = 0.2  # of a batch. A few odd series are usual
UNFAMILIAR = (
    "Some series are unlike all in training, so their scores say little more than how common each label was. Are "
    "they prepared as the training series were, with the same offsets, filters and gaps?"
)
PromptMemo = Memo[tuple[int, ...], torch.Tensor]


class Projector(nn.Sequential):
    """Maps code vectors to the language model's embedding space: linear layers with GELU between them."""

    def __init__(self, sizes: Sequence[int]) -> None:
        layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.GELU())]
        super().__init__(*layers[:-1])


class InstructTSClassifier(InstructTSPreTrainedModel):
    """A causal language model whose vocabulary is extended by the codes of one quantizer for each domain.

    A checkpoint has the config, the tokenizer and `model.safetensors` (quantizers, projectors, the two markers,
    and what the training series were like).
    Each LoRA adapter is a stock peft folder. The language model is a stock folder, `language_model/`, unless it is
    frozen and on the Hub, where the config names it.

    Build a new one with `from_backbone`, `add_domain` and `set_tuning`. One from `without_language_model` answers by
    its quantizers' readouts alone.
    """

    config_class = InstructTSClassifierConfig
    supports_gradient_checkpointing = True
    runs_on_apple_gpus = False
    _keep_in_fp32_modules_strict = [*InstructTSQuantizer._keep_in_fp32_modules_strict, "familiarities"]
    embedding_scale: torch.Tensor

    def __init__(self, config: InstructTSClassifierConfig) -> None:
        super().__init__(config)
        self.quantizers: Any = nn.ModuleList()
        self.projectors = nn.ModuleList()
        self.familiarities: Any = nn.ModuleList()
        for fields in config.domains:
            self._add_modules(Domain(**fields), InstructTSQuantizer(InstructTSQuantizerConfig(**fields["quantizer"])))
        self.markers = nn.Parameter(torch.empty(len(MARKERS) * config.has_language_model, config.hidden_size))
        # The size of the text embeddings. Added rows are learned at unit size, so one learning rate suits any model.
        self.register_buffer("embedding_scale", torch.ones(()))
        self.language_model: PreTrainedModel = None  # attached after loading, as it is stored apart
        self.tokenizer: PreTrainedTokenizerFast = None
        self._prompters: Memo[int, Prompter] = Memo(KEPT_PROMPTERS)
        self._turns = Turns()  # threads share the active adapter
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear):
            init.kaiming_normal_(module.weight)
            init.zeros_(module.bias)
        elif isinstance(module, InstructTSClassifier):
            init.normal_(module.markers)

    @classmethod
    def from_backbone(cls, name: str, num_layers: int | None = None) -> "InstructTSClassifier":
        """Start from the first `num_layers` layers of a pretrained causal language model, with no domain yet."""
        language_model = load_language_model(name, num_layers, torch.float32)
        tokenizer = load_tokenizer(name)
        if tokenizer.eos_token_id is None or MARKERS[0] in tokenizer.get_vocab():
            raise Refusal(f"The tokenizer of {name} must have an end token, and no {MARKERS[0]} yet.")
        commit = cached_commit(name)
        table = language_model.get_input_embeddings()
        config = InstructTSClassifierConfig(
            backbone=name if commit else None,
            backbone_revision=commit,
            num_layers=language_model.config.get_text_config().num_hidden_layers,
            hidden_size=table.embedding_dim,
            text_vocab_size=len(tokenizer),
            **{name: getattr(tokenizer, name) for name in ("bos_token_id", "eos_token_id", "pad_token_id")},
        )
        model = cls(config)
        model.embedding_scale.fill_(table.weight[:SAMPLED_EMBEDDINGS].std().item())
        tokenizer.add_tokens(list(MARKERS), special_tokens=True)
        model.language_model, model.tokenizer = language_model.requires_grad_(False), tokenizer
        return model.eval()

    @classmethod
    def without_language_model(cls) -> "InstructTSClassifier":
        """Start a classifier that is its readouts alone, with no domain yet."""
        return cls(InstructTSClassifierConfig(has_language_model=False)).eval()

    def add_domain(self, domain: Domain, quantizer: InstructTSQuantizer) -> None:
        """Give a domain new tokens, after all earlier ones, and an untrained projector."""
        domain = replace(domain, quantizer=quantizer.config.own_fields())
        index = len(self.quantizers)
        self.config.add_domain(domain)
        self._add_modules(domain, quantizer)
        if self.config.has_language_model:
            self.update_domain(domain.name, first_token_id=len(self.tokenizer))
            codes = [f"<ts{index}_{code}>" for code in range(quantizer.config.num_codes)]
            self.tokenizer.add_tokens(codes, special_tokens=True)
            self.projectors[index].apply(self._init_weights)
        self.to(self.markers.device)

    def update_domain(self, name: str | None, **fields: Any) -> None:
        """Change fields of a domain."""
        self.config.update_domain(name, **fields)
        self._prompters.clear()

    def set_tuning(self, tuning: str, lora_rank: int = 16, domains: Sequence[str] | None = None) -> None:
        """Choose what trains beside the projectors of `domains`: nothing, a LoRA adapter, or the whole language model.

        The other domains keep their answers exactly, as an adapter that they use is copied first. Only `"full"` leaves
        nothing to keep them by: they then stop answering, and keep their tokens.
        """
        names = [fields["name"] for fields in self.config.domains]
        trained = names if domains is None else domains
        self.language_model = tune_language_model(self.language_model, self.config, tuning, lora_rank, trained)
        self._prompters.clear()
        self.markers.requires_grad_(set(self.config.answering) <= set(trained))
        for name, projector in zip(names, self.projectors, strict=True):
            projector.requires_grad_(name in trained)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Load a checkpoint with its tokenizer, its language model and its adapters."""
        loaded = super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        name, markers = str(pretrained_model_name_or_path), model.markers
        if model.config.has_language_model:
            model.tokenizer, language_model = load_parts(model.config, name, markers.dtype, kwargs)
            model.language_model = language_model.to(markers.device).eval()
        model.quantizers.requires_grad_(False)
        return loaded

    def save_pretrained(self, save_directory: str | os.PathLike, is_main_process: bool = True, **kwargs: Any) -> None:
        """Save everything but a frozen language model that is on the Hub."""
        weights = kwargs.pop("state_dict", None) or self.state_dict()
        if is_main_process and self.config.has_language_model:
            save_parts(self.config, self.tokenizer, self.language_model, save_directory)
        own = {name: weight for name, weight in weights.items() if not name.startswith("language_model.")}
        super().save_pretrained(save_directory, is_main_process=is_main_process, state_dict=own, **kwargs)

    def export(self, save_directory: str | os.PathLike, domain: str | None = None) -> None:
        """Save a stock `AutoModelForCausalLM` and its tokenizer, which answer the ids of `prompts` as this does.

        Where domains have adapters of their own, it does so for `domain`.
        """
        self._require_language_model()
        adapters = self.config.adapters
        adapter = self.config.domain(domain).adapter if len(adapters) > 1 else next(iter(adapters), None)
        export_stock_model(self.tokenizer, self.language_model, adapter, self.added_embeddings(), save_directory)

    @property
    def causal_lm(self) -> PreTrainedModel:
        """The `transformers` model inside any peft wrapper."""
        return unwrapped(self.language_model, self.config)

    def quantizer(self, domain: str | None = None) -> InstructTSQuantizer:
        """A domain's quantizer."""
        return self.quantizers[self.config.domain_index(domain)]

    def prompter(self, domain: str | None = None) -> Prompter:
        """The writer of a domain's prompts."""
        index = self.config.domain_index(domain)
        return self._prompters.get([index], lambda _: {index: self._new_prompter(domain)})[index]

    def _new_prompter(self, domain: str | None) -> Prompter:
        self._require_language_model()
        limit = getattr(self.causal_lm.config.get_text_config(), "max_position_embeddings", None)  # not all have one
        return Prompter(self.config.domain(domain), self.tokenizer, limit)

    def settings(self, domain: str | None = None) -> Domain:
        """A domain's settings, or a `Refusal` if the model is not trained to answer for it."""
        settings = self.prompter(domain).domain if self.config.has_language_model else self.config.domain(domain)
        if not settings.answers:
            raise Refusal(
                f"This model has tokens for {settings.name!r}, but is not trained to answer for it. Run "
                "`instructts train classifier` on that data, with this model as --model_name_or_path."
            )
        return settings

    def prompts(
        self, series: Sequence[Any], contexts: Sequence[Any] | None = None, domain: str | None = None
    ) -> list[list[int]]:
        """The token ids of each series' prompt, up to where the model answers."""
        self._require_language_model()
        return self._read([read_series(item).values for item in series], contexts, domain)[1]

    def label_logits(
        self,
        series: Sequence[np.ndarray],
        contexts: Sequence[Any] | None = None,
        domain: str | None = None,
        memo: PromptMemo | None = None,
    ) -> torch.Tensor:
        """The calibrated `(batch, labels)` logits of `(channels, time)` arrays in their own units.

        A `memo` keeps the language model's answers for later calls. Prompts of summary codes alone often recur.
        """
        settings = self.settings(domain)
        readout, prompts = self._read(series, contexts, domain)
        return settings.blend(readout, self.score(prompts, domain, memo) if prompts else None)

    def _read(
        self, series: Sequence[np.ndarray], contexts: Sequence[Any] | None, domain: str | None
    ) -> tuple[torch.Tensor | None, list[list[int]]]:
        """The readout's label logits, if there is a readout, and the prompts, if there is a language model."""
        settings, quantizer = self.config.domain(domain), self.quantizer(domain)
        given = [
            read_context(settings, context) for context in ([None] * len(series) if contexts is None else contexts)
        ]
        named = [context if isinstance(context, Mapping) else {} for context in given]
        prompter = self.prompter(domain) if self.config.has_language_model else None
        for values, context in zip(series, given, strict=True):  # before the work of encoding a huge series
            if prompter and len(values) == quantizer.config.num_channels:
                prompter.check_length(quantizer.count_codes(values.shape[1]), context)
        scores = quantizer.read_out(scaled := quantizer.scale(series), named)
        logits = None if scores is None else quantizer.summary.label_logits(scores, named)
        if prompter is None:
            return logits, []
        features = [dict[str, str]()] * len(series)
        if settings.features:
            words = [prompter.describe(context) for context in given]
            features = describe_series(settings.features, series, settings.task, words, self.device)
        rows = zip(quantizer.all_codes(scaled, scores), given, features, strict=True)
        return logits, [prompter.prompt(codes.tolist(), context, texts) for codes, context, texts in rows]

    def added_embeddings(self, rows: torch.Tensor | None = None) -> torch.Tensor:
        """The embeddings of the markers and of every domain's codes, or only `rows` of them, in ascending order."""
        parts, start = [self.markers if rows is None else self.markers[rows[rows < len(MARKERS)]]], len(MARKERS)
        for projector, quantizer in zip(self.projectors, self.quantizers, strict=True):
            vectors, stop = quantizer.code_vectors().to(self.markers.dtype), start + quantizer.config.num_codes
            parts.append(
                projector(vectors if rows is None else vectors[rows[(rows >= start) & (rows < stop)] - start])
            )
            start = stop
        return torch.cat(parts) * self.embedding_scale

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor | None = None,
        branch_ids: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        target_ids: torch.Tensor | None = None,
        target_weights: torch.Tensor | None = None,
        token_counts: torch.Tensor | None = None,
        num_items_in_batch: torch.Tensor | int | None = None,
        **kwargs: Any,
    ) -> CausalLMOutput:
        """Predict next tokens.

        Args:
            input_ids: Of shape `(batch, length)`, padded on the right.
            attention_mask: Of the same shape, 0 on padding.
            branch_ids: Of the same shape, when prompts have several continuations: 0 in the prompt, k in the k-th.
            labels: Of the same shape, -100 wherever the token is given rather than learned.
            target_ids: Of shape `(labelled, options)`: tokens to train towards, in place of each label alone.
            target_weights: Their probabilities, of the same shape.
            token_counts: Of shape `(vocabulary,)`, for a sampled softmax: how many tokens each one stands for. Those
                of 0 get no logit. Every target must count 1.
            num_items_in_batch: What to divide the summed loss by, instead of the number of labels.
            kwargs: Ignored, as `Trainer` may pass more.

        Returns:
            The `logits`, of shape `(batch, length, vocabulary)`. With `labels`, the `loss`, and the logits of the
            labelled tokens only, of shape `(labelled, vocabulary)`.
        """
        if attention_mask is not None and (attention_mask[:, 1:] > attention_mask[:, :-1]).any():
            raise Refusal("The batch must be padded on the right.")
        branch_ids = torch.zeros_like(input_ids) if branch_ids is None else branch_ids
        if labels is None:
            hidden = self.hidden_states(input_ids, branch_ids, torch.ones_like(input_ids, dtype=torch.bool))
            return CausalLMOutput(logits=self.logits(hidden).unflatten(0, input_ids.shape))
        learned = labels[:, 1:] != IGNORED
        hidden = self.hidden_states(input_ids[:, :-1], branch_ids[:, :-1], learned)
        if target_ids is None or target_weights is None:
            target_ids = labels[:, 1:][learned][:, None]
            target_weights = torch.ones_like(target_ids)
        if token_counts is None:
            logits = self.logits(hidden)
        else:
            tokens = token_counts.nonzero().flatten()
            logits = self.logits(hidden, tokens) + token_counts[tokens].log()
            target_ids = torch.searchsorted(tokens, target_ids)
        total = -(logits.log_softmax(1).gather(1, target_ids) * target_weights).sum()
        divisor = learned.sum() if num_items_in_batch is None else num_items_in_batch
        return CausalLMOutput(loss=total / divisor, logits=logits)

    @torch.no_grad()
    def score(
        self, prompts: Sequence[list[int]], domain: str | None = None, memo: PromptMemo | None = None
    ) -> torch.Tensor:
        """The language model's `(batch, labels)` logits: log-probabilities, or for several labels log-odds.

        A candidate's probability is that of generating it when only candidates may be generated.
        """
        head, prompter = self.causal_lm.get_output_embeddings(), self.prompter(domain)

        def answer(new: list[tuple[int, ...]]) -> dict[tuple[int, ...], torch.Tensor]:
            new = sorted(new, key=len)  # for little padding
            logits = score_candidates(self.hidden_states, head, prompter, list(map(list, new)))
            return dict(zip(new, logits, strict=True))

        keys = list(map(tuple, prompts))
        known = (memo or PromptMemo(0)).get(keys, answer)
        return torch.stack([known[key] for key in keys])

    def probabilities(self, logits: torch.Tensor, domain: str | None = None) -> torch.Tensor:
        """Turn `(batch, labels)` logits into probabilities."""
        return logits.sigmoid() if self.config.domain(domain).multi_label else logits.softmax(1)

    def temper(
        self, probabilities: torch.Tensor, series: Sequence[np.ndarray], domain: str | None = None
    ) -> torch.Tensor:
        """Draw `(batch, labels)` probabilities towards training's shares, the less familiar their series are."""
        settings, familiarity = self.config.domain(domain), self.familiarities[self.config.domain_index(domain)]
        trust = torch.from_numpy(familiarity(self.quantizer(domain).scale(series)))[:, None]
        if (trust < 0.5).double().mean() > WARNED_SHARE:
            warnings.warn(UNFAMILIAR, stacklevel=2)
        even = 0.5 if settings.multi_label else 1 / probabilities.shape[1]
        return trust * probabilities + (1 - trust) * torch.tensor(settings.label_shares or even, dtype=torch.float64)

    @torch.no_grad()
    def sentences(self, prompts: Sequence[list[int]], domain: str | None = None) -> list[str]:
        """The answer to each prompt in words, generated greedily over the whole vocabulary."""
        return generate_sentences(self.hidden_states, self.logits, self.markers.device, self.prompter(domain), prompts)

    def hidden_states(self, input_ids: torch.Tensor, branch_ids: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
        """The language model's `(wanted, hidden_size)` outputs for `(batch, length)` tokens, branches and booleans."""
        table, is_added = self.causal_lm.get_input_embeddings(), input_ids >= self.config.text_vocab_size
        needed, rows = (input_ids[is_added] - self.config.text_vocab_size).unique(return_inverse=True)
        text = table(input_ids.masked_fill(is_added, 0))
        codes = F.embedding(rows, self.added_embeddings(needed)) * getattr(table, "embed_scale", 1)  # as in Gemma
        embeddings = text.index_put((is_added,), codes.to(text.dtype))
        with self._turns:
            choose_adapter(self.language_model, self.config, input_ids)
            return hidden_states(self.causal_lm, input_ids, embeddings, branch_ids, wanted)

    def logits(self, hidden: torch.Tensor, tokens: torch.Tensor | None = None) -> torch.Tensor:
        """Logits of all tokens, or of ascending `tokens`. Added tokens' output rows are their embeddings."""
        head, size = self.causal_lm.get_output_embeddings(), self.config.text_vocab_size
        text = slice(size) if tokens is None else tokens[tokens < size]
        added = self.added_embeddings(None if tokens is None else tokens[tokens >= size] - size)
        words = F.linear(hidden, head.weight[text], None if head.bias is None else head.bias[text])
        return torch.cat([words, F.linear(hidden, added.to(hidden.dtype))], -1).float()

    def train(self, mode: bool = True) -> "InstructTSClassifier":
        """Set the training mode. Quantizers stay frozen."""
        super().train(mode)
        self.quantizers.eval()
        return self

    def _add_modules(self, domain: Domain, quantizer: InstructTSQuantizer) -> None:
        self.quantizers.append(quantizer.requires_grad_(False).eval())
        self.familiarities.append(Familiarity(domain.num_kinds, quantizer.config.num_channels))
        if self.config.has_language_model:
            sizes = [quantizer.config.code_dim, *domain.projector_sizes, self.config.hidden_size]
            self.projectors.append(Projector(sizes))

    def _require_language_model(self) -> None:
        if not self.config.has_language_model:
            raise Refusal("This classifier is a readout alone. Fit it with a `language_model` for prompts or export.")

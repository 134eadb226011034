"""The classifier: a language model that reads a series as codes and answers with a label."""

import copy
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoTokenizer, GenerationConfig, PreTrainedTokenizerFast
from transformers import initialization as init
from transformers.modeling_outputs import CausalLMOutput
from transformers.utils import CONFIG_NAME, cached_file

from .base import InstructTSPreTrainedModel, fetching
from .classifier_adapter import add_adapter, load_adapter, save_adapter
from .classifier_backbone import hidden_states, load_language_model
from .classifier_prompt import IGNORED, MARKERS, Prompter
from .configuration_classifier import Domain, InstructTSClassifierConfig
from .configuration_quantizer import InstructTSQuantizerConfig
from .modeling_quantizer import InstructTSQuantizer
from .series import read_series

LANGUAGE_MODEL_FOLDER, ADAPTER_FOLDER = "language_model", "adapter"
HUB_ARGUMENTS = ("cache_dir", "force_download", "local_files_only", "token")
TOKENS_PER_PASS = 16_384


class Projector(nn.Sequential):
    """Maps code vectors to the language model's embedding space: linear layers with GELU between them."""

    def __init__(self, sizes: Sequence[int]) -> None:
        layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.GELU())]
        super().__init__(*layers[:-1])


class InstructTSClassifier(InstructTSPreTrainedModel):
    """A causal language model whose vocabulary is extended by the codes of one quantizer for each domain.

    A checkpoint has the config, the tokenizer and `model.safetensors` (quantizers, projectors and the two markers).
    A LoRA adapter is a stock peft folder, `adapter/`. The language model is a stock folder, `language_model/`, unless
    it is frozen and on the Hub, where the config names it.

    Build a new one with `from_backbone`, `add_domain` and `set_tuning`.
    """

    config_class = InstructTSClassifierConfig
    supports_gradient_checkpointing = True
    _keep_in_fp32_modules_strict = InstructTSQuantizer._keep_in_fp32_modules_strict
    embedding_scale: torch.Tensor

    def __init__(self, config: InstructTSClassifierConfig) -> None:
        super().__init__(config)
        self.quantizers: Any = nn.ModuleList()
        self.projectors = nn.ModuleList()
        for fields in config.domains or []:
            self._add_modules(Domain(**fields), InstructTSQuantizer(InstructTSQuantizerConfig(**fields["quantizer"])))
        self.markers = nn.Parameter(torch.empty(len(MARKERS), config.hidden_size))
        # The size of the text embeddings. Added rows are learned at unit size, so one learning rate suits any model.
        self.register_buffer("embedding_scale", torch.ones(()))
        self.language_model: Any = None  # attached after loading, as it is stored apart
        self.tokenizer: Any = None
        self._prompters: dict[int, Prompter] = {}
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
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        if tokenizer.eos_token_id is None or MARKERS[0] in tokenizer.get_vocab():
            raise ValueError(f"The tokenizer of {name} must have an end token, and no {MARKERS[0]} yet.")
        is_on_hub = not os.path.exists(name)
        table = language_model.get_input_embeddings()
        config = InstructTSClassifierConfig(
            backbone=name if is_on_hub else None,
            backbone_revision=Path(cached_file(name, CONFIG_NAME)).parent.name if is_on_hub else None,
            num_layers=language_model.config.get_text_config().num_hidden_layers,
            hidden_size=table.embedding_dim,
            text_vocab_size=len(tokenizer),
            **{name: getattr(tokenizer, name) for name in ("bos_token_id", "eos_token_id", "pad_token_id")},
        )
        model = cls(config)
        model.embedding_scale.fill_(table.weight[:4096].std().item())
        tokenizer.add_tokens(list(MARKERS), special_tokens=True)
        model.language_model, model.tokenizer = language_model.requires_grad_(False), tokenizer
        return model.eval()

    def add_domain(self, domain: Domain, quantizer: InstructTSQuantizer) -> None:
        """Give a domain new tokens, after all earlier ones, and an untrained projector."""
        if any(fields["name"] == domain.name for fields in self.config.domains):
            raise ValueError(f"The model already has a domain named {domain.name!r}.")
        own_fields = InstructTSQuantizerConfig.__annotations__
        settings = {name: getattr(quantizer.config, name) for name in own_fields}
        domain = replace(domain, quantizer=settings, first_token_id=len(self.tokenizer))
        index = len(self.quantizers)
        codes = [f"<ts{index}_{code}>" for code in range(quantizer.config.num_codes)]
        self.tokenizer.add_tokens(codes, special_tokens=True)
        self.config.domains.append(asdict(domain))
        self._add_modules(domain, quantizer)
        self.projectors[index].apply(self._init_weights)
        self.to(self.markers.device)

    def set_tuning(self, tuning: str, lora_rank: int = 16) -> None:
        """Choose what trains beside the projectors and markers: nothing, a new LoRA adapter, or the whole model."""
        if tuning == "lora":
            self.language_model = add_adapter(self.language_model, lora_rank)
        elif tuning == "full":
            self.language_model.requires_grad_(True)
            self.config.backbone = self.config.backbone_revision = None
        self.config.tuning = tuning

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Load a checkpoint with its tokenizer, its language model and its adapter."""
        loaded = super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        name, config, dtype = str(pretrained_model_name_or_path), model.config, model.markers.dtype
        hub = {key: kwargs[key] for key in HUB_ARGUMENTS if kwargs.get(key) is not None}
        folder = kwargs.get("subfolder") or ""
        own = {**hub, "revision": kwargs.get("revision")}
        model.tokenizer = PreTrainedTokenizerFast.from_pretrained(name, subfolder=folder, **own)
        if config.backbone is None:
            subfolder = Path(folder, LANGUAGE_MODEL_FOLDER).as_posix()
            language_model = load_language_model(name, None, dtype, subfolder=subfolder, **own)
        else:
            with fetching(config.backbone):
                language_model = load_language_model(
                    config.backbone, config.num_layers, dtype, revision=config.backbone_revision, **hub
                )
        language_model.requires_grad_(config.tuning == "full")
        if config.tuning == "lora":
            language_model = load_adapter(language_model, name, Path(folder, ADAPTER_FOLDER).as_posix(), own)
        model.language_model = language_model.to(model.markers.device).eval()
        model.quantizers.requires_grad_(False)
        return loaded

    def save_pretrained(self, save_directory: str | os.PathLike, is_main_process: bool = True, **kwargs: Any) -> None:
        """Save everything but a frozen language model that is on the Hub."""
        weights = kwargs.pop("state_dict", None) or self.state_dict()
        if is_main_process:
            self.tokenizer.save_pretrained(save_directory)
            if self.config.tuning == "lora":
                save_adapter(self.language_model, Path(save_directory, ADAPTER_FOLDER), self.config.backbone)
            if self.config.backbone is None:
                plain = {
                    name.replace(".base_layer.", "."): weight
                    for name, weight in self.causal_lm.state_dict().items()
                    if ".lora_" not in name
                }
                self.causal_lm.save_pretrained(Path(save_directory, LANGUAGE_MODEL_FOLDER), state_dict=plain)
        own = {name: weight for name, weight in weights.items() if not name.startswith("language_model.")}
        super().save_pretrained(save_directory, is_main_process=is_main_process, state_dict=own, **kwargs)

    @torch.no_grad()
    def export(self, save_directory: str | os.PathLike) -> None:
        """Save a stock `AutoModelForCausalLM` and its tokenizer, which answer the ids of `prompts` as this does."""
        if Path(save_directory, CONFIG_NAME).exists():
            raise ValueError(f"{save_directory} already holds a model. Export to a new folder.")
        model = copy.deepcopy(self.language_model)
        if self.config.tuning == "lora":
            model = model.merge_and_unload()
        model.resize_token_embeddings(len(self.tokenizer), mean_resizing=False)
        head, added = model.get_output_embeddings(), slice(self.config.text_vocab_size, None)
        model.get_input_embeddings().weight[added] = head.weight[added] = self.added_embeddings().to(head.weight.dtype)
        if getattr(head, "bias", None) is not None:
            head.bias[added] = 0
        end = self.tokenizer.eos_token_id
        model.generation_config = GenerationConfig(eos_token_id=end, pad_token_id=end)
        model.save_pretrained(save_directory)
        self.tokenizer.save_pretrained(save_directory)

    @property
    def causal_lm(self) -> Any:
        """The `transformers` model inside any peft wrapper."""
        return self.language_model.get_base_model() if self.config.tuning == "lora" else self.language_model

    def prompter(self, domain: str | None = None) -> Prompter:
        """The writer of a domain's prompts."""
        index = self.config.domain_index(domain)
        if index not in self._prompters:
            limit = getattr(self.causal_lm.config.get_text_config(), "max_position_embeddings", None)
            self._prompters[index] = Prompter(self.config.domain(domain), self.tokenizer, limit)
        return self._prompters[index]

    def prompts(
        self, series: Sequence[Any], contexts: Sequence[Any] | None = None, domain: str | None = None
    ) -> list[list[int]]:
        """The token ids of each series' prompt, up to where the model answers."""
        prompter, quantizer = self.prompter(domain), self.quantizers[self.config.domain_index(domain)]
        arrays = [read_series(item).values for item in series]
        contexts = [None] * len(arrays) if contexts is None else contexts
        for values, context in zip(arrays, contexts, strict=True):  # before the work of encoding a huge series
            if len(values) == quantizer.config.num_channels:
                prompter.check_length(quantizer.count_codes(values.shape[1]), context)
        pairs = zip(quantizer.encode(arrays) if arrays else [], contexts, strict=True)
        return [prompter.prompt(codes.tolist(), context) for codes, context in pairs]

    def added_embeddings(self) -> torch.Tensor:
        """The rows of the markers and of every domain's codes, of shape `(added tokens, hidden_size)`."""
        pairs = zip(self.projectors, self.quantizers, strict=True)
        codes = [projector(quantizer.code_vectors().to(self.markers.dtype)) for projector, quantizer in pairs]
        return torch.cat([self.markers, *codes]) * self.embedding_scale

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor | None = None,
        branch_ids: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        target_ids: torch.Tensor | None = None,
        target_weights: torch.Tensor | None = None,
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
            num_items_in_batch: What to divide the summed loss by, instead of the number of labels.
            kwargs: Ignored, as `Trainer` may pass more.

        Returns:
            The `logits`, of shape `(batch, length, vocabulary)`. With `labels`, the `loss`, and the logits of the
            labelled tokens only, of shape `(labelled, vocabulary)`.
        """
        if attention_mask is not None and (attention_mask[:, 1:] > attention_mask[:, :-1]).any():
            raise ValueError("The batch must be padded on the right.")
        added = self.added_embeddings()
        branch_ids = torch.zeros_like(input_ids) if branch_ids is None else branch_ids
        if labels is None:
            return CausalLMOutput(logits=self._logits(self._hidden(input_ids, branch_ids, added, 0), added))
        learned = labels[:, 1:] != IGNORED
        first = int((learned | (branch_ids[:, 1:] > 0)).any(0).int().argmax())
        hidden = self._hidden(input_ids[:, :-1], branch_ids[:, :-1], added, first)
        logits = self._logits(hidden[learned[:, first:]], added)
        if target_ids is None or target_weights is None:
            total = F.cross_entropy(logits, labels[:, 1:][learned], reduction="sum")
        else:
            total = -(logits.log_softmax(1).gather(1, target_ids) * target_weights).sum()
        count = learned.sum() if num_items_in_batch is None else num_items_in_batch
        return CausalLMOutput(loss=total / count, logits=logits)

    @torch.no_grad()
    def score(self, prompts: Sequence[list[int]], domain: str | None = None) -> torch.Tensor:
        """Uncalibrated `(batch, labels)` logits: each label's log-probability, or for several labels its log-odds.

        A candidate's probability is that of generating it when only candidates may be generated.
        """
        prompter = self.prompter(domain)
        plan, head, device = prompter.plan, self.causal_lm.get_output_embeddings(), self.markers.device
        options = pad_sequence([torch.tensor(tokens) for tokens in plan.options], True, -1).to(device)
        added, outputs = self.added_embeddings(), []
        for part in _passes(prompts, len(plan.branches.input_ids)):
            input_ids = self._pad([prompt + plan.branches.input_ids for prompt in part])
            branch_ids = self._pad([[0] * len(prompt) + plan.branches.branch_ids for prompt in part], -1)
            places = self._pad([[len(prompt) + place for place in plan.places] for prompt in part])
            first = min(map(len, part)) - 1
            hidden = self._hidden(input_ids, branch_ids, added, first)
            outputs.append(hidden.take_along_dim(places[..., None] - first, 1))
        logits = torch.einsum("bph,poh->bpo", torch.cat(outputs).float(), head.weight[options].float())
        if getattr(head, "bias", None) is not None:
            logits = logits + head.bias[options]
        choices = logits.masked_fill(options < 0, -torch.inf).log_softmax(-1).cpu().double()
        totals = [
            [torch.stack([choices[:, place, option] for place, option in path]).sum(0) for path in paths]
            for paths in plan.paths
        ]
        return torch.stack([yes - no for no, yes in totals] if prompter.domain.multi_label else totals[0], 1)

    def probabilities(self, prompts: Sequence[list[int]], domain: str | None = None) -> torch.Tensor:
        """Calibrated probabilities of shape `(batch, labels)`."""
        settings = self.config.domain(domain)
        logits = self.score(prompts, domain) / settings.temperature
        return logits.sigmoid() if settings.multi_label else logits.softmax(1)

    @torch.no_grad()
    def sentences(self, prompts: Sequence[list[int]], domain: str | None = None) -> list[str]:
        """The answer to each prompt in words, generated greedily over the whole vocabulary."""
        prompter, added = self.prompter(domain), self.added_embeddings()
        rows = [[*prompt, *question] for prompt in prompts for question in prompter.questions]
        answers: list[list[int]] = [[] for _ in rows]
        for _ in range(max(map(len, prompter.answers))):
            unfinished = [row for row, answer in enumerate(answers) if self.tokenizer.eos_token_id not in answer]
            tokens = []
            for part in _passes([rows[row] + answers[row] for row in unfinished]):
                input_ids, ends = self._pad(part), self._pad([[len(row) - 1] for row in part])
                hidden = self._hidden(input_ids, torch.zeros_like(input_ids), added, int(ends.min()))
                last = hidden.take_along_dim(ends[..., None] - ends.min(), 1)[:, 0]
                tokens += self._logits(last, added).argmax(-1).tolist()
            for row, token in zip(unfinished, tokens, strict=True):
                answers[row].append(token)
        count = len(prompter.questions)
        return [prompter.sentence(answers[start : start + count]) for start in range(0, len(answers), count)]

    def train(self, mode: bool = True) -> "InstructTSClassifier":
        """Set the training mode. Quantizers stay frozen."""
        super().train(mode)
        self.quantizers.eval()
        return self

    def _add_modules(self, domain: Domain, quantizer: InstructTSQuantizer) -> None:
        self.quantizers.append(quantizer.requires_grad_(False).eval())
        self.projectors.append(
            Projector([quantizer.config.code_dim, *domain.projector_sizes, self.config.hidden_size])
        )

    def _pad(self, rows: Sequence[list[int]], value: int = 0) -> torch.Tensor:
        width = max(map(len, rows))
        return torch.tensor([row + [value] * (width - len(row)) for row in rows], device=self.markers.device)

    def _hidden(
        self, input_ids: torch.Tensor, branch_ids: torch.Tensor, added: torch.Tensor, first: int
    ) -> torch.Tensor:
        table, offsets = self.causal_lm.get_input_embeddings(), input_ids - self.config.text_vocab_size
        text = table(input_ids.masked_fill(offsets >= 0, 0))
        codes = F.embedding(offsets.clamp_min(0), added) * getattr(table, "embed_scale", 1)  # as Gemma scales text
        embeddings = torch.where(offsets[..., None] >= 0, codes.to(text.dtype), text)
        return hidden_states(self.causal_lm, input_ids, embeddings, branch_ids, first)

    def _logits(self, hidden: torch.Tensor, added: torch.Tensor) -> torch.Tensor:
        """Logits of all tokens. The added ones have their embeddings as output rows, as in a tied head."""
        text = self.causal_lm.get_output_embeddings()(hidden)[..., : self.config.text_vocab_size]
        return torch.cat([text, F.linear(hidden, added.to(hidden.dtype))], -1).float()


def _passes(rows: Sequence[list[int]], extra: int = 0) -> list[Sequence[list[int]]]:
    size = max(1, TOKENS_PER_PASS // (max(map(len, rows), default=1) + extra))
    return [rows[start : start + size] for start in range(0, len(rows), size)]

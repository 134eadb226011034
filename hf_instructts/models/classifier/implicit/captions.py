"""Captions: what a vision-language model says of a series' plot, cached on disk."""

import hashlib
import json
import re
import sqlite3
import threading
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import cached_assets_path, constants
from transformers import (
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoModelForImageTextToText,
    AutoProcessor,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    ProcessorMixin,
)

from ....core.devices import has_usable_accelerator
from ....core.errors import Refusal
from ....core.pretrained import TOKENIZER_FILES, cached_commit, load_config, load_model, load_named
from .plot import plot_series

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
QUESTION = "Describe the shape of the line in one sentence."
MAX_GUIDE = 300  # characters of the task, and of the context, that guide a caption
CLOSE_CALL = 1e-3  # a gap between two logits, well above what the rounding of a batch moves them by
_CAPTIONING = threading.Lock()  # threads share the model, its processor and Matplotlib's fonts


def caption_settings(model: str = "") -> dict[str, Any]:
    """What a checkpoint stores of its captions, for an image-text-to-text model's Hub id or folder."""
    model = model or DEFAULT_MODEL
    folder = Path(model).expanduser()
    model = str(folder.resolve()) if folder.is_dir() else model
    config = load_config(model)
    if type(config) not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        raise Refusal(f"Captions need an image-text-to-text model, and {model} is a {config.model_type} model.")
    revision = _digest(folder) if folder.is_dir() else cached_commit(model)
    return {"model": model, "revision": revision, "question": QUESTION, "max_new_tokens": 32, "image_size": 512}


class Captioner:
    """Captions batches of series. Each batch is stored when it is done, so an interrupted run loses at most one."""

    def __init__(self, settings: dict[str, Any], task: str, device: torch.device | str | None = None) -> None:
        self.settings, self.task = settings, task
        accelerator = torch.accelerator.current_accelerator() if has_usable_accelerator() else None
        self.device = torch.device(device or accelerator or "cpu")

    def __call__(self, series: list[np.ndarray], contexts: list[str]) -> list[str]:
        guides = [" ".join(f"{self.task[:MAX_GUIDE]} {context[:MAX_GUIDE]}".split()) for context in contexts]
        keys = [self._key(values, guide) for values, guide in zip(series, guides, strict=True)]
        folder = cached_assets_path("hf_instructts", "captions", assets_dir=constants.HF_ASSETS_CACHE)
        with closing(sqlite3.connect(folder / "captions.sqlite", timeout=60, isolation_level=None)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS captions (key TEXT PRIMARY KEY, caption TEXT NOT NULL)")
            query = f"SELECT key, caption FROM captions WHERE key IN ({','.join('?' * len(keys))})"
            found = dict(cache.execute(query, keys))
            if missing := {key: row for row, key in enumerate(keys) if key not in found}:
                size = self.settings["image_size"]
                with _CAPTIONING:
                    images = [plot_series(series[row], guides[row], size) for row in missing.values()]
                    captions = self._generate(images, [guides[row] for row in missing.values()])
                cache.executemany("INSERT OR IGNORE INTO captions VALUES (?, ?)", zip(missing, captions, strict=True))
                found = dict(cache.execute(query, keys))
        return [found[key] for key in keys]

    def _key(self, values: np.ndarray, guide: str) -> str:
        digest = hashlib.sha256(json.dumps([self.settings, guide, values.shape], sort_keys=True).encode())
        digest.update(np.where(np.isfinite(values), values, np.nan).astype("<f8", copy=False).tobytes())
        return digest.hexdigest()

    def _generate(self, images: list[Any], guides: list[str]) -> list[str]:
        processor, model = _load(self.settings["model"], self.settings["revision"], self.device)
        chats = []
        for image, guide in zip(images, guides, strict=True):
            text = _as_text(f"{guide} {self.settings['question']}".strip(), processor.tokenizer)
            content = [{"type": "image", "image": image}, {"type": "text", "text": text}]
            chats.append([{"role": "user", "content": content}])
        inputs = processor.apply_chat_template(
            chats,
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs={"padding": True, "padding_side": "left"},
        ).to(self.device)
        output = model.generate(
            **inputs,
            do_sample=False,
            num_beams=1,
            max_new_tokens=self.settings["max_new_tokens"],
            output_scores=True,
            return_dict_in_generate=True,
        )
        best = torch.stack([scores.topk(2).values for scores in output.scores], 1)  # (batch, steps, 2)
        tokens = output.sequences[:, -best.shape[1] :]
        captions = [" ".join(text.split()) for text in processor.batch_decode(tokens, skip_special_tokens=True)]
        if len(images) > 1:  # a batch rounds differently, so a close call is decided alone
            for row in (best[..., 0] - best[..., 1] < CLOSE_CALL).any(1).nonzero().flatten().tolist():
                [captions[row]] = self._generate([images[row]], [guides[row]])
        return captions


@lru_cache(1)
def _load(name: str, revision: str, device: torch.device) -> tuple[ProcessorMixin, PreTrainedModel]:
    local = Path(name).is_absolute()
    if local and (not Path(name).is_dir() or _digest(Path(name)) != revision):
        raise Refusal(f"The caption model in {name} is gone or has changed since training. Put the original back.")
    commit = None if local else revision
    # One tile, resized by Pillow whether or not torchvision is installed.
    options = {"backend": "pil", "do_image_splitting": False, "trust_remote_code": False}
    processor = load_named(AutoProcessor.from_pretrained, name, TOKENIZER_FILES, revision=commit, **options)
    model = load_model(AutoModelForImageTextToText, name, revision=commit, dtype=torch.float32)
    return processor, model.to(device)


def _as_text(text: str, tokenizer: PreTrainedTokenizerBase) -> str:
    """Put a space into whatever spells one of the model's control tokens."""
    tokens = [re.escape(token) for token in tokenizer.get_added_vocab() if len(token.strip()) > 1]
    return re.sub(f"(?={'|'.join(tokens)})(.)", r"\1 ", text) if tokens else text


def _digest(folder: Path) -> str:
    """What stands for a commit, for a model in a folder."""
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in (".jinja", ".json", ".model", ".safetensors", ".txt"):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()

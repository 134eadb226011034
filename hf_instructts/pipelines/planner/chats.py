"""The three kinds of chat model, each as a function from messages to a reply."""

import copy
import json
import urllib.error
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any
from urllib.parse import urlsplit

from huggingface_hub import InferenceClient
from transformers import Pipeline

from ...core.errors import Refusal

Messages = list[dict[str, str]]
Chat = Callable[[Messages], str]

_HUGGING_FACE = (".huggingface.co", ".huggingface.cloud")
_MAX_NEW_TOKENS = 1024
_MAX_REPLY_BYTES = 2**22
_QUOTED_CHARACTERS = 300


def is_address(text: str) -> bool:
    """Whether a text is the address of a server, as opposed to a model's name."""
    return text.startswith(("http://", "https://"))


def excerpt(text: str) -> str:
    """The start of what a model or a server wrote, on one line and with nothing that a terminal would act on."""
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    return line[:_QUOTED_CHARACTERS] + "…" * (len(line) > _QUOTED_CHARACTERS)


@dataclass
class PipelineChat:
    """A `text-generation` pipeline. `options` go to its call."""

    generator: Pipeline
    options: dict[str, Any]

    def __post_init__(self) -> None:
        if self.generator.task != "text-generation":
            raise Refusal(f"A planner needs a text-generation pipeline, and this one is for {self.generator.task}.")
        if not self.generator.tokenizer.chat_template:
            raise Refusal(
                f"{self.generator.model.name_or_path} has no chat template. Take an instruction-tuned model."
            )

    def __call__(self, messages: Messages) -> str:
        options = {"max_new_tokens": _MAX_NEW_TOKENS, "do_sample": bool(self.options.get("temperature"))}
        return self.generator(messages, return_full_text=False, **options | self.options)[0]["generated_text"]


@dataclass
class ClientChat:
    """An `InferenceClient`. `options` go to its `chat_completion`."""

    client: InferenceClient
    options: dict[str, Any]

    def __post_init__(self) -> None:
        # A client without a key of its own sends the stored Hugging Face token, whatever its address.
        target = self.client.model or self.options.get("model") or ""
        if not self.client.token and is_address(target) and not _is_hugging_face(target):
            self.client = copy.copy(self.client)
            self.client.token = "none"

    def __call__(self, messages: Messages) -> str:
        options: dict[str, Any] = {"max_tokens": _MAX_NEW_TOKENS, "temperature": 0} | self.options
        return self.client.chat_completion(messages, **options).choices[0].message.content or ""


def _is_hugging_face(address: str) -> bool:
    parts = urlsplit(address)
    return parts.scheme == "https" and f".{parts.hostname}".endswith(_HUGGING_FACE)


@dataclass
class ServerChat:
    """An OpenAI-compatible server. `options` go into the request's body.

    The Hub's client is not used for it, since that refuses even a local server in offline mode.
    """

    address: str
    api_key: str | None = field(repr=False)
    timeout: float
    options: dict[str, Any]

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.address)
            is_whole = bool(parts.hostname) and parts.port != 0
        except ValueError:
            is_whole = False
        if not is_whole or parts.username is not None:
            raise Refusal("A planner's address is like http://localhost:8000/v1, with no user name or password in it.")
        if self.api_key and not (self.api_key.isascii() and self.api_key.isprintable()):
            raise Refusal("The planner's key holds a line break or another character that no key has.")
        path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        self.address = parts._replace(path=f"{path}/chat/completions").geturl()

    def __call__(self, messages: Messages) -> str:
        fields = {"messages": messages, "temperature": 0} | self.options
        body = json.dumps({name: value for name, value in fields.items() if value is not None}).encode()
        request = urllib.request.Request(self.address, body, {"Content-Type": "application/json"})
        if self.api_key:
            request.add_unredirected_header("Authorization", f"Bearer {self.api_key}")
        name = f"The planner at {self.address.partition('?')[0]}"  # a query may hold a key
        try:
            with urllib.request.urlopen(request, timeout=self.timeout) as response:
                answer = response.read(_MAX_REPLY_BYTES).decode(errors="replace")
        except urllib.error.HTTPError as error:
            said = excerpt(error.read(_MAX_REPLY_BYTES).decode(errors="replace"))
            raise ConnectionError(f"{name} answered with status {error.code}: {said}") from None
        except (OSError, HTTPException) as error:
            if isinstance(cause := getattr(error, "reason", error), TimeoutError):
                raise TimeoutError(f"{name} did not answer within {self.timeout:g} s.") from None
            raise ConnectionError(f"{name} cannot be reached: {excerpt(str(cause))}.") from None
        try:
            return str(json.loads(answer)["choices"][0]["message"]["content"] or "")
        except (ValueError, LookupError, TypeError, RecursionError):
            raise ConnectionError(f"{name} sent no chat completion, but: {excerpt(answer)}") from None

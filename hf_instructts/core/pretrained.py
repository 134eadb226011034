"""Load the pretrained models that checkpoints refer to by name: one at a time, quietly, and from the cache first."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import torch
import transformers
from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import (
    HFValidationError,
    RemoteEntryNotFoundError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)
from transformers import AutoConfig, AutoTokenizer, PretrainedConfig, PreTrainedModel, PreTrainedTokenizerBase
from transformers.utils import CONFIG_NAME, logging

from .errors import Refusal

Loaded = TypeVar("Loaded")

HUB_ARGUMENTS = ("cache_dir", "force_download", "local_files_only", "token")
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")
# `from_pretrained` patches classes of torch and transformers while it runs, and two at once leave them patched. The
# lock is kept on the library, so that the package and every checkpoint's copy of this file share it.
_LOCK = vars(transformers).setdefault("_instructts_loading_lock", threading.RLock())


@contextmanager
def loading() -> Iterator[None]:
    """Let no other thread load a model, and show no bar for reading weights. Downloads keep their bars."""

    def hide_weights_bar(factory: Callable, args: tuple, kwargs: dict[str, Any]) -> Any:
        if kwargs.get("desc") == "Loading weights":
            return logging.EmptyTqdm(*args)
        return previous(factory, args, kwargs) if previous else factory(*args, **kwargs)

    with _LOCK:
        previous = logging.set_tqdm_hook(hide_weights_bar)
        try:
            yield
        finally:
            logging.set_tqdm_hook(previous)


def load_named(load: Callable[..., Loaded], name: str, needs: Sequence[str] = (CONFIG_NAME,), **hub: Any) -> Loaded:
    """Call `load(name, **hub)`, with no request to the Hub if the cache has the model.

    Args:
        load: A function like `from_pretrained`.
        name: A Hub id or a folder.
        needs: Files whose absence from the cache `load` might pass over in silence, as a tokenizer does.
        hub: Such as `revision`, `subfolder`, `token` and `cache_dir`.

    Raises:
        OSError: In one line that says what to fetch.
    """
    with loading():
        if os.path.isdir(name):
            return load(name, **hub)
        if not hub.get("force_download") and (folder := cached_folder(name, needs, **hub)):
            with suppress(OSError, TypeError):  # a download was cut short; sentence-transformers raises the second
                return load(str(folder), **hub)
        if hub.get("local_files_only"):
            raise _not_cached(name, hub.get("revision"))
        check_reachable(name, hub.get("revision"), hub.get("token"))
        return load(name, **hub)


def load_config(name: str, **hub: Any) -> PretrainedConfig:
    """A named model's config."""
    try:
        return load_named(AutoConfig.from_pretrained, name, trust_remote_code=False, **hub)
    except Refusal:
        raise
    except ValueError as error:
        raise Refusal(f"{name} holds no model that transformers knows: it needs a {CONFIG_NAME} of one.") from error


def load_tokenizer(name: str, **hub: Any) -> PreTrainedTokenizerBase:
    """A named model's tokenizer."""
    return load_named(AutoTokenizer.from_pretrained, name, TOKENIZER_FILES, trust_remote_code=False, **hub)


def load_model(auto_class: type[PreTrainedModel], name: str, **options: Any) -> PreTrainedModel:
    """A named model, with nothing unpickled and no code from the Hub, which is where `transformers` gets kernels."""
    safe: dict[str, Any] = {"use_safetensors": True, "trust_remote_code": False, "use_kernels": False}
    return load_named(auto_class.from_pretrained, name, **safe, **options)


def release_files(model: torch.nn.Module) -> None:
    """Copy the weights out of their memory-mapped files, which Windows would let nobody delete or replace."""
    for module in model.modules():
        for weight in module.parameters(recurse=False):
            weight.data = weight.data.clone()
        for name, buffer in module.named_buffers(recurse=False):
            setattr(module, name, buffer.clone())  # a buffer is a view, which keeps its base whatever its `data`


def hub_arguments(options: dict[str, Any]) -> dict[str, Any]:
    """Those of a checkpoint's `from_pretrained` options that also hold for the models that it names."""
    return {key: options[key] for key in HUB_ARGUMENTS if options.get(key) is not None}


def cached_folder(name: str, files: Sequence[str] = (CONFIG_NAME,), **hub: Any) -> Path | None:
    """A named model's folder in the cache, if that has each of `files` or knows that the model has none such."""
    paths = [PurePosixPath(hub.get("subfolder") or "", file) for file in files]
    try:
        found = [try_to_load_from_cache(name, str(path), hub.get("cache_dir"), hub.get("revision")) for path in paths]
    except HFValidationError:
        return None
    pairs = zip(paths, found, strict=True)
    folders = [Path(file).parents[len(path.parts) - 1] for path, file in pairs if isinstance(file, str)]
    return folders[0] if folders and None not in found else None


def cached_commit(name: str) -> str | None:
    """The commit of a named model that has just been loaded, to pin it in a checkpoint. `None` for a folder."""
    folder = None if os.path.isdir(name) else cached_folder(name)
    return None if folder is None else folder.name


def check_reachable(name: str, revision: str | None = None, token: str | bool | None = None) -> None:
    """Ask the Hub for a model once. The loaders would try each of its files again and again, for minutes."""
    try:
        url = hf_hub_url(name, CONFIG_NAME, revision=revision)
        get_hf_file_metadata(url, token=token, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    except RemoteEntryNotFoundError:
        return  # the model is there, with its config in a subfolder or with none
    except (RepositoryNotFoundError, RevisionNotFoundError) as error:
        at = f" at revision {revision}" if revision else ""
        raise OSError(
            f"{name} is no folder, and the Hub shows no such model{at}. If it is private, run `hf auth login`."
        ) from error
    except HFValidationError as error:
        raise OSError(f"{name} is neither a folder nor the id of a model on the Hub.") from error
    except Exception as error:  # the errors of the Hub's HTTP client have no base class in the standard library
        raise _not_cached(name, revision) from error


def _not_cached(name: str, revision: str | None) -> OSError:
    pinned = f" --revision {revision}" if revision else ""
    return OSError(
        f"The model {name} is not in the cache, and the Hub is out of reach. With a network connection, run "
        f"`hf download {name}{pinned}` once."
    )

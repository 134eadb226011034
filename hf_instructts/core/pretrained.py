"""Load the pretrained models that checkpoints refer to by name: one at a time, quietly, and from the cache first."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import transformers
from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError, RevisionNotFoundError
from transformers import AutoConfig, AutoTokenizer, PretrainedConfig, PreTrainedModel, PreTrainedTokenizerBase
from transformers.utils import CONFIG_NAME, logging

Loaded = TypeVar("Loaded")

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


def load_named(load: Callable[..., Loaded], name: str, needs: Sequence[str] = (), **hub: Any) -> Loaded:
    """Call `load(name, **hub)`, with no request to the Hub if the cache has the model.

    Args:
        load: A function like `from_pretrained`, which takes `local_files_only`.
        name: A Hub id or a folder.
        needs: Files whose absence from the cache `load` would pass over in silence, as a tokenizer does.
        hub: Such as `revision`, `token` and `cache_dir`.

    Raises:
        OSError: In one line that says what to fetch.
    """
    revision = hub.get("revision")
    with loading():
        if os.path.isdir(name):
            return load(name, **hub)
        if not hub.get("force_download"):
            with suppress(OSError):
                if _is_cached(name, needs, revision, hub.get("cache_dir")):
                    return load(name, **hub | {"local_files_only": True})
        if hub.get("local_files_only"):
            raise OSError(f"The model {name} is not in the cache. {_advice(name, revision)}")
        check_reachable(name, revision, hub.get("token"))
        return load(name, **hub)


def load_config(name: str, **hub: Any) -> PretrainedConfig:
    """A named model's config."""
    return load_named(AutoConfig.from_pretrained, name, trust_remote_code=False, **hub)


def load_tokenizer(name: str, **hub: Any) -> PreTrainedTokenizerBase:
    """A named model's tokenizer."""
    return load_named(AutoTokenizer.from_pretrained, name, TOKENIZER_FILES, trust_remote_code=False, **hub)


def load_model(auto_class: type[PreTrainedModel], name: str, **options: Any) -> PreTrainedModel:
    """A named model, with nothing unpickled and no code from the Hub, which is where `transformers` gets kernels."""
    safe = {"use_safetensors": True, "trust_remote_code": False, "use_kernels": False}
    return load_named(auto_class.from_pretrained, name, **safe, **options)


def cached_commit(name: str) -> str | None:
    """The commit of a named model that has just been loaded, to pin it in a checkpoint. `None` for a folder."""
    cached = None if os.path.isdir(name) else try_to_load_from_cache(name, CONFIG_NAME)
    return os.path.basename(os.path.dirname(cached)) if isinstance(cached, str) else None


def check_reachable(name: str, revision: str | None = None, token: str | bool | None = None) -> None:
    """Ask the Hub for a model once. The loaders would try each of its files again and again, for minutes."""
    try:
        url = hf_hub_url(name, CONFIG_NAME, revision=revision)
        get_hf_file_metadata(url, token=token, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    except (GatedRepoError, RepositoryNotFoundError, RevisionNotFoundError) as error:
        at = f" at revision {revision}" if revision else ""
        raise OSError(
            f"{name} is no folder, and the Hub shows no such model{at}. If it is private, run `hf auth login`."
        ) from error
    except ValueError as error:
        raise OSError(f"{name} is neither a folder nor the id of a model on the Hub.") from error
    except Exception as error:  # the errors of the Hub's HTTP client have no base class in the standard library
        raise OSError(
            f"The model {name} is not in the cache, and the Hub did not send it. {_advice(name, revision)}"
        ) from error


def _is_cached(name: str, needs: Sequence[str], revision: str | None, cache_dir: str | None) -> bool:
    """Whether the cache has these files, or knows that the model has none such."""
    with suppress(ValueError):  # a name that is no Hub id
        return all(try_to_load_from_cache(name, file, cache_dir, revision) for file in (CONFIG_NAME, *needs))
    return False


def _advice(name: str, revision: str | None) -> str:
    pinned = f" --revision {revision}" if revision else ""
    return f"With a network connection, run `hf download {name}{pinned}` once."

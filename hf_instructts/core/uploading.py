"""Upload a saved model to the Hub."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, create_branch, create_commit


def ensure_branch(repo_id: str, revision: str | None, token: str | bool | None) -> None:
    """Make the branch that an upload is for, unless it is there or is a pull request."""
    if revision is not None and not revision.startswith("refs/pr/"):
        create_branch(repo_id, branch=revision, token=token, exist_ok=True)


def upload_files(folder: str | os.PathLike, paths: Iterable[str], repo_id: str, **options: Any) -> CommitInfo:
    """Commit the files among `paths`, which are relative to `folder`. `options` are those of `create_commit`."""
    ensure_branch(repo_id, options.get("revision"), options.get("token"))
    files = [CommitOperationAdd(path, Path(folder, path)) for path in paths if Path(folder, path).is_file()]
    options["commit_message"] = options.get("commit_message") or "Upload model"
    return create_commit(repo_id, files, **options)

"""Saving and publishing data sets together with their cards."""

from pathlib import Path
from typing import Any

from datasets import DatasetDict
from huggingface_hub import DatasetCard, DatasetCardData, hf_hub_download, upload_file

from ..core.errors import Refusal
from .own_card import OwnCard, as_text

_HERE = Path(__file__).parent
LICENSES = (
    dict.fromkeys(("phrasings", "shapes", "synthetic"), "apache-2.0")
    | dict.fromkeys(("ecg_cinc2020", "ecg_ptbxl", "spoken_arabic_digits"), "cc-by-4.0")
    | dict.fromkeys(("heart_rate", "sleep_edf"), "odc-by")
    | dict.fromkeys(("air_quality", "bearing_cwru", "epilepsy", "har"), "other")
)


def save_with_card(dataset: DatasetDict, name: str | OwnCard, folder: str | Path) -> None:
    """Write a Parquet file for each split and a `README.md`, for `load_dataset`.

    Args:
        dataset: The splits.
        name: The card to use, a key of `LICENSES`, or an `OwnCard` for other data.
        folder: A new or empty folder.
    """
    text, folder = _text(dataset, name), Path(folder)
    if folder.exists() and any(folder.iterdir()):
        raise Refusal(f"{folder} is not empty.")
    folder.mkdir(parents=True, exist_ok=True)
    for split, rows in dataset.items():
        rows.to_parquet(folder / f"{split}.parquet")
    files = [{"split": split, "path": f"{split}.parquet"} for split in dataset]
    metadata = DatasetCardData(configs=[{"config_name": "default", "data_files": files}])
    _card(metadata, name, text).save(folder / "README.md")


def push_with_card(dataset: DatasetDict, name: str | OwnCard, repo_id: str, **options: Any) -> None:
    """Push a data set to the Hub, and then the card `name`. `options` go to `DatasetDict.push_to_hub`."""
    text = _text(dataset, name)
    commit = dataset.push_to_hub(repo_id, **options)
    target: dict[str, Any] = {
        "repo_id": commit.repo_url.repo_id,
        "repo_type": "dataset",
        "revision": commit.pr_revision or options.get("revision"),
        "token": options.get("token"),
    }
    written = DatasetCard.load(hf_hub_download(filename="README.md", **target))  # it lists the files and features
    upload_file(path_or_fileobj=str(_card(written.data, name, text)).encode(), path_in_repo="README.md", **target)


def _text(dataset: DatasetDict, name: str | OwnCard) -> str:
    if isinstance(name, OwnCard):
        text = name.text(dataset)
    elif name in LICENSES:
        path = _HERE / "phrasings" / "README.md" if name == "phrasings" else _HERE / "cards" / f"{name}.md"
        text = path.read_text(encoding="utf-8")
    else:
        raise Refusal(f"There is no card for {name!r}; there are cards for {sorted(LICENSES)}, and OwnCard.")
    signals = as_text(next(iter(dataset.values())).info.description)  # a builder's channels, units and rate
    sizes = "".join(f"| {as_text(split)} | {len(rows):,} |\n" for split, rows in dataset.items())
    return f"{text}\n## Size\n\n| Split | Rows |\n|---|---|\n{sizes}" + (f"\n{signals}\n" if signals else "")


def _card(metadata: DatasetCardData, name: str | OwnCard, text: str) -> DatasetCard:
    metadata.license = name.license if isinstance(name, OwnCard) else LICENSES[name]
    metadata["tags"] = ["hf_instructts", "time-series"]
    return DatasetCard(f"---\n{metadata.to_yaml()}\n---\n\n{text}")

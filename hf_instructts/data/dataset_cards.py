"""Saving and publishing the package's data sets together with their cards."""

from pathlib import Path
from typing import Any

from datasets import DatasetDict
from huggingface_hub import DatasetCard, DatasetCardData, upload_file

_HERE = Path(__file__).parent
LICENSES = {"air_quality": "other", "heart_rate": "odc-by"} | dict.fromkeys(
    ("phrasings", "shapes", "synthetic"), "apache-2.0"
)


def save_with_card(dataset: DatasetDict, name: str, folder: str | Path) -> None:
    """Write a Parquet file for each split and a `README.md`, for `load_dataset`.

    Args:
        dataset: What one of the package's builders returned.
        name: The card to use, a key of `LICENSES`.
        folder: A new or empty folder.
    """
    text, folder = _text(dataset, name), Path(folder)
    if folder.exists() and any(folder.iterdir()):
        raise ValueError(f"{folder} is not empty.")
    folder.mkdir(parents=True, exist_ok=True)
    for split, rows in dataset.items():
        rows.to_parquet(folder / f"{split}.parquet")
    files = [{"split": split, "path": f"{split}.parquet"} for split in dataset]
    metadata = DatasetCardData(configs=[{"config_name": "default", "data_files": files}])
    _card(metadata, name, text).save(folder / "README.md")


def push_with_card(dataset: DatasetDict, name: str, repo_id: str, **options: Any) -> None:
    """Push a data set to the Hub, and then the card `name`. `options` go to `DatasetDict.push_to_hub`."""
    text, token = _text(dataset, name), options.get("token")
    repo_id = dataset.push_to_hub(repo_id, **options).repo_url.repo_id
    metadata = DatasetCard.load(repo_id, token=token).data  # what `push_to_hub` wrote about files and features
    card = str(_card(metadata, name, text)).encode()
    upload_file(path_or_fileobj=card, path_in_repo="README.md", repo_id=repo_id, repo_type="dataset", token=token)


def _text(dataset: DatasetDict, name: str) -> str:
    if name not in LICENSES:
        raise ValueError(f"There is no card for {name!r}; there are cards for {list(LICENSES)}.")
    path = _HERE / "phrasings" / "README.md" if name == "phrasings" else _HERE / "cards" / f"{name}.md"
    sizes = "".join(f"| {split} | {len(rows):,} |\n" for split, rows in dataset.items())
    return f"{path.read_text(encoding='utf-8')}\n## Size\n\n| Split | Rows |\n|---|---|\n{sizes}"


def _card(metadata: DatasetCardData, name: str, text: str) -> DatasetCard:
    metadata.license, metadata["tags"] = LICENSES[name], ["hf_instructts", "time-series"]
    return DatasetCard(f"---\n{metadata.to_yaml()}\n---\n\n{text}")

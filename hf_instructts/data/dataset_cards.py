"""Save the editing data sets as Hub-ready folders with their cards."""

from pathlib import Path

from datasets import DatasetDict
from huggingface_hub import DatasetCard, DatasetCardData

CARDS = Path(__file__).parent / "cards"
LICENSES = {"synthetic": "apache-2.0", "air_quality": "other", "heart_rate": "odc-by"}


def save_with_card(dataset: DatasetDict, name: str, folder: str | Path) -> None:
    """Write a Parquet file for each split and a `README.md`, for `load_dataset` or `hf upload --repo-type dataset`.

    Args:
        dataset: What `build_synthetic`, `build_air_quality` or `build_heart_rate` returned.
        name: `"synthetic"`, `"air_quality"` or `"heart_rate"`: the card to use.
        folder: A new or empty folder.
    """
    if name not in LICENSES:
        raise ValueError(f"There is no card for {name!r}; there are cards for {list(LICENSES)}.")
    folder = Path(folder)
    if folder.exists() and any(folder.iterdir()):
        raise ValueError(f"{folder} is not empty.")
    folder.mkdir(parents=True, exist_ok=True)
    for split, rows in dataset.items():
        rows.to_parquet(folder / f"{split}.parquet")
    files = [{"split": split, "path": f"{split}.parquet"} for split in dataset]
    metadata = DatasetCardData(
        license=LICENSES[name],
        tags=["hf_instructts", "time-series", "time-series-editing"],
        configs=[{"config_name": "default", "data_files": files}],
    )
    sizes = "".join(f"| {split} | {len(rows):,} |\n" for split, rows in dataset.items())
    body = (CARDS / f"{name}.md").read_text(encoding="utf-8")
    card = DatasetCard(f"---\n{metadata.to_yaml()}\n---\n\n{body}\n## Size\n\n| Split | Rows |\n|---|---|\n{sizes}")
    card.save(folder / "README.md")

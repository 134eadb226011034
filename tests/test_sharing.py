"""Stored checkpoints still open, and what is pushed to a Hub loads for someone else, with the package or without."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hub import running_hub
from huggingface_hub import DatasetCard, ModelCard
from transformers import AutoModel

CHECKPOINTS = Path(__file__).parent / "checkpoints"
STORED = sorted(path.parent for path in CHECKPOINTS.glob("format-*/*/config.json"))

# The clients read their settings on import, so each user is a process of their own.
AUTHOR = """
import json, sys
from pathlib import Path
import datasets, hf_instructts
from answers import answers
from transformers import AutoModel
from hf_instructts.data.dataset_cards import push_with_card
from hf_instructts.data.shapes import build_shapes
from instructts_cli import main

found = {}
for folder in map(Path, sys.argv[1:]):
    repo = f"me/{folder.parent.name}-{folder.name}"
    AutoModel.from_pretrained(folder).push_to_hub(repo)
    found[repo] = [answers(folder.name, str(folder)), answers(folder.name, repo)]
assert not any(name.startswith("transformers_modules.") for name in sys.modules), "a checkpoint's code ran unasked"

datasets.config.USE_PARQUET_EXPORT = False
shapes = datasets.DatasetDict({split: rows.shuffle(seed=0).take(60) for split, rows in build_shapes().items()})
push_with_card(shapes, "shapes", "me/shapes")
assert datasets.load_dataset("me/shapes")["test"][:] == shapes["test"][:]
main(("train classifier --dataset_name me/shapes --output_dir trained --push_to_hub --hub_model_id me/trained "
      "--model_name_or_path tiny/gpt2 --max_steps 2 --quantizer_steps 2 --num_filters 8 --use_cpu").split())
Path("found.json").write_text(json.dumps(found))
"""
STRANGER = """
import json, sys
from pathlib import Path
sys.modules["hf_instructts"] = None
from answers import answers

found = {repo: answers(repo.rpartition("-")[2], repo, trust_remote_code=True) for repo in sys.argv[1:]}
Path("found.json").write_text(json.dumps(found))
"""


def repo_of(folder):
    return f"me/{folder.parent.name}-{folder.name}"


def run(hub, script, arguments, folder):
    shutil.copy(CHECKPOINTS / "answers.py", folder)
    subprocess.run([sys.executable, "-c", script, *arguments], cwd=folder, env=hub.environment(folder), check=True)
    return json.loads((folder / "found.json").read_text())


@pytest.fixture(scope="module")
def hub():
    with running_hub() as hub:
        for folder in (CHECKPOINTS / "backbones").iterdir():
            hub.publish(f"tiny/{folder.name}", folder)
        yield hub


@pytest.fixture(scope="module")
def author(hub, tmp_path_factory):
    return run(hub, AUTHOR, STORED, tmp_path_factory.mktemp("author"))


@pytest.fixture(scope="module")
def stranger(hub, author, tmp_path_factory):
    return run(hub, STRANGER, list(author), tmp_path_factory.mktemp("stranger"))


@pytest.mark.parametrize("folder", STORED, ids=repo_of)
def test_a_stored_checkpoint_gives_its_recorded_answers_however_it_is_loaded(folder, author, stranger):
    expected = json.loads((folder.parent / "expected.json").read_text())[folder.name]
    for found in (*author[repo_of(folder)], stranger[repo_of(folder)]):
        assert found == pytest.approx(expected, rel=1e-4, abs=1e-5)


def test_repos_hold_no_pickle_and_no_local_path(hub, author):
    for (kind, repo), files in hub.repos.items():
        for path, data in files.items() if kind == "models" else ():
            assert Path(path).suffix in (".safetensors", ".json", ".py", ".md"), (repo, path)
            assert not re.search(rb"/(tmp|home|root)/|" + re.escape(bytes(CHECKPOINTS.parents[1])), data), (repo, path)


def test_a_recipe_pushes_its_model_and_card_and_nothing_else(hub, author):
    files = hub.repos["models", "me/trained"]
    card = ModelCard(files["README.md"].decode())
    assert "model.safetensors" in files and not any("checkpoint" in path for path in files)
    assert "--dataset_name me/shapes" in card.text and 'model="me/trained"' in card.text and card.data.eval_results
    assert {repo for _, repo in hub.repos} == {*author, "me/trained", "me/shapes", "tiny/bert", "tiny/gpt2"}


def test_a_data_set_carries_its_card_and_licence(hub, author):
    card = DatasetCard(hub.repos["datasets", "me/shapes"]["README.md"].decode())
    assert card.data.license == "apache-2.0" and "generated" in card.text


def test_a_truncated_checkpoint_is_an_error(tmp_path):
    shutil.copytree(CHECKPOINTS / "format-1" / "quantizer", tmp_path, dirs_exist_ok=True)
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(ValueError, match="cut short"):
        AutoModel.from_pretrained(tmp_path)


def test_an_encoder_that_cannot_be_fetched_is_named():
    model = AutoModel.from_pretrained(CHECKPOINTS / "format-1" / "component_editor", text_encoder="/no/such/encoder")
    with pytest.raises(OSError, match="/no/such/encoder is neither a folder nor"):
        model.read("detrend")

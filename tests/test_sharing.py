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
FROZEN = CHECKPOINTS / "frozen-0.2.0" / "flow_editor"  # that of format 1, as 0.2.0 saved it: with its own code
STORED = sorted(path.parent for path in CHECKPOINTS.glob("format-*/*/config.json"))


def repo_of(folder):
    return f"me/{folder.parent.name}-{folder.name}"


def recorded(folder):
    answers = CHECKPOINTS / "format-1" if folder == FROZEN else folder.parent
    return pytest.approx(json.loads((answers / "expected.json").read_text())[folder.name], rel=1e-4, abs=1e-5)


def run(hub, user, arguments, folder):
    """The clients read their settings on import, so each user is a process of their own."""
    for script in (CHECKPOINTS / "answers.py", Path(__file__).parent / "users" / user):
        shutil.copy(script, folder)
    subprocess.run([sys.executable, user, *arguments], cwd=folder, env=hub.environment(folder), check=True)
    return json.loads((folder / "found.json").read_text())


@pytest.fixture(scope="module")
def hub():
    with running_hub() as hub:
        for folder in (CHECKPOINTS / "backbones").iterdir():
            hub.publish(f"tiny/{folder.name}", folder)
        hub.tokens["me/private"] = "hf_private"
        yield hub


@pytest.fixture(scope="module")
def author(hub, tmp_path_factory):
    return run(hub, "author.py", [*STORED, FROZEN], tmp_path_factory.mktemp("author"))


@pytest.fixture(scope="module")
def stranger(hub, author, tmp_path_factory):
    return run(hub, "stranger.py", [*map(repo_of, [*STORED, FROZEN]), FROZEN], tmp_path_factory.mktemp("stranger"))


@pytest.mark.parametrize("folder", [*STORED, FROZEN], ids=repo_of)
def test_a_stored_checkpoint_gives_its_recorded_answers_however_it_is_loaded(folder, author, stranger):
    for found in (*author[repo_of(folder)], *stranger[repo_of(folder)]):
        assert found == recorded(folder)


def test_the_code_that_a_release_saved_still_runs_and_is_replaced_on_saving(hub, stranger):
    assert stranger[str(FROZEN)] == [recorded(FROZEN)]
    assert {path.name for path in FROZEN.glob("*.py")}.isdisjoint(hub.repos["models", repo_of(FROZEN)])


def test_a_model_loaded_as_remote_code_is_saved_whole(stranger):
    for folder in (CHECKPOINTS / "format-1" / "flow_editor", CHECKPOINTS / "format-2" / "domains_classifier"):
        assert stranger[repo_of(folder)] == [recorded(folder)] * 2


@pytest.mark.parametrize(
    "kind, needless",
    [
        ("quantizer", "edit|pipeline|classifi|decomposition"),
        ("lora_classifier", "edit"),
        ("flow_editor", "classifi|quantizer"),
        ("component_editor", "classifi|quantizer|models_editor"),
    ],
)
def test_a_checkpoint_carries_only_the_code_that_it_needs(hub, author, kind, needless):
    code = [path for path in hub.repos["models", f"me/format-1-{kind}"] if path.endswith(".py")]
    assert code and not list(filter(re.compile(f"{needless}|training|^data_").search, code))


def test_an_editor_finds_its_own_encoder_by_token_revision_and_subfolder(author):
    first, second, *loaded = author["encoders"]
    assert first != second and loaded == [first, second, second, second] and author["short name"] == first


def test_without_a_network_a_command_names_what_to_fetch_after_one_request(hub, author):
    pinned = json.loads((CHECKPOINTS / "format-1/lora_classifier/config.json").read_text())["backbone_revision"]
    wanted = ["tiny/bert --revision main", f"tiny/gpt2 --revision {pinned}", "me/format-1-lora_classifier"]
    for message, model in zip(author["nothing cached"], wanted, strict=True):
        assert message.endswith(f"run `hf download {model}` once.") and "\n" not in message
    assert sum("tiny/" in path or "me/" in path for path in hub.requests["offline-with-nothing-cached"]) == 3


def test_what_is_cached_needs_no_network(hub, author):
    assert author["all cached"] == [None] * 3
    assert hub.requests["offline-with-all-cached"] == []
    assert len(hub.requests["offline-with-a-cached-checkpoint"]) == 1  # it might have changed


def test_training_sends_no_telemetry(hub, author):
    assert not [path for paths in hub.requests.values() for path in paths if "telemetry" in path]


def test_repos_hold_no_pickle_and_no_local_path(hub, author):
    for (kind, repo, *_), files in (hub.repos | hub.branches).items():
        for path, data in files.items() if kind == "models" else ():
            assert Path(path).suffix in (".safetensors", ".json", ".py", ".md"), (repo, path)
            assert not re.search(rb"/(tmp|home|root)/|" + re.escape(bytes(CHECKPOINTS.parents[1])), data), (repo, path)


def test_a_recipe_pushes_its_model_and_card_and_nothing_else(hub, author):
    files = hub.branches["models", "me/trained", "new"]
    assert not hub.repos["models", "me/trained"]
    card = ModelCard(files["README.md"].decode())
    assert "model.safetensors" in files and not any("checkpoint" in path for path in files)
    assert "--dataset_name me/shapes" in card.text and 'model="me/trained"' in card.text and card.data.eval_results
    others = ("me/trained", "me/private", "me/shapes", "tiny/bert", "tiny/gpt2", "sentence-transformers/short")
    assert {repo for _, repo in hub.repos} == {*map(repo_of, [*STORED, FROZEN]), *others}


def test_a_data_set_carries_its_card_and_licence(hub, author):
    card = DatasetCard(hub.repos["datasets", "me/shapes"]["README.md"].decode())
    assert card.data.license == "apache-2.0" and "generated" in card.text
    for branch in ("draft", "refs/pr/1"):  # which were given another card
        card = DatasetCard(hub.branches["datasets", "me/shapes", branch]["README.md"].decode())
        assert card.data.license == "other" and card.data.configs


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

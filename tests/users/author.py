"""What someone with the package does on a Hub. `test_sharing` runs it, and checks `found.json` and the Hub."""

import json
import os
import sys
from pathlib import Path
from urllib.request import urlopen

import datasets
import torch
from answers import answers
from huggingface_hub import create_repo, upload_folder
from sentence_transformers import SentenceTransformer
from transformers import AutoModel

from hf_instructts import InstructTSEditor, InstructTSEditorConfig
from hf_instructts.data.dataset_cards import push_with_card
from hf_instructts.data.shapes import build_shapes
from hf_instructts.models.editor.text import SentenceVectors
from instructts_cli import main


def phase(name):
    urlopen(f"{os.environ['HF_ENDPOINT']}/phase/{name}").close()


def ending(command):
    """The message that a command ends with, or `None`."""
    try:
        return main(command.split())
    except SystemExit as error:
        return str(error)


def editor_with_own_encoder(seed):
    torch.manual_seed(seed)
    encoder = SentenceTransformer("tiny/bert")
    torch.nn.init.normal_(encoder[0].auto_model.get_input_embeddings().weight)
    encoder.save(f"encoder{seed}", create_model_card=False)
    sizes = dict.fromkeys(("text_size", "embedding_size", "hidden_size", "length"), 16)
    statements = {"statements": ["detrend", "noisy"], "statement_attributes": [0, 0]}
    return InstructTSEditor(InstructTSEditorConfig(text_encoder=f"encoder{seed}", **statements, **sizes))


def vector(editor):
    return editor.sentence_vectors(["walrus"])[0].tolist()


found = {}
stored = {f"me/{folder.parent.name}-{folder.name}": folder for folder in map(Path, sys.argv[1:])}
Path("values.csv").write_text("value\n" + "".join(f"{100 + step}\n" for step in range(32)))
editor, classifier = (stored[f"me/format-1-{kind}"] for kind in ("component_editor", "lora_classifier"))
commands = [f"edit values.csv detrend --no-plot --model {editor}", f"classify values.csv --model {classifier}"]
commands[1] += " --context-columns"
phase("offline-with-nothing-cached")
found["nothing cached"] = list(map(ending, [*commands, "classify values.csv --model me/format-1-lora_classifier"]))

phase("online")
for repo, folder in stored.items():
    AutoModel.from_pretrained(folder).push_to_hub(repo)
    found[repo] = [answers(folder.name, str(folder)), answers(folder.name, repo)]
assert not any(name.startswith("transformers_modules.") for name in sys.modules), "a checkpoint's code ran unasked"

first, second = map(editor_with_own_encoder, (1, 2))
first.push_to_hub("me/private", token="hf_private")
second.push_to_hub("me/private", token="hf_private", revision="second")
second.save_pretrained("nested/inner")
upload_folder(repo_id="me/private", folder_path="nested", token="hf_private")
places = [{}, {"revision": "second"}, {"subfolder": "inner"}]
loaded = [AutoModel.from_pretrained("me/private", token="hf_private", **place) for place in places]
found["encoders"] = list(map(vector, [first, second, *loaded, AutoModel.from_pretrained("nested", subfolder="inner")]))

upload_folder(repo_id=create_repo("sentence-transformers/short").repo_id, folder_path="encoder1")
found["short name"] = SentenceVectors("short")(["walrus"])[0].tolist()

datasets.config.USE_PARQUET_EXPORT = False
shapes = datasets.DatasetDict({split: rows.shuffle(seed=0).take(60) for split, rows in build_shapes().items()})
push_with_card(shapes, "shapes", "me/shapes")
assert datasets.load_dataset("me/shapes")["test"][:] == shapes["test"][:]
for place in ({"revision": "draft"}, {"create_pr": True}):
    push_with_card(shapes, "har", "me/shapes", **place)
train = "train classifier --dataset_name me/shapes --output_dir trained --model_name_or_path tiny/gpt2 --use_cpu "
train += "--max_steps 2 --quantizer_steps 2 --num_filters 8 --push_to_hub --hub_model_id me/trained --hub_revision new"
main(train.split())

phase("offline-with-all-cached")
found["all cached"] = list(map(ending, commands))
phase("offline-with-a-cached-checkpoint")
found["all cached"].append(ending("classify values.csv --model me/format-1-lora_classifier --context-columns"))
phase("online-again")
Path("found.json").write_text(json.dumps(found))

"""Training, saving and loading the ready editor's network."""

import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModel, BertConfig, BertModel, pipeline

from hf_instructts import READY_EDITOR, InstructTSComponentEditor, InstructTSComponentEditorConfig
from hf_instructts.data.phrasings import load_phrasings, parse_markup, read_marked_lines
from hf_instructts.data.phrasings.mixing import Mixer
from hf_instructts.data.scripted import Scripted
from hf_instructts.models.component_editor.configuration_component_editor import LABELS, ROLES
from hf_instructts.training.ready_editor import ReadyEditorArguments, train_ready_editor
from hf_instructts.training.ready_editor.examples import TaggedExamples, script_symbols

# Never imports hf_instructts, so the checkpoint's own copy of the code runs.
RELOAD = """
import sys, numpy as np, torch
from transformers import AutoModel
model = AutoModel.from_pretrained(sys.argv[1], trust_remote_code=True)
request = sys.modules[type(model).__module__].EditRequest(np.load(sys.argv[1] + "/values.npy"), sys.argv[2])
tensors = dict(model.named_parameters()) | dict(model.named_buffers())
assert "hf_instructts" not in sys.modules
torch.save([tensors, torch.from_numpy(model.edit([request])[0].values)], sys.argv[1] + "/reloaded.pt")
"""


def test_a_new_process_reloads_every_tensor_and_gives_the_same_edit(edit, values, tmp_path):
    instruction = "Halve the seasonality and add noise."
    edit.save_pretrained(tmp_path)
    np.save(tmp_path / "values.npy", values[None])
    subprocess.run([sys.executable, "-c", RELOAD, tmp_path, instruction], check=True, cwd=tmp_path)
    tensors, edited = torch.load(tmp_path / "reloaded.pt")
    torch.testing.assert_close(tensors, dict(edit.model.named_parameters()), rtol=0, atol=0, check_device=False)
    np.testing.assert_array_equal(edited[0], edit(values, instruction)["series"])
    assert READY_EDITOR not in (tmp_path / "config.json").read_text()


def test_new_instructions_are_read_together_as_they_are_alone(edit, values, monkeypatch):
    texts = [f"Add a spike of {size} at step 9." for size in range(1, 5)] + ["Detrend it.", "Smooth it.", "Add noise."]
    edit.model.eval()  # forgets what was read
    alone = [edit(values, text)["applied"] for text in texts]
    shapes = []
    hook = edit.model.register_forward_pre_hook(lambda _, inputs: shapes.append(inputs[0].shape))
    for close_call, passes in ((0, range(2, 5)), (np.inf, range(8, 12))):
        monkeypatch.setattr("hf_instructts.models.component_editor.batches._CLOSE_CALL", close_call)
        edit.model.eval()
        shapes.clear()
        assert [result["applied"] for result in edit([values] * len(texts), texts)] == alone
        assert max(shapes)[0] == 4 and len(shapes) in passes  # a close call is read again alone
    hook.remove()


def test_the_editor_works_in_bfloat16(edit, values):
    half = pipeline("time-series-editing", dtype=torch.bfloat16)
    instruction = "Halve the seasonality and add a spike of 50 at step 120."
    assert half.model.dtype == torch.bfloat16
    np.testing.assert_array_equal(half(values, instruction)["series"], edit(values, instruction)["series"])


def test_the_shipped_weights_are_under_fifteen_megabytes():
    assert sum(path.stat().st_size for path in Path(READY_EDITOR).iterdir()) < 15_000_000


def test_a_missing_tensor_and_a_newer_format_are_errors(tmp_path):
    shutil.copytree(READY_EDITOR, tmp_path, dirs_exist_ok=True)
    tensors = load_file(Path(READY_EDITOR) / "model.safetensors")
    save_file(
        {name: tensor for name, tensor in tensors.items() if name != "head.bias"}, tmp_path / "model.safetensors"
    )
    with pytest.raises(ValueError, match=r"lacks 1 tensors, such as head\.bias"):
        AutoModel.from_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"format_version": 99}))
    with pytest.raises(ValueError, match="format version 99"):
        AutoModel.from_pretrained(tmp_path)


def test_every_phrasing_and_its_variations_are_well_formed():
    lines = read_marked_lines()
    mixer, rng = Mixer(lines, ["walrus"]), random.Random(0)
    for line in lines + [mixer.draw(rng) for _ in range(3000)]:
        text, clauses = parse_markup(line)
        assert clauses and "{" not in text and "}" not in text, line
        assert all(c.label in LABELS and all(d.role in ROLES for d in c.details) for c in clauses), line
    assert {label for labels in load_phrasings()["train"]["labels"] for label in labels} == set(LABELS)


def test_padding_does_not_change_an_instructions_scores(edit):
    data, lines = (
        TaggedExamples(edit.model, None, 0, 1, 1),
        ["<noise.add> add noise", "<trend.remove> detrend it please"],
    )
    with torch.no_grad():
        padded = edit.model(**data.collate([data.encode(line) for line in lines])).logits[0]
        alone = edit.model(edit.model.tokenizer("add noise", return_tensors="pt").input_ids).logits[0]
    assert len(padded) > len(alone)
    torch.testing.assert_close(padded[: len(alone)], alone, atol=1e-3, rtol=1e-3)


def test_the_recipe_teaches_a_tiny_encoder(edit, tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1}
    BertModel(BertConfig(num_attention_heads=2, **sizes)).save_pretrained(tmp_path)
    edit.model.tokenizer.save_pretrained(tmp_path)
    groups = [[Scripted("plus 25", "Change(25)"), Scripted("ceiling 40", "Clip(upper=40)")] * 2]
    sizes |= {"script_symbols": script_symbols(groups, []), "writer_size": 32, "writer_layers": 1}
    model = InstructTSComponentEditor(
        InstructTSComponentEditorConfig(text_encoder=str(tmp_path), adapter_rank=8, **sizes)
    )
    lines = ["<trend.remove> detrend", "<noise.add> noisy"]
    before = [clause.label for clause in model.eval().read("detrend")]
    args = ReadyEditorArguments(
        tmp_path,
        max_steps=100,
        per_device_train_batch_size=8,
        replays=1,
        learning_rate=0.01,
        save_strategy="no",
        use_cpu=True,
    )
    train_ready_editor(model, args, lines, groups)
    assert before != [clause.label for clause in model.read("detrend")] == ["trend.remove"]
    assert [clause.label for clause in model.read("noisy")] == ["noise.add"]
    assert model.writer.write("ceiling 731").candidates[0].script == "Clip(upper=731)"  # a number that it never saw
    assert all(update.up.any() for update in model.updates)

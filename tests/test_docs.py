"""The examples in the README and the guides run, and their links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from instructts_cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *sorted((ROOT / "model_cards").glob("*.md"))]
# These need an account, a file of the reader's own, a browser or minutes. Other tests cover what they show.
NOT_RUN = re.compile(
    r"YOUR_NAME|windows\.parquet|examples\.parquet|, dataset\)|instructts (app|evaluate)|ready_editor|--config"
    r"|BasicMotions"
)
GUIDES = "editing plans cookbook describing classifying estimator domains datasets training-editors".split()
SMALL_QUANTIZER = "--num_filters 8 --tcn_width 8 --tcn_blocks 1"
SMALL_CLASSIFIER = f"{SMALL_QUANTIZER} --quantizer_steps 2 --max_steps 2 --projector linear --eval_strategy no"
TINY_GPT2 = shlex.quote(str(ROOT / "tests/checkpoints/backbones/gpt2"))
SHRINK = {
    "train editor": "--max_steps 40 --per_device_train_batch_size 16 --hidden_size 16 --num_layers 1 "
    "--eval_strategy no --validation_edits 0 --text_encoder sentence-transformers/all-MiniLM-L6-v2",
    "train quantizer": f"{SMALL_QUANTIZER} --max_steps 2",
    "--model_name_or_path out/": SMALL_CLASSIFIER,
    "train classifier": f"{SMALL_CLASSIFIER} --model_name_or_path {TINY_GPT2}",
    "train pretrain": f"{SMALL_CLASSIFIER} --model_name_or_path {TINY_GPT2}",
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("name", ["README.md", *(f"docs/{page}.md" for page in GUIDES)])
def test_examples_run(name, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    variables, ran = {}, 0
    for language, code in re.findall(r"```(python|bash)\n(.*?)```", (ROOT / name).read_text(encoding="utf-8"), re.S):
        if language == "python" and not NOT_RUN.search(code):
            exec(code, variables)
            ran += 1
        for line in re.findall(r"^instructts .*", code, re.MULTILINE) if language == "bash" else ():
            if not NOT_RUN.search(line):
                smaller = next((flags for command, flags in SHRINK.items() if command in line), "")
                main([*shlex.split(line, comments=True)[1:], *shlex.split(smaller)])
                ran += 1
    assert ran >= 2

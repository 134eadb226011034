"""Train a tiny checkpoint of each kind, and record its answers: `python tests/checkpoints/make.py [KIND ...]`.

Run it for each new format version, with the kinds that changed. What a release has stored is never touched again.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))
SIZES = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
QUANTIZER = "--num_filters 8 --tcn_width 8 --tcn_blocks 1 --code_dim 8 --codebook_size 8 --num_patches 2".split()


def save_backbones(folder):
    """The tiny random models that the checkpoints refer to by name."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import AutoModel, AutoModelForCausalLM, BertConfig, BertTokenizer, GPT2Config
    from transformers import PreTrainedTokenizerFast as FastTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "detrend", "noisy", "walrus"]
    BertTokenizer({word: index for index, word in enumerate(words)}).save_pretrained(folder / "bert")
    config = BertConfig(vocab_size=len(words), num_attention_heads=2, max_position_embeddings=128, **SIZES)
    AutoModel.from_config(config).save_pretrained(folder / "bert")

    pieces = ["<end>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    text = Tokenizer(models.BPE({piece: index for index, piece in enumerate(pieces)}, []))
    text.pre_tokenizer, text.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    FastTokenizer(tokenizer_object=text, eos_token="<end>").save_pretrained(folder / "gpt2")
    rest = {"bos_token_id": 0, "eos_token_id": 0, "initializer_range": 0.2}
    config = GPT2Config(vocab_size=len(pieces), n_positions=256, n_embd=16, n_layer=2, n_head=2, **rest)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder / "gpt2")


def train_all(target, scratch):
    import editor_helpers

    from hf_instructts import InstructTSComponentEditor, InstructTSComponentEditorConfig
    from hf_instructts.training import classifier, quantizer, ready_editor

    model = InstructTSComponentEditor(
        InstructTSComponentEditorConfig(text_encoder="tiny/bert", adapter_rank=4, **SIZES)
    )
    args = ready_editor.ReadyEditorArguments(
        scratch, max_steps=400, per_device_train_batch_size=8, learning_rate=0.02, save_strategy="no", use_cpu=True
    )
    ready_editor.train_ready_editor(model, args, ["<trend.remove> detrend", "<noise.add> noisy"])
    model.save_pretrained(target / "component_editor")

    small = {"hidden_size": 16, "num_layers": 1, "embedding_size": 16}
    for decoder in ("flow", "paper"):
        editor_helpers.train(target / f"{decoder}_editor", decoder=decoder, max_steps=30, **small)

    editor_helpers.make_dataset(60).rename_column("sales", "label").to_parquet(scratch / "rows.parquet")
    flags = ["--dataset_name", str(scratch / "rows.parquet"), "--use_cpu", "--save_strategy", "no", *QUANTIZER]
    quantizer.main([*flags, "--max_steps", "5", "--output_dir", str(target / "quantizer")])
    flags += "--model_name_or_path tiny/gpt2 --projector linear --context_columns demand --quantizer_steps 5".split()
    for tuning in ("projector", "lora", "full"):
        output = str(target / f"{tuning}_classifier")
        classifier.main([*flags, "--tuning", tuning, "--max_steps", "30", "--output_dir", output])

    rows = editor_helpers.make_dataset(60).rename_column("sales", "label")
    rows.map(lambda row: {"tags": [row["label"], row["demand"]]}).to_parquet(scratch / "rows.parquet")
    flags = [flag for flag in flags if flag not in ("--context_columns", "demand")] + ["--max_steps", "30"]
    classifier.main([*flags, "--domain", "plain", "--num_layers", "2", "--output_dir", str(scratch / "plain")])
    flags += ["--model_name_or_path", str(scratch / "plain"), "--label_column", "tags", "--features", "statistics"]
    classifier.main([*flags, "--domain", "tags", "--output_dir", str(target / "domains_classifier")])


def main():
    from hub import running_hub

    with running_hub() as hub, tempfile.TemporaryDirectory() as scratch:
        os.environ.update(hub.environment(Path(scratch, "home")))  # before the clients read it
        from answers import answers
        from transformers import set_seed

        from hf_instructts.core.migrations import FORMAT_VERSION

        set_seed(0)
        target = HERE / f"format-{FORMAT_VERSION}"
        target.mkdir(exist_ok=True)
        if not (HERE / "backbones").exists():
            save_backbones(HERE / "backbones")
        for folder in (HERE / "backbones").iterdir():
            hub.publish(f"tiny/{folder.name}", folder)
        train_all(trained := Path(scratch, "trained"), Path(scratch))
        for kind in sys.argv[1:] or os.listdir(trained):
            shutil.rmtree(target / kind, ignore_errors=True)
            shutil.copytree(trained / kind, target / kind)
        for path in [*target.rglob("*.py"), *target.rglob("README.md")]:
            path.unlink()  # the installed package has to open them, not their own copy of its code
        expected = {folder.name: answers(folder.name, str(folder)) for folder in sorted(target.glob("*/"))}
        (target / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()

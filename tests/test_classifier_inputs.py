"""The classifier's recipes on labels, splits and settings as users give them."""

import json

import pytest
from classifier_helpers import LABELS, QUANTIZER_FLAGS, TASK, columns, draw, flags_for, untrained
from datasets import Dataset
from transformers import pipeline

from hf_instructts.data.labelled import read_labelled
from hf_instructts.models.classifier.configuration_classifier import Domain
from hf_instructts.training import pretrain, quantizer
from hf_instructts.training.classifier.arguments import DomainArguments, DomainColumnArguments, DomainListArguments
from hf_instructts.training.classifier.card import classifier_card
from hf_instructts.training.classifier.data import read_domains
from hf_instructts.training.classifier.setup import start_run
from hf_instructts.training.labelled_arguments import QuantizerArguments

FLAGS = (DomainArguments(), DomainColumnArguments(), QuantizerArguments())


def read(folder, splits, known=(), **settings):
    """The domain `rows` of six training rows, with some columns of each split replaced, or left out for `None`."""
    for split, changed in ({"train": {}} | splits).items():
        table = {name: cells for name, cells in (columns(6, 0) | changed).items() if cells is not None}
        Dataset.from_dict(table).to_parquet(folder / f"{split}.parquet")
    listed = DomainListArguments(["rows"], {"rows": settings})
    return read_domains([str(folder)], listed, FLAGS, list(known), needs_labels=True, loaded={})[0]


@pytest.mark.parametrize(
    "cells, expected",
    [
        (["[]", "['a']", '["a", "b, c"]'], [[], ["a"], ["a", "b, c"]]),
        (["[7, 8]", "[8]"], [[7, 8], [8]]),
        (["[0, 10]", "[10, 20]"], ["[0, 10]", "[10, 20]"]),
        (["[low]", "[high]"], ["[low]", "[high]"]),
        ([[0.0, 0.0, 0.0], [1.0, 0.0, 1.0]], [[], [0, 2]]),
        (["[1, 1]", "[0, 1]"], [[0, 1], [1]]),
        ([[False, True], [True, False]], [1, 0]),
        ([[0, 1], [1]], [[0, 1], [1]]),
    ],
)
def test_lists_of_labels_may_be_text_or_zeros_and_ones(cells, expected):
    rows = read_labelled(Dataset.from_dict({"series": draw(len(cells), 0), "label": cells}))
    found = [[label for label, has in zip(rows.labels, row, strict=True) if has] for row in rows.targets]
    assert (found if rows.multi_label else [label for [label] in found]) == expected


@pytest.mark.parametrize(
    "column, cells", [("label", None), ("label", [""] * 6), ("label", [-1] * 6), ("tags", [[]] * 6)]
)
def test_a_split_whose_labels_are_withheld_is_not_scored(tmp_path, column, cells):
    data = read(tmp_path, {"validation": {column: cells}, "test": {column: cells}}, label_column=column)
    assert list(data.splits) == ["train"]


@pytest.mark.parametrize(
    "cells, message", [([1, 2] * 3, "none of the train split's"), ([LABELS[:2]] * 6, "must have one label")]
)
def test_a_split_with_labels_of_another_kind_is_refused(tmp_path, cells, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, {"validation": {"label": cells}})


def test_a_domain_keeps_its_columns_unless_flags_name_others(root, tmp_path):
    first = read(tmp_path, {}, label_column="alarm", context_columns="side", group_column="person").domain
    stored = Domain(**vars(first) | {"quantizer": untrained(root, LABELS).config.domain().quantizer})  # no summary
    kept = read(tmp_path, {}, [stored])
    assert (kept.domain.labels, kept.domain.context_columns) == ([False, True], ["side"])
    assert kept.splits["train"].groups == [0] * 6
    changed = read(tmp_path, {}, [stored], label_column="label", context_columns=[]).domain
    assert (changed.labels, changed.context_columns) == (LABELS, [])


def test_settings_are_read_like_flags(root, tmp_path):
    shape = read(tmp_path, {}, tcn_dropout="1e-1", learn_from_labels="false").shape
    assert shape == QuantizerArguments(tcn_dropout=0.1, learn_from_labels=False)
    for name in ("projector", "codebook_size"):
        with pytest.raises(ValueError, match=f"--{name}.*'MLP'"):
            read(tmp_path, {}, **{name: "MLP"})
    (config := tmp_path / "run.yaml").write_text("tuning: LoRA")
    with pytest.raises(ValueError, match="--tuning must be one of"):
        start_run(flags_for(root, "unused", "gpt2", "--config", config), "", lambda data: 1, answers=True)


def test_labels_that_come_after_pretraining_get_their_codes_and_an_honest_card(root, tmp_path):
    for name, table in {"tagged": columns(9, 0), "rows": {"series": draw(6, 1)}}.items():
        Dataset.from_dict(table).to_parquet(tmp_path / f"{name}.parquet")
    codes = tmp_path / "codes"
    tagged = ["--dataset_name", tmp_path / "tagged.parquet", "--label_column", "tags"]
    quantizer.main([*tagged, *QUANTIZER_FLAGS, "--output_dir", codes, "--max_steps", 1, "--save_strategy", "no"])
    settings = ["--domain_settings", json.dumps({"rows": {"quantizer": str(codes)}}), "--max_steps", 1]
    pretrain.main(flags_for(root, tmp_path / "base", "gpt2", *settings, "--dataset_name", tmp_path / "rows.parquet"))
    flags = flags_for(root, "unused", tmp_path / "base", *settings)
    run = start_run(flags, "", lambda data: 1, answers=True)
    assert run.model.config.domain().question_codes == [-2, -1]
    card = classifier_card(run, {}, {}, "", [*flags, "--features", f"caption:{tmp_path}/viewer"]).text
    assert "caption:viewer" in card and '"codes"' in card and str(tmp_path) not in card


def test_a_fault_of_the_call_is_not_blamed_on_a_series(root):
    feature = {"name": "unregistered", "kind": "function", "probe": None, "version": 1}
    classify = pipeline(TASK, model=untrained(root, LABELS, features=[feature]))
    with pytest.raises(ValueError, match=r"^This model was trained with the feature"):
        classify(draw(2, 0))
    with pytest.raises(ValueError, match=r"^`domain` must be one of"):
        classify(draw(2, 0), domain="second")

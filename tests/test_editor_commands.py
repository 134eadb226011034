"""How commands to a trained editor are read. Its statements are all that this needs, so nothing is trained."""

import argparse
import random

import numpy as np
import pytest
import torch
from transformers import BertConfig, BertModel

from hf_instructts import InstructTSEditorConfig, Refusal
from hf_instructts.core.timeline import Timeline
from hf_instructts.data.phrasings.conditions.dictionary import read_dictionary
from hf_instructts.edits import Condition, Noise, Remove
from hf_instructts.edits.ops.conditions import local_marks
from hf_instructts.models.editor.finder import ConditionFinder
from hf_instructts.models.editor.instructions import Instructions
from hf_instructts.models.editor.readers import Readers
from hf_instructts.training.condition_finder import Batches, finder_loss

SHOWS, NONE = "The trace shows bradycardia.", "There is no bradycardia."
HIGH, LOW = "Variability is high.", "Variability is low."
CONFIG = InstructTSEditorConfig(statements=[SHOWS, HIGH, NONE, LOW], statement_attributes=[0, 1, 0, 1])


@pytest.fixture(scope="module")
def instructions():
    return Instructions(CONFIG, Readers())


def plan_of(instructions, text):
    (planned,) = instructions.plans([(text, ("",), Timeline(300))]).values()
    return planned and list(planned[0])


@pytest.mark.parametrize(
    "text, statements",
    [
        ("get rid of the bradycardia", [NONE]),
        ("reduce the variability", [LOW]),
        ("Variability is not high.", [LOW]),
        ("add bradycardai", [SHOWS]),
        ("no bradycardia, and more variability", [NONE, HIGH]),
    ],
)
def test_a_command_is_read_as_its_statements(instructions, text, statements):
    assert plan_of(instructions, text) == [Condition(statements)]


def test_ready_edits_places_degrees_and_what_to_keep_join_the_plan(instructions):
    assert plan_of(instructions, "add bradycardia and remove the noise") == [Condition(SHOWS), Remove(Noise())]
    assert plan_of(instructions, "add bradycardia but keep the variability") == [Condition(SHOWS, keep=[HIGH, LOW])]
    assert plan_of(instructions, "raise the variability slightly") == [Condition(HIGH, degree="small")]
    assert plan_of(instructions, "bradycardia with low variability") == [Condition([SHOWS, LOW])]
    (placed,) = plan_of(instructions, "add bradycardia in the last 60 steps")
    assert placed.statements == (SHOWS,) and placed.where is not None
    assert plan_of(instructions, "Fill the gaps.") is None  # which leaves it all to the ready editor


@pytest.mark.parametrize(
    "text, message",
    [
        ("add tachycardia", "'add tachycardia' is far from.*bradycardia"),
        ("add bradycardia and some fog", "fog"),
        ("add three bradycardias", "takes no figure"),
        ("add bradycardia and remove the bradycardia", "contradicting"),
        (f"{HIGH} {LOW}", "contradicting"),
    ],
)
def test_no_word_is_dropped(instructions, text, message):
    with pytest.raises(Refusal, match=message):
        plan_of(instructions, text)


def test_known_sentences_need_no_network():
    config = InstructTSEditorConfig(
        statements=[SHOWS, NONE], statement_attributes=[0, 0], paraphrases={NONE: ["Fine"]}
    )
    assert plan_of(Instructions(config, readers=None), "fine.") == [Condition(NONE)]


def test_only_brief_or_sudden_changes_are_events():
    time = np.arange(100)
    dip, noise = -9.0 * ((time >= 30) & (time < 40)), np.random.default_rng(0).normal(size=100)
    marks = local_marks(np.stack([dip + noise / 10, 4.0 * (time >= 70), noise, time / 9, 0 * dip, time // 34 * 2.0]))
    assert {row: [mark[1:3] for mark in own] for row, own in marks.items()} == {
        0: [(30, 40)],
        1: [(70, 100)],
        5: [(34, 100), (68, 100)],
    }


def test_the_finder_learns_from_imagined_editors(instructions):
    torch.manual_seed(0)
    tokenizer = instructions.readers.finder.tokenizer
    batches = Batches(tokenizer, argparse.Namespace(wordnet=None, steps=1, seed=0, editors=3, each=2))
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    finder, batch = ConditionFinder(BertModel(BertConfig(**sizes))), batches[0]
    optimizer, losses = torch.optim.Adam(finder.parameters(), 0.02), []
    for _ in range(25):
        optimizer.zero_grad()
        losses.append(finder_loss(finder, *batch))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] / 2
    for seed in range(300):
        episode = batches.episodes.draw(random.Random(seed))
        ((text, clauses),) = episode.instructions
        assert "".join(text[clause.start : clause.stop] for clause in clauses) == text and "{name" not in text


def test_siblings_in_the_dictionary_become_the_topics_of_a_field(tmp_path):
    children = "".join(f"~ 0000000{number} n 0000 " for number in (2, 3, 4))
    nouns = [f"00000001 11 n 01 weather 0 003 {children}| what the sky does"]
    nouns += [
        f"0000000{number} 11 n 01 {word} 0 000 | {word} of a kind" for number, word in enumerate(["fog", "hail"], 2)
    ]
    nouns += ["00000004 11 n 02 rain 0 rainfall 0 001 + 00000001 a 0101 | falling water"]
    index = [f"{word} n 1 0 1 0 0000000{number}" for word, number in dict(fog=2, hail=3, rain=4, rainfall=4).items()]
    files = {
        "data.noun": nouns,
        "index.noun": index,
        "data.verb": [],
        "data.adj": ["00000001 00 a 01 rainy 0 000 | wet"],
    }
    for name, lines in files.items():
        (tmp_path / name).write_text("\n".join(lines))
    (field,) = read_dictionary(tmp_path, lambda word: True)
    assert field.topics[2].words[:2] == [["rain", "rainfall", "falling water"], ["rainy"]]

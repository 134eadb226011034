"""Statistics, captions and users' functions as text."""

import json
import math
import re
import shutil
import sys
from collections.abc import Sequence
from decimal import Decimal

import matplotlib
import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import constants
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from tokenizers import Tokenizer, models, pre_tokenizers

from hf_instructts.models.classifier.implicit import captions as implicit_captions
from hf_instructts.models.classifier.implicit import functions as implicit_functions
from hf_instructts.models.classifier.implicit.features import (
    describe_series,
    feature_settings,
    load_function,
    register_feature,
)
from hf_instructts.models.classifier.implicit.plot import plot_series
from hf_instructts.models.classifier.implicit.statistics import NAMES, describe_statistics, entropies
from hf_instructts.models.classifier.implicit.statistics import period as find_period

STEPS = np.arange(300)
NOISE = np.random.default_rng(0).normal(size=(12, 300))


@pytest.fixture(autouse=True)
def fresh(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setattr(implicit_functions, "_REGISTERED", {})


def read(values):
    """The words of each statistic."""
    parts = re.split(f"({'|'.join(NAMES)})", describe_statistics(np.atleast_2d(values)))
    return {name: words.split() for name, words in zip(parts[1::2], parts[2::2], strict=True)}


def texts(feature, series, task="", contexts=None):
    described = describe_series([feature], series, task, contexts or [""] * len(series), "cpu")
    return [text[feature["name"]] for text in described]


def test_the_wording_of_version_1_stays():
    values = 1013.2 + 0.5 * np.sin(STEPS * np.pi / 12) + (STEPS**2 % 17) / 50 + STEPS / 900
    expected = "mean 1013.54 variance 0.15 skew -0.04 kurtosis -1.1 SampEn 1.1 ApEn 0.98 trend 0.88 period 23"
    assert texts(feature_settings("statistics"), [values[None]]) == [expected]


def test_statistics_agree_with_scipy():
    values = np.exp(NOISE[0] / 2) * 40 + STEPS / 5
    values[100:130] = np.nan
    known = np.isfinite(values)
    _, _, mean, variance, skew, kurtosis = stats.describe(values[known], ddof=0)
    rise = stats.linregress(STEPS[known], values[known]).slope * 299 / math.sqrt(variance)
    words = read(values)
    for name, value in {"mean": mean, "variance": variance, "skew": skew, "kurtosis": kurtosis, "trend": rise}.items():
        assert float(words[name][0]) == float(f"{value:.2g}"), name


@pytest.mark.parametrize("gaps", [[], [7, 30, 31]])
def test_entropies_follow_their_definitions(gaps):
    scores = np.sin(STEPS[:80] / 2) + NOISE[0, :80] / 8
    scores[gaps] = np.nan

    def patterns(size):
        every = [scores[start : start + size].tolist() for start in range(81 - size)]
        return [pattern for pattern in every if not math.isnan(sum(pattern))]

    def matches(group):
        return [sum(all(abs(x - y) <= 0.2 for x, y in zip(a, b, strict=True)) for b in group) for a in group]

    twos, threes = patterns(2), patterns(3)
    sample = math.log((sum(matches([p[:2] for p in threes])) - len(threes)) / (sum(matches(threes)) - len(threes)))
    short, long = (np.mean([math.log(count / len(group)) for count in matches(group)]) for group in (twos, threes))
    assert entropies(scores) == pytest.approx((sample, short - long))


def test_long_noise_has_the_sample_entropy_of_theory():
    sample, _ = entropies(np.random.default_rng(1).normal(size=100_000))
    assert sample == pytest.approx(-math.log(math.erf(0.1)), abs=0.15)


def test_the_period_is_the_shortest_and_noise_has_none():
    wave = np.sin(STEPS * np.pi / 10)
    assert read(wave + NOISE[0] / 10 + STEPS / 10)["period"] == ["20"]
    assert read(np.where(NOISE[1] > 0, wave, np.nan))["period"] == ["20"]
    assert read(1.0 * (STEPS % 7 == 0))["period"] == ["7"]
    assert read(np.arange(50_000.0) % 2)["period"] == ["2"]
    assert read(STEPS * 0.1)["period"] == ["none"]
    assert [find_period(row) for row in NOISE] == [None] * 12


@pytest.mark.filterwarnings("error")
@given(
    arrays(
        float, st.tuples(st.integers(1, 5), st.integers(1, 40)), elements=st.floats() | st.sampled_from([0, 1, np.nan])
    )
)
def test_statistics_are_finite_on_any_values(values):
    words = read(values)
    assert list(words) == list(NAMES)
    for name, column in words.items():
        assert 1 <= len(column) <= 3
        assert all(word == "none" or Decimal(word).is_finite() for word in column)
        assert name == "period" or not np.isfinite(values).any() or set(column) != {"none"}


def test_only_mean_and_variance_depend_on_the_units():
    plain, huge = read(NOISE[0]), read(NOISE[0] * 1e300)
    assert Decimal(huge["variance"][0]) == Decimal(plain["variance"][0]).scaleb(600)
    assert [huge[name] for name in NAMES[2:]] == [plain[name] for name in NAMES[2:]]


def test_few_channels_are_listed_and_many_are_summed_up():
    assert read([[5.0, 5], [np.nan, np.nan], [1, 1]])["mean"] == ["5", "none", "1"]
    assert read(np.array([[7.0], [100], [-2], [9], [8]]))["mean"] == ["-2", "8", "100"]
    assert len(describe_statistics(np.tile(NOISE[:, :30], (100, 1)))) < 200


def test_a_function_is_worded_and_cannot_alter_the_series():
    @register_feature(name="peak size")
    def peak(values):
        values *= 2
        return {"top": values.max(), "count": np.int64(123456), "each": values[:, 0], "odd": np.nan, "is": "a\nb"}

    values = np.array([[1 / 3, 0], [0, 0]])
    expected = "top 0.6667, count 123456, each 0.6667 0, odd unknown, is a b"
    assert texts(feature_settings("peak size"), [values, values]) == [expected] * 2


def test_a_checkpoint_names_a_function_and_never_imports_it(tmp_path, monkeypatch):
    file = tmp_path / "own_features.py"
    file.write_text("def top(values):\n    return values[2].max()\n")
    monkeypatch.syspath_prepend(tmp_path)
    stored = json.dumps(feature_settings(f"{file}:top"))
    assert "own_features" not in stored
    feature = json.loads(stored)
    implicit_functions._REGISTERED.clear()
    for name in ("top", "own_features:top", f"{file}:top"):
        with pytest.raises(ValueError, match="register_feature"):
            texts(feature | {"name": name}, [NOISE])
    assert "own_features" not in sys.modules
    assert load_function("own_features:top") == "top"
    del sys.modules["own_features"]
    assert texts(feature, [np.eye(3)]) == ["1"]
    register_feature(lambda values: values[2].min(), "top")
    with pytest.raises(ValueError, match="not the one that this model was trained with"):
        texts(feature, [NOISE])


def test_bad_features_are_refused(tmp_path):
    transformers.GPT2Config().save_pretrained(tmp_path)
    for spec, cause in {
        "stats": "Unknown feature",
        "absent.py:f": "no file",
        "absent_module:f": "Could not import",
        "math:pi": "no function",
        f"caption:{tmp_path}": "image-text-to-text",
    }.items():
        with pytest.raises(ValueError, match=cause):
            feature_settings(spec)
    for name in (None, "statistics"):
        with pytest.raises(ValueError, match="cannot be called"):
            register_feature(lambda values: 1, name)
    register_feature(lambda values: None, "nothing")
    statistics = feature_settings("statistics")
    for features, cause in [
        ([feature_settings("nothing")], "returned NoneType"),
        ([statistics] * 2, "Two features"),
        ([statistics | {"version": 99}], "later release"),
    ]:
        with pytest.raises(ValueError, match=cause):
            describe_series(features, [NOISE], "", [""])


def test_series_are_read_once_and_a_few_at_a_time():
    fetched = []

    class Lazy(Sequence):
        def __len__(self):
            return 43

        def __getitem__(self, row):
            fetched.append(row)
            return np.full((1, 2), float(row))

    register_feature(lambda values: [values[0, 0], len(fetched)], "progress")
    pairs = np.array([text.split() for text in texts(feature_settings("progress"), Lazy())], int)
    assert fetched == pairs[:, 0].tolist() == list(range(43))
    assert (pairs[:, 1] - pairs[:, 0]).max() <= 8


@pytest.mark.filterwarnings("error")
def test_a_plot_keeps_a_spike_and_ignores_the_users_style():
    def draw(values):
        return np.asarray(plot_series(values, r"Cost in $\nosuch{$ 心电", 128))

    flat = np.zeros((2, 20_000))
    flat[0, 0], flat[1] = 1, np.nan
    spiked = flat.copy()
    spiked[0, 12_345] = 1
    plain = draw(flat)
    assert plain.shape == (128, 128, 3)
    assert (draw(spiked) != plain).any()
    with matplotlib.rc_context({"figure.facecolor": "black", "text.usetex": True}):
        assert (draw(flat) == plain).all()
    assert (draw(np.array([[1.7e308, -1.7e308]])) != draw(np.full((1, 2), np.nan))).any()


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    """A tiny random vision-language model, in a folder."""
    words = ["<pad>", "<unk>", "<end>", "<image>", *(f"w{number}" for number in range(60))]
    backend = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="<pad>", eos_token="<end>")
    template = "{% for part in messages[0].content %}{{ part.text or '<image>' }} {% endfor %}<end>"
    images = transformers.Idefics3ImageProcessorPil(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
    processor = transformers.Idefics3Processor(images, tokenizer, image_seq_len=4, chat_template=template)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.Idefics3Config(
        vision_config=sizes | {"image_size": 32, "patch_size": 8},
        text_config=sizes | {"model_type": "llama", "vocab_size": len(tokenizer), "pad_token_id": 0},
        image_token_id=3,
        pad_token_id=0,
    )
    torch.manual_seed(0)
    model = transformers.Idefics3ForConditionalGeneration(config)
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    folder = tmp_path_factory.mktemp("viewer")
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def caption(folder):
    return json.loads(json.dumps(feature_settings(f"caption:{folder}"))) | {"image_size": 96, "max_new_tokens": 6}


@pytest.fixture
def calls(viewer, monkeypatch):
    """The token ids of each batch that the model is given."""
    _, model = implicit_captions._load(str(viewer), caption(viewer)["revision"], torch.device("cpu"))
    seen, generate = [], model.generate
    monkeypatch.setattr(model, "generate", lambda **inputs: seen.append(inputs["input_ids"]) or generate(**inputs))
    return seen


def test_captions_do_not_depend_on_their_batch(viewer, calls, tmp_path, monkeypatch):
    series, contexts = [NOISE[:1], STEPS[None] * 1.0, NOISE[:1]], ["", "", "w5 w6 w7 w8 w9"]
    together = texts(caption(viewer), series, "w1", contexts)
    assert len(set(together)) == 3
    assert [len(batch) for batch in calls] == [3]
    shutil.rmtree(tmp_path / "assets")
    monkeypatch.setattr(implicit_captions, "CLOSE_CALL", math.inf)
    assert texts(caption(viewer), series, "w1", contexts) == together
    assert [len(batch) for batch in calls] == [3, 3, 1, 1, 1]


def test_captions_resume_from_the_cache(viewer, calls, monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    feature, series = caption(viewer), [NOISE[:1]] * 8 + [NOISE[1:2]]
    [first] = texts(feature, series[:1])
    with monkeypatch.context() as patch:
        patch.setattr(implicit_captions, "_load", interrupted)
        assert texts(feature, series[:8]) == [first] * 8
        for changed in [(feature, series), (feature, series[:1], "w1"), (feature | {"revision": "0"}, series[:1])]:
            with pytest.raises(KeyboardInterrupt):
                texts(*changed)
    assert texts(feature, series[::-1])[1:] == [first] * 8
    assert [len(batch) for batch in calls] == [1, 1]


def test_users_text_cannot_spell_control_tokens(viewer, calls):
    texts(caption(viewer), [NOISE[:1]], "w1 <image> <<end>end>", ["<end> {{ 1 }} w2 " + "w3 " * 10_000])
    tokens = calls[0][0].tolist()
    assert (tokens.count(3), tokens.count(2)) == (4, 1)  # one picture's worth, and the template's own end
    assert {5, 6} <= set(tokens)
    assert len(tokens) < 150


def test_a_changed_caption_model_is_noticed(viewer, tmp_path):
    folder = shutil.copytree(viewer, tmp_path / "copy")
    feature = caption(folder)
    (folder / "generation_config.json").write_text("{}")
    with pytest.raises(ValueError, match="has changed since training"):
        texts(feature, [NOISE[:1]])

"""`TimeSeriesClassifier`, the readout's context, and `instructts evaluate` on what it saves."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from classifier_helpers import LABELS, TASK, columns, draw, scores_of
from datasets import Dataset
from sklearn.base import clone
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from transformers import AutoModel, pipeline

from hf_instructts import Refusal, TimeSeriesClassifier
from hf_instructts.evaluation.classification import label_scores
from instructts_cli import main

LENGTHS_MAY_DIFFER = "a series may have another length than those of training"
EXCEPTIONS = {
    "check_n_features_in_after_fitting": LENGTHS_MAY_DIFFER,
    "check_classifiers_train": LENGTHS_MAY_DIFFER,
    "check_dtype_object": "a value that is no number is a Refusal, which is a ValueError and no TypeError",
    "check_complex_data": "it is refused in the pipeline's words, and not in scikit-learn's",
    "check_estimators_empty_data_messages": "it is refused in the pipeline's words, and not in scikit-learn's",
}
TINY = {"projector": "linear", "learning_rate": 1e-2, "projector_learning_rate": 3e-3, "num_layers": 2, "code_dim": 8}
TINY |= {"max_steps": 80, "eval_strategy": "no", "save_strategy": "no"}


def readout(**parameters):
    return TimeSeriesClassifier(None, num_filters=8, **parameters)


def ward_rows(count, seed, ages=(20, 80)):
    """Rows whose label counts an age over 60, and a rise on one ward or a fall on the other."""
    random = np.random.default_rng(seed)
    rises, ward, age = random.random(count) < 0.5, random.choice(["A", "B"], count), random.integers(*ages, count)
    series = np.where(rises, 1, -1)[:, None] * np.linspace(-1, 1, 16) + random.normal(0, 0.2, (count, 16))
    return pd.DataFrame({"series": list(series), "ward": ward, "age": age}), (rises == (ward == "A")) + 1 * (age > 60)


@pytest.fixture(scope="module")
def fitted():
    return readout().fit(draw(30, 0), LABELS * 10)


@pytest.fixture(scope="module")
def wards():
    return readout(context_columns=["ward", "age"]).fit(*ward_rows(300, 0))


@parametrize_with_checks([readout(allow_unfamiliar=True)], expected_failed_checks=lambda _: EXCEPTIONS)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_by_default_and_without_context_no_language_model_is_loaded(monkeypatch, capsys):
    monkeypatch.setattr("hf_instructts.InstructTSClassifier.from_backbone", None)
    assert cross_val_score(TimeSeriesClassifier(), draw(24, 0), LABELS * 8, cv=2).min() == 1
    assert capsys.readouterr() == ("", "")


def test_pickled_saved_and_piped_models_agree(fitted, tmp_path):
    series, expected = draw(3, 1), fitted.predict_proba(draw(3, 1))
    assert fitted.predict(series).tolist() == LABELS and fitted.report_["accuracy"].item() == 1
    fitted.save_pretrained(tmp_path)
    for again in (pickle.loads(pickle.dumps(fitted)), TimeSeriesClassifier.from_pretrained(tmp_path)):
        np.testing.assert_array_equal(again.predict_proba(series), expected)
    classify = pipeline(TASK, model=str(tmp_path))
    np.testing.assert_allclose(pd.DataFrame(scores_of(classify(series)))[LABELS], expected)
    answer = classify(series[1], return_sentence=True, explain=True)
    assert answer["sentence"] == "It is walk upstairs." and answer["explanation"]["label"] == "walk upstairs"
    with pytest.raises(Refusal, match="already holds a model"):
        fitted.save_pretrained(tmp_path)
    with pytest.raises(Refusal, match="a readout alone"):
        AutoModel.from_pretrained(tmp_path).export(tmp_path / "stock")


def test_every_container_gives_the_same_answers(fitted):
    rows = np.array([values[:16] for values in draw(3, 1)])
    table = pd.DataFrame({"series": list(rows), "id": [7, 8, 9]})
    forms = (rows[:, None], rows.tolist(), pd.DataFrame(rows), table, table["series"], Dataset.from_pandas(table))
    for form in forms:
        np.testing.assert_array_equal(fitted.predict_proba(form), fitted.predict_proba(rows))


def test_numbers_and_categories_are_weighed_with_the_series_also_outside_their_range(wards):
    assert wards.score(*ward_rows(200, 1)) > 0.93
    assert min(wards.score(*ward_rows(50, 2, ages)) for ages in ((100, 10**6), (-9, 9))) > 0.93
    accuracy = wards.report_["accuracy"]
    assert accuracy["the whole model"] > 0.9 > accuracy.drop("the whole model").max()


def test_every_form_of_context_gives_the_same_answers(wards):
    table, _ = ward_rows(4, 1)
    expected, context = wards.predict_proba(table), table[["ward", "age"]]
    retyped = context.assign(ward=context["ward"].str.lower(), age=context["age"].astype(str))
    for form in (context, context.to_dict("list"), context.to_dict("records"), retyped):
        np.testing.assert_array_equal(wards.predict_proba(table["series"], form), expected)
    unknown = wards.predict_proba(table["series"], [None] * 4)
    with pytest.warns(UserWarning, match="'ward' counts as unknown"):
        np.testing.assert_array_equal(wards.predict_proba(table.assign(ward="Z", age=np.nan)), unknown)
    faults = {"is not given": None, r"\['age'\] is not given": table[["ward"]], "is 'old'": context.assign(age="old")}
    for message, given in faults.items():
        with pytest.raises(Refusal, match=message):
            wards.predict(table["series"], given)
    with pytest.raises(Refusal, match="not as free text"):
        pipeline(TASK, model=wards.model_)(table["series"][0], context="age: 63")


def test_the_readout_alone_weighs_the_words_of_a_note_and_does_without():
    def rows(count, seed):
        random = np.random.default_rng(seed)
        hurts, kinds = random.random(count) < 0.5, np.arange(count) % 3
        notes = [f"{'My chest HURTS' if hurt else 'I feel fine'} since day {random.integers(99)}" for hurt in hurts]
        return draw(count, seed), 1 * (kinds == 0) + hurts, notes

    model, (series, labels, notes) = readout().fit(*rows(90, 0)), rows(30, 1)
    assert model.score(series, labels, context=notes) == 1
    assert np.median(model.predict_proba(series, [None] * 30).max(1)) < 0.75


def test_series_that_are_mostly_missing_are_learned():
    random, labels = np.random.default_rng(0), np.arange(160) % 2
    series = random.normal(size=(160, 4, 24)) + 4 * labels[:, None, None] * np.eye(4)[:, 2, None]
    series[:, :, 1:][random.random((160, 4, 23)) < 0.9] = series[::3, 0] = np.nan
    assert readout().fit(series[:100], labels[:100]).score(series[100:], labels[100:]) > 0.93


def test_an_easy_task_with_many_rows_runs_no_filter(monkeypatch):
    model = readout().fit(draw(450, 0), LABELS * 150)
    monkeypatch.setattr(model.model_.quantizer().summary.features, "responses", None)
    assert model.score(draw(30, 1), LABELS * 10) == 1


def test_with_free_text_training_ends_when_validation_stops_improving(root, monkeypatch, capsys):
    monkeypatch.setattr("hf_instructts.training.classifier.default_steps", lambda data: 5)
    rows, frozen = columns(12, 0), {"learning_rate": 0, "projector_learning_rate": 0}
    model = TimeSeriesClassifier(root / "qwen3", num_filters=8, training_args=frozen)
    model.fit(rows["series"], rows["label"], context=rows["note"])
    printed, errors = capsys.readouterr()
    phases = (
        "Reading.*Fitting the readout.*Loading qwen3.*3 layers.*until the validation.*Keeping step 1,.*Calibrating"
    )
    assert re.search(phases, printed, re.S) and printed.count(": validation loss") == 4
    assert "{" not in printed and not errors


def test_the_language_model_reads_a_note_and_survives_pickling_and_saving(root, tmp_path):
    rows, new = pd.DataFrame(columns(90, 0)), pd.DataFrame(columns(30, 1))
    labels = [part["side"].where(part["label"] != LABELS[0], "walk") for part in (rows, new)]
    model = TimeSeriesClassifier(root / "qwen3", num_filters=8, training_args=TINY)
    model.fit(rows["series"], labels[0], context=rows["note"], groups=rows["person"])
    assert model.score(new["series"], labels[1], context=new["note"].tolist()) == 1
    accuracy = model.report_["accuracy"]
    assert accuracy["the language model alone"] == 1 > accuracy["without 'note'"]
    model.save_pretrained(tmp_path)
    for again in (pickle.loads(pickle.dumps(model)), TimeSeriesClassifier.from_pretrained(tmp_path)):
        np.testing.assert_allclose(again.predict_proba(new), model.predict_proba(new), atol=1e-6)


@pytest.mark.parametrize(
    "parameters, arguments, message",
    [
        ({}, {"y": [None, *LABELS, *LABELS[:2]]}, "Series 0: It has no label"),
        ({}, {"y": LABELS}, r"6 series, and y has the shape \(3,\)"),
        ({}, {"y": [["a"], ["a", "b"]] * 3}, "MultiLabelBinarizer"),
        ({}, {"X": [*draw(5, 0), np.ones((2, 9))]}, "Series 5: It has 2 channels"),
        ({}, {"X": pd.DataFrame({"a": range(6), "b": "text"})}, r"\['b'\] are not numeric"),
        ({}, {"context": {"age": 63}}, "a list of 6 values"),
        ({}, {"context": [63]}, "6 series and 1 contexts"),
        ({}, {"groups": [1]}, "6 series and 1 groups"),
        ({"context_columns": ["age"]}, {}, r"\['age'\] is not given"),
        ({"training_args": {"max_steps": 1}}, {}, "are for a language model"),
    ],
)
def test_what_cannot_be_fitted_says_why(parameters, arguments, message):
    with pytest.raises(Refusal, match=message):
        readout(**parameters).fit(**{"X": draw(6, 0), "y": LABELS * 2} | arguments)


def test_unfamiliar_series_get_the_labels_shares_and_a_warning():
    model = readout().fit(draw(60, 0), [row % 3 == 0 for row in range(60)])
    with pytest.warns(UserWarning, match="unlike all in training"):
        np.testing.assert_allclose(model.predict_proba([draw(1, 1)[0] + 5]), [[2 / 3, 1 / 3]], atol=0.02)


def test_named_steps_in_another_order_are_refused():
    wide = pd.DataFrame([values[:16] for values in draw(12, 0)]).add_prefix("t")
    model = readout().fit(wide, LABELS * 4)
    assert model.score(wide.to_numpy(), LABELS * 4) == 1
    with pytest.raises(Refusal, match="'t0' to 't15', in that order"):
        model.predict(wide[sorted(wide)])


def test_a_row_in_other_units_is_named(fitted):
    with pytest.raises(Refusal, match=r"Series 2: .* other units"):
        fitted.predict([*draw(2, 1), 1000 * draw(1, 1)[0]])


def test_evaluate_reports_each_label_the_confusions_and_each_context_column(wards, tmp_path, capsys):
    table, labels = ward_rows(40, 1)
    labels[:3] = [(labels[0] + 1) % 3, 7, 7]
    table.assign(label=labels, other="x").to_parquet(tmp_path / "test.parquet")
    wards.save_pretrained(tmp_path / "model")
    flags = f"evaluate --model {tmp_path}/model --dataset_name {tmp_path}/test.parquet".split()
    main([*flags, "--output", f"{tmp_path}/scores.json", "--plots", f"{tmp_path}/plots"])
    assert clone(TimeSeriesClassifier.from_pretrained(tmp_path / "model")).get_params() == wards.get_params()
    scores, predicted = json.loads((tmp_path / "scores.json").read_text()), wards.predict(table)
    assert scores["metrics"]["accuracy"] == np.mean(predicted == labels) < 0.95
    assert (
        pd.DataFrame(scores["confusion"]).T.to_numpy().tolist() == pd.crosstab(labels, predicted).to_numpy().tolist()
    )
    assert scores["context"]["without 'ward'"]["accuracy"] < 0.7 and "recall" in capsys.readouterr().out
    assert [path.stat().st_size > 10_000 for path in (tmp_path / "plots").iterdir()] == [True, True]
    with pytest.raises(SystemExit, match="none of the model's"):
        main([*flags, "--label_column", "other"])


def test_scores_of_each_label_are_scikit_learns():
    random = np.random.default_rng(0)
    probabilities, targets = random.random((50, 3)).round(1), random.random((50, 3)) < 0.4
    scores = label_scores(probabilities, targets, multi_label=True)
    np.testing.assert_allclose(
        scores.drop(columns="auc").T, precision_recall_fscore_support(targets, probabilities > 0.5)
    )
    np.testing.assert_allclose(scores["auc"], roc_auc_score(targets, probabilities, average=None))

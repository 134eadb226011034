"""What a checkpoint answers for fixed inputs. This file never imports hf_instructts, so either can supply the code."""

import numpy as np
from transformers import AutoModel, pipeline

TIME = np.linspace(-1, 1, 32)
SERIES = 100 + 10 * TIME + np.sin(40 * TIME)
INSTRUCTIONS = {"component_editor": "detrend", "flow_editor": "Sales fall.", "paper_editor": "Sales fall."}


def answers(kind, name, **options):
    """A flat list of numbers from the checkpoint `name`, a folder or a Hub id."""
    if kind == "quantizer":
        model = AutoModel.from_pretrained(name, **options)
        codes = model.encode(SERIES)
        return [*codes.tolist(), *model.decode(codes, len(SERIES)).ravel().tolist()]
    if kind in INSTRUCTIONS:
        edit = pipeline("time-series-editing", model=name, device="cpu", **options)
        return edit(SERIES, instruction=INSTRUCTIONS[kind])["series"].tolist()
    classify = pipeline("time-series-classification", model=name, device="cpu", **options)
    if kind == "domains_classifier":
        results = [classify(SERIES, domain=domain) for domain in ("plain", "tags")]
        return [entry["score"] for result in results for entry in sorted(result, key=lambda entry: entry["label"])]
    scores = {entry["label"]: entry["score"] for entry in classify(SERIES, context={"demand": "calm"})}
    return [scores["rise"], scores["fall"]]

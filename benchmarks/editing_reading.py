"""How a trained editor reads the held-out paraphrases of the synthetic set's statements, one sentence at a time.

python benchmarks/editing.py --only synthetic-flow && python benchmarks/editing_reading.py
"""

import sys

import pandas as pd

from hf_instructts import InstructTSEditor, Refusal
from hf_instructts.data.templates import load_paraphrases


def score(model: InstructTSEditor) -> pd.Series:
    """The shares of sentences read as their statement and no other, read otherwise, and refused."""
    heldout, outcomes = load_paraphrases("heldout"), []
    for index, statement in enumerate(model.config.statements):
        for text in heldout[statement]:
            try:
                outcomes.append("right" if set(model.read(text)) - {-1} == {index} else "otherwise")
            except Refusal:
                outcomes.append("refused")
    return pd.Series(outcomes).value_counts(normalize=True).reindex(["right", "otherwise", "refused"], fill_value=0)


if __name__ == "__main__":
    editor = InstructTSEditor.from_pretrained(sys.argv[1] if sys.argv[1:] else "out/editing/synthetic-flow")
    print(score(editor).to_string(float_format="{:.1%}".format))

"""How often the writer's likeliest script is the one given, on requests that are held out of training.

    python benchmarks/requests/scripts.py [--model FOLDER] [--rows N]

This is for comparing training runs. It is strict, since another script may do the same; `score.py` judges results.
"""

import argparse
from pathlib import Path

import numpy as np

from hf_instructts import READY_EDITOR, InstructTSComponentEditor
from hf_instructts.data.scripted import read_scripted
from hf_instructts.data.scripted.varying import Example
from hf_instructts.models.component_editor.scripts.symbols import to_script


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=READY_EDITOR)
    parser.add_argument("--rows", type=int, help="score only the first so many")
    args = parser.parse_args()
    model = InstructTSComponentEditor.from_pretrained(args.model)
    examples = [Example.of(line) for group in read_scripted(Path(__file__).parent) for line in group]
    outcomes = []
    for example in [example for example in examples if not example.at_fault][: args.rows]:
        draft = model.writer.write(model.speller(example.request, example.names), example.names, example.step)
        best = draft.candidates[0] if draft.candidates else None
        outcomes.append((best.script == to_script(example.symbols), best.probability) if best else (False, 0))
    is_same, probability = map(np.array, zip(*outcomes, strict=True))
    print(f"{len(is_same)} requests that can be done")
    for least in (0, 0.5, 0.8, 0.9, 0.95):
        is_sure = probability >= least
        print(f"From {least}: {(is_sure & is_same).mean():.1%} the same, {(is_sure & ~is_same).mean():.1%} another")


if __name__ == "__main__":
    main()

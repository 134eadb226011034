"""The experiments of classification.py, in tables."""

from dataclasses import dataclass, replace

SETS = ("har", "spoken_arabic_digits", "epilepsy", "fetal_heart_rate")
HAR, DIGITS, EPILEPSY, FETAL = SETS
SMOL = "--model_name_or_path HuggingFaceTB/SmolLM2-135M-Instruct"
READOUT, MINIROCKET, COMMONEST = "readout", "minirocket", "commonest"


@dataclass(frozen=True)
class Experiment:
    """One way to train, on some rows of some sets.

    Args:
        name: Its row's name.
        sets: The data sets, each a domain.
        rows: A share of the training rows, drawn for each seed with the labels' shares kept; or a number of them,
            the same for all seeds.
        flags: For the recipe.
        method: A recipe, the readout alone, or a baseline.
        base: The experiment whose checkpoint it goes on from.
        seeds: How many runs.
        test_rows: How many random test rows are scored; all by default.
    """

    name: str
    sets: tuple[str, ...]
    rows: float | int = 1.0
    flags: str = ""
    method: str = "classifier"
    base: "Experiment | None" = None
    seeds: int = 3
    test_rows: int | None = None

    def but(self, name: str, flags: str = "", **changes) -> "Experiment":
        return replace(self, name=name, flags=f"{self.flags} {flags}".strip(), **changes)


def with_minirocket(experiment: Experiment) -> list[Experiment]:
    return [experiment, replace(experiment, name="MiniRocket", method=MINIROCKET, flags="")]


def ablations(base: Experiment) -> list[Experiment]:
    changes = {
        "no instruction text": "--prompt_template {series}",
        "linear projector": "--projector linear",
        "codebook of 32": "--codebook_size 32",
        "16 patches": "--num_patches 16",
        "SmolLM2-135M": SMOL,
    }
    return [base, *(base.but(name, flags) for name, flags in changes.items())]


# The paper's design at a small size: its patch codes train for a quarter of the default steps.
SMALL = "--quantizer_steps 200 --learn_from_labels false"
tenth = {name: Experiment("readout", (name,), 0.1, method=READOUT) for name in SETS}
paper = Experiment("patch codes only", (HAR,), 0.1, f"{SMALL} --max_steps 150", test_rows=1000)
pretrained = Experiment("pre-training", (HAR, FETAL), 0.1, f"{SMALL} --max_steps 80", method="pretrain")
fetal = replace(paper, sets=(FETAL,), test_rows=None)
few = fetal.but("patch codes only", "--max_steps 60", rows=48, test_rows=64)
ecg = Experiment("readout", ("ecg_ptbxl",), method=READOUT)
AGE_SEX = "--context_columns age sex"
alarm = Experiment("without context", ("shapes",), flags="--label_column alarm", seeds=1)

TABLES: dict[str, list[Experiment]] = {
    "accuracy": [row for name in SETS for row in with_minirocket(Experiment("default", (name,), seeds=1))],
    "rows": [
        *(row for name in SETS for row in with_minirocket(tenth[name])),
        *(
            row
            for name in (HAR, FETAL)
            for share in (0.4, 0.7)
            for row in with_minirocket(replace(tenth[name], rows=share, seeds=1))
        ),
    ],
    "ecg": [
        ecg,
        ecg.but("readout with age and sex", AGE_SEX),
        ecg.but("with the language model", method="classifier", seeds=1),
        ecg.but("MiniRocket", method=MINIROCKET),
        ecg.but("MiniRocket with age and sex", AGE_SEX, method=MINIROCKET),
        ecg.but("commonest label set", method=COMMONEST, seeds=1),
    ],
    "alarm": [alarm.but("with context", "--context_columns machine"), replace(alarm, method=READOUT)],
    "domains": [Experiment("Universal", (HAR, FETAL), 0.1, seeds=1)],
    "features": [
        fetal,
        fetal.but("statistics", "--features statistics"),
        few,
        few.but("caption", "--features caption"),
    ],
    "patch codes only": [*ablations(paper), paper.but("after pre-training", base=pretrained)],
}

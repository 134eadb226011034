"""The experiments of classification.py, in tables."""

from dataclasses import dataclass, replace

SETS = ("har", "spoken_arabic_digits", "epilepsy", "fetal_heart_rate")
HAR, DIGITS, EPILEPSY, FETAL = SETS
SMOL = "--model_name_or_path HuggingFaceTB/SmolLM2-135M-Instruct"
MINIROCKET, COMMONEST = "minirocket", "commonest"


@dataclass(frozen=True)
class Experiment:
    """One way to train, on some rows of some sets.

    Args:
        name: Its row's name.
        sets: The data sets, each a domain.
        rows: A share of the training rows, drawn for each seed with the labels' shares kept; or a number of them,
            the same for all seeds.
        flags: For the recipe.
        method: A recipe, or a baseline.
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


def ablations(base: Experiment, seeds: int) -> list[Experiment]:
    changes = {
        "no instruction text": "--prompt_template {series}",
        "linear projector": "--projector linear",
        "codebook of 32": "--codebook_size 32",
        "16 patches": "--num_patches 16",
        "SmolLM2-135M": SMOL,
    }
    return [base, *(base.but(name, flags, seeds=seeds) for name, flags in changes.items())]


# The budget: where not all rows are used, patch codes train for a quarter of the default steps.
BRIEF = "--quantizer_steps 200"
PATCHES_ONLY = "--learn_from_labels false --max_steps 150"
tenth = {name: Experiment("single domain", (name,), 0.1, BRIEF) for name in SETS}
universal = Experiment("Universal", (HAR, FETAL), 0.1, BRIEF)
pretrained = universal.but("pre-training", "--max_steps 80", method="pretrain")
paper = tenth[HAR].but("patch codes only", PATCHES_ONLY, test_rows=1000)
paper_pretrained = replace(pretrained, flags=f"{BRIEF} --learn_from_labels false --max_steps 80")
fetal = tenth[FETAL].but("summary codes", "--num_layers 2 --max_steps 120", seeds=1)
fetal_paper = tenth[FETAL].but("patch codes only", PATCHES_ONLY)
few = fetal_paper.but("patch codes only", "--max_steps 60", rows=48, test_rows=64)
ecg = Experiment("series only", ("ecg_ptbxl",), flags=BRIEF)
AGE_SEX = "--context_columns age sex"
alarm = Experiment("with context", ("shapes",), flags="--label_column alarm", seeds=1)
machine = alarm.but("with context", "--context_columns machine")

TABLES: dict[str, list[Experiment]] = {
    "context": [
        machine,
        alarm.but("without"),
        machine.but("with context, one layer", "--num_layers 1"),
        machine.but("with context, frozen language model", "--tuning projector"),
        machine.but("with context, SmolLM2-135M", SMOL),
    ],
    "accuracy": [
        row for name in (*SETS, "ArrowHead") for row in with_minirocket(Experiment("default", (name,), seeds=1))
    ],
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
        ecg.but("with age and sex", f"{AGE_SEX} --max_steps 150"),
        ecg.but("MiniRocket", method=MINIROCKET),
        ecg.but("MiniRocket with age and sex", AGE_SEX, method=MINIROCKET),
        ecg.but("commonest label set", method=COMMONEST, seeds=1),
    ],
    "domains": [
        *tenth.values(),
        universal,
        universal.but("Universal after pre-training", base=pretrained, seeds=1),
        tenth[HAR].but("Adapt from Universal", base=universal, seeds=1),
        *(tenth[name].but("Transfer from Universal", base=universal, seeds=1) for name in (DIGITS, EPILEPSY)),
    ],
    "features": [
        *(
            row
            for base in (fetal, fetal_paper)
            for row in (base, base.but(f"{base.name}, statistics", "--features statistics"))
        ),
        few,
        few.but("patch codes only, caption", "--features caption"),
    ],
    "patch codes only": [*ablations(paper, 3), paper.but("after pre-training", base=paper_pretrained)],
    "summary codes": ablations(tenth[HAR], 1),
}

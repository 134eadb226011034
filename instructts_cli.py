"""The `instructts` command. It lies outside the package so that `--help` answers without importing torch."""

import argparse
import gc
import io
import os
import sys
from importlib import import_module
from types import ModuleType

_RECIPES = ("editor", "quantizer", "pretrain", "classifier", "ready_editor")
# The extra that installs each optional module.
_EXTRAS = {
    "dtaidistance": "dtw",
    "edfio": "edf",
    "gradio": "app",
    "lxml": "excel",
    "openpyxl": "excel",
    "plotly": "app",
    "sktime": "ucr",
    "wfdb": "wfdb",
    "xlsxwriter": "excel",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="instructts", description="Edit and classify time series in plain language.")
    commands = parser.add_subparsers(dest="command", required=True)

    edit = commands.add_parser(
        "edit",
        help="edit columns of a table by an instruction",
        description="Edit columns of a table. Every other cell and the order of the rows stay as they are.",
        epilog='example: instructts edit sales.csv "remove the seasonality" --column units --output edited.csv',
    )
    edit.add_argument("input", help="a CSV, TSV, Parquet or .xlsx file; it is never overwritten")
    edit.add_argument("instruction", nargs="?", help="what to do, in plain language")
    edit.add_argument("--plan", metavar="FILE.json", help="carry out a saved plan, in place of an instruction")
    edit.add_argument("--save-plan", metavar="FILE.json", help="write what was understood, to review or replay")
    edit.add_argument("--dry-run", action="store_true", help="show the plan and what it would do, and write no table")
    edit.add_argument(
        "--column", nargs="+", action="extend", dest="columns", metavar="NAME",
        help="columns to edit (default: the only numeric one, or those that the instruction or plan names)",
    )  # fmt: skip
    edit.add_argument("--output", help="the edited table (default: NAME_edited beside the input)")
    edit.add_argument("--plot", help="the before/after picture (default: the output's name with .png)")
    edit.add_argument("--no-plot", action="store_true", help="write no picture")
    edit.add_argument("--strength", type=float, help="0 changes nothing and 1 is the whole edit")
    edit.add_argument(
        "--span", nargs=2, metavar=("START", "STOP"),
        help="change only positions START to STOP-1, or two timestamps and all between them",
    )  # fmt: skip
    edit.add_argument("--seed", type=int, default=0, help="picks the variant of whatever is random")
    edit.add_argument("--model", help="a trained editor's folder or Hub id (default: the ready editor)")
    planner = edit.add_argument_group(
        "a planner",
        "A chat model writes the plan. It gets the instruction, column names and time range, never values.",
    )
    planner.add_argument(
        "--planner", metavar="ADDRESS_OR_MODEL",
        help="an OpenAI-compatible address, whose key is read from INSTRUCTTS_PLANNER_KEY; or a chat model's folder "
        "or Hub id, which is run here",
    )  # fmt: skip
    planner.add_argument("--planner-model", metavar="NAME", help="which model to ask for at that address")
    planner.add_argument("--planner-timeout", type=float, metavar="SECONDS", help="how long to wait for it (120)")

    describe = commands.add_parser(
        "describe",
        help="say what the columns of a table are made of",
        description="Say which trend, cycles and events each column has, and draw its parts. No model is loaded.",
    )
    describe.add_argument("input", help="a CSV, TSV, Parquet or .xlsx file")
    describe.add_argument(
        "--column", nargs="+", action="extend", dest="columns", metavar="NAME",
        help="columns to describe (default: all numeric ones)",
    )  # fmt: skip
    describe.add_argument("--events", metavar="FILE", help="write a table of all events of all series")
    describe.add_argument("--plot", help="the picture of the parts (default: NAME_parts.png beside the input)")
    describe.add_argument("--no-plot", action="store_true", help="write no picture")

    classify = commands.add_parser("classify", help="label each series of a table or a data set")
    classify.add_argument(
        "input", help="a file, folder, Hub id or built-in data set with a `series` column; or a table of channels"
    )
    classify.add_argument("--model", required=True, help="a trained classifier's folder or Hub id")
    classify.add_argument("--output", help="the labels and probabilities (default: NAME_labels.csv)")
    classify.add_argument("--domain", metavar="NAME", help="which of a model's several domains to answer for")
    classify.add_argument("--window", type=int, metavar="STEPS", help="label each stretch of this many steps")
    classify.add_argument(
        "--stride", type=int, metavar="STEPS", help="from one window to the next (default: --window)"
    )
    classify.add_argument(
        "--allow-unfamiliar", action="store_true", help="take a length or values far from those of training"
    )
    classify.add_argument("--split", help="the data set's split (default: the only one, or test)")
    classify.add_argument(
        "--context-columns", "--context_columns", nargs="*", metavar="NAME",
        help="context for the prompt (default: all that the model was trained with)",
    )  # fmt: skip

    app = commands.add_parser("app", help="edit or classify in the browser")
    app.add_argument("--model", help="an editor's or a classifier's folder or Hub id (default: the ready editor)")
    app.add_argument("--port", type=int, help="the port on localhost (default: the first free one from 7860)")
    for command in (classify, app):
        command.add_argument(
            "--features", nargs="+", action="extend", metavar="FILE.py:FUNCTION",
            help="your own feature functions that the classifier was trained with; the file is run",
        )  # fmt: skip
    for command in (edit, describe, classify):
        _add_reading_flags(command)
    for command in (edit, classify, app):
        command.add_argument("--device", help="such as cpu or cuda (default: a GPU if there is one)")

    train = commands.add_parser("train", help="train a model; `instructts train RECIPE --help` lists its flags")
    train.add_argument("recipe", choices=_RECIPES)
    train.add_argument("flags", nargs=argparse.REMAINDER, help="the recipe's flags")
    commands.add_parser("evaluate", help="score a classifier or a trained editor", add_help=False)
    return parser


def _add_reading_flags(command: argparse.ArgumentParser) -> None:
    flags = command.add_argument_group("reading a table", "Each is found from the file, or a message asks for it.")
    flags.add_argument("--time-column", metavar="NAME", help="the column that orders the rows")
    ids = flags.add_mutually_exclusive_group()
    ids.add_argument(
        "--id-column", action="append", dest="id_columns", metavar="NAME",
        help="a column that tells several series apart; repeat the flag for more",
    )  # fmt: skip
    ids.add_argument(
        "--one-series", action="store_const", const=[], dest="id_columns", help="all rows are of one series"
    )
    flags.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    flags.add_argument("--day-first", action=argparse.BooleanOptionalAction, help="how to read 01/02/2024")
    flags.add_argument("--encoding", help="such as cp1250 or gbk, for text that is not UTF-8, UTF-16 or Windows-1252")
    flags.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook with several tables")


def _load(name: str) -> ModuleType:
    """Import a module of the package.

    The libraries make a million objects that stay. Searching those for garbage, as they come and again at exit,
    would take longer than an edit does.
    """
    if "hf_instructts" in sys.modules:  # the caller's own objects must stay collectable
        return import_module(f"hf_instructts.{name}")
    gc.disable()
    try:
        return import_module(f"hf_instructts.{name}")
    finally:
        gc.freeze()
        gc.enable()


def main(argv: list[str] | None = None) -> None:
    """Run a subcommand. Bad input ends with its message and exit status 1."""
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors in ("strict", "surrogateescape"):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console such as cp1252 lacks "Δ", and users' names
    try:
        if argv[:1] == ["evaluate"]:
            _load("commands.evaluate").main(argv[1:])
            return
        arguments = vars(_parser().parse_args(argv))
        if (command := arguments.pop("command")) == "train":
            _load(f"training.{arguments['recipe']}").main(arguments["flags"])
        else:
            os.environ.setdefault("HF_HUB_VERBOSITY", "error")
            _load(f"commands.{command}").run(**arguments)
    except ImportError as error:
        missing = (getattr(error.__cause__, "name", None) or error.name or "").partition(".")[0]
        if missing not in _EXTRAS:
            raise
        sys.exit(f'instructts: this needs {missing}. In the checkout, run: pip install ".[{_EXTRAS[missing]}]"')
    except (OSError, ValueError) as error:
        from hf_instructts import Refusal  # only now, to keep `--help` quick

        if not isinstance(error, OSError | Refusal):  # a fault of the code keeps its traceback
            raise
        sys.exit(f"instructts: {error}")


if __name__ == "__main__":
    main()

"""The copy of the code that a checkpoint carries, for `trust_remote_code=True` without the package.

`transformers` follows only imports of the form `from .sibling import name`. So the modules that a model needs are
copied into one folder, `models/editor/flow.py` as `models_editor_flow.py`, with their imports rewritten to match.
"""

import os
import re
import shutil
from pathlib import Path
from typing import Any

from transformers.dynamic_module_utils import get_relative_import_files

IS_INSTALLED = __name__.startswith("hf_instructts.")  # and not a checkpoint's copy
_ENTRY = "instructts"  # the module that `config.json` names; it imports all the rest
_PIPELINES = {
    "time-series-editing": "pipelines.editing.TimeSeriesEditingPipeline",
    "time-series-classification": "pipelines.classification.TimeSeriesClassificationPipeline",
}
# Each model's class and task. They are named by string, so that a checkpoint carries no other model's code.
_MODELS = {
    "instructts_component_editor": (
        "models.component_editor.modeling_component_editor.InstructTSComponentEditor",
        "time-series-editing",
    ),
    "instructts_editor": ("models.editor.modeling_editor.InstructTSEditor", "time-series-editing"),
    "instructts_quantizer": ("models.quantizer.modeling_quantizer.InstructTSQuantizer", None),
    "instructts_classifier": (
        "models.classifier.modeling_classifier.InstructTSClassifier",
        "time-series-classification",
    ),
}
_RELATIVE_IMPORT = re.compile(r"^( *from )(\.+)([\w.]*)(?= import )", re.MULTILINE)


def task_of(model_type: str) -> str | None:
    """The task of a model's pipeline, if it has one."""
    return _MODELS[model_type][1]


def code_fields(model_type: str) -> dict[str, Any]:
    """The fields of `config.json` that point to the exported code."""
    model, task = _MODELS[model_type]
    fields: dict[str, Any] = {"auto_map": {"AutoConfig": f"{_in_entry(model)}Config", "AutoModel": _in_entry(model)}}
    if task:
        fields["custom_pipelines"] = {task: {"impl": _in_entry(_PIPELINES[task]), "pt": ["AutoModel"]}}
    return fields


def export_code(model_type: str, directory: str | os.PathLike) -> None:
    """Write the modules that a model and its pipeline need into `directory`."""
    target, here = Path(directory), Path(__file__).parent
    target.mkdir(parents=True, exist_ok=True)
    if not IS_INSTALLED:  # this copy is flat already
        for path in map(Path, [here / f"{_ENTRY}.py", *get_relative_import_files(here / f"{_ENTRY}.py")]):
            shutil.copyfile(path, target / path.name)
        return
    model, task = _MODELS[model_type]
    imports = [model.rsplit(".", 1), f"{model}Config".rsplit(".", 1)]
    imports += [_PIPELINES[task].rsplit(".", 1)] if task else []
    entry = "".join(f"from .{module} import {name}\n" for module, name in imports)
    _write_flat(_ENTRY, entry, (), target, set())


def _in_entry(path: str) -> str:
    return f"{_ENTRY}.{path.rpartition('.')[2]}"


def _write_flat(name: str, source: str, package: tuple[str, ...], target: Path, written: set[str]) -> None:
    """Write a module of `package` as `name`, and likewise each module that it imports."""
    written.add(name)
    root = Path(__file__).parents[1]

    def flatten(match: re.Match) -> str:
        start, dots, rest = match.groups()
        module = (*package[: len(package) + 1 - len(dots)], *filter(None, rest.split(".")))
        if (flat := "_".join(module)) not in written:
            path = root.joinpath(*module)
            path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
            _write_flat(flat, path.read_text(encoding="utf-8"), path.parent.relative_to(root).parts, target, written)
        return f"{start}.{flat}"

    (target / f"{name}.py").write_text(_RELATIVE_IMPORT.sub(flatten, source), encoding="utf-8")

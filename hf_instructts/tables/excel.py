"""An `.xlsx` workbook: one sheet is read, and a copy differs only in the edited cells. It needs the `excel` extra."""

import io
import posixpath
import re
import warnings
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import openpyxl
import pandas as pd
from lxml import etree
from openpyxl.formula.translate import Translator
from openpyxl.utils.cell import coordinate_to_tuple, get_column_letter, range_boundaries

from ..core.errors import Refusal, option
from .changes import Changes
from .looks import usual_gap
from .rows import HEAD_ROWS, VALUE, distinct_names, find_header, find_name, plain_name, without_footer

_BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")  # the format's order
# "Strict Open XML" differs in its namespaces, of which openpyxl knows only the usual ones.
_STRICT = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")
_USUAL = rb"http://schemas.openxmlformats.org/\1/2006/"

Cell = float | str  # a new number, or the text of a gap


class ExcelFile:
    """A sheet of a workbook, whose rows are numbered as Excel shows them. Formulas are read as their last results.

    Args:
        path: The workbook.
        sheet: The sheet's name. By default, it is the one with a table of values that has `columns`.
        columns: Names of columns that will be asked for.
    """

    def __init__(self, path: Path, sheet: str | None = None, columns: Sequence[str] = ()) -> None:
        self.path = path
        with self._open() as book:
            heads = {each.title: _head(each) for each in book.worksheets}
        self.sheet = find_name(heads, sheet, "sheet") if sheet else _choose_sheet(heads, columns, path)
        self._header, self._start = find_header(heads[self.sheet])
        self._head = heads[self.sheet]
        self._cells: pd.DataFrame | None = None

    def chunks(self) -> Iterator[pd.DataFrame]:
        """The typed cells, by row number. A sheet has at most a million rows, and is one chunk."""
        if self._cells is None:
            with self._open() as book:
                numbered = islice(enumerate(_rows(book[self.sheet]), 1), self._start, None)
                rows = dict(numbered)
            header = [] if self._header is None else self._head[self._header]
            filled = {number: cells for number, cells in rows.items() if "".join(map(str, cells)).strip()}
            width = max(map(len, [header, *filled.values()]))
            names = range(width) if self._header is None else [*header, *[""] * width][:width]
            # Under a lone header, an empty cell between two values is a missing one.
            kept = range(min(filled), max(filled) + 1) if filled and sum(map(bool, header)) == 1 == width else filled
            data = dict(without_footer((number, [*rows[number], *[""] * width][:width]) for number in kept))
            cells = pd.DataFrame(list(data.values()), list(data), range(width), dtype=object)
            self._cells = cells.mask(cells == "").infer_objects().set_axis(distinct_names(names), axis=1)
        if len(self._cells):
            yield self._cells

    def copy(self, target: Path, changes: Changes) -> None:
        """Copy the workbook with some cells changed.

        Saving through openpyxl would drop the formulas' results, and drawings that it does not know.
        """
        cells, new = next(self.chunks()), dict[tuple[int, int], Cell]()
        for column, values in changes.items():
            gap, place = usual_gap(cells[column]), cells.columns.get_loc(column) + 1
            new |= {(row, place): value if value == value else gap for row, value in values.items()}
        with ZipFile(self.path) as source, ZipFile(target, "w") as copy:
            parts: dict[str, Any] = {}

            def part(name: str) -> Any:
                if name not in parts:
                    parts[name] = etree.fromstring(source.read(name), etree.XMLParser(resolve_entities=False))
                return parts[name]

            book = next(link for link in part("_rels/.rels") if link.get("Type").endswith("/officeDocument"))
            folder, name = posixpath.split(book.get("Target").lstrip("/"))
            workbook, links = part(posixpath.join(folder, name)), part(posixpath.join(folder, "_rels", f"{name}.rels"))
            paths = {link.get("Id"): posixpath.join(folder, link.get("Target")).lstrip("/") for link in links}
            entry = next(entry for entry in workbook.iterfind("{*}sheets/*") if entry.get("name") == self.sheet)
            _set_cells(part(paths[entry.xpath("string(@*[local-name()='id'])")]), new)
            _recalculate_on_opening(workbook)
            # The calculation chain is a cache that may list a formula that is gone. Excel builds it again.
            dropped = None
            for link in [link for link in links if link.get("Type").endswith("/calcChain")]:
                dropped, types = paths[link.get("Id")], part("[Content_Types].xml")
                links.remove(link)
                types[:] = [kind for kind in types if kind.get("PartName") != f"/{dropped}"]
            for member in source.infolist():
                if member.filename in parts:
                    copy.writestr(member, etree.tostring(parts[member.filename], encoding="UTF-8", standalone=True))
                elif member.filename != dropped:
                    copy.writestr(member, source.read(member))

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            with warnings.catch_warnings(), self.path.open("rb") as file:
                warnings.simplefilter("ignore")  # openpyxl warns of all that it would lose on saving
                with closing(openpyxl.load_workbook(_as_usual(file), read_only=True, data_only=True)) as book:
                    yield book
        except (BadZipFile, zlib.error, KeyError, SyntaxError, ValueError):
            raise Refusal(f"{self.path} is not an .xlsx file, or is damaged.") from None


def _as_usual(file: IO[bytes]) -> IO[bytes]:
    """The workbook itself or, if it is in the strict format, a copy with the usual namespaces."""
    with ZipFile(file) as source:
        if not _STRICT.search(source.read("_rels/.rels")):
            return file
        with ZipFile(usual := io.BytesIO(), "w") as copy:
            for name in source.namelist():
                copy.writestr(name, _STRICT.sub(_USUAL, source.read(name)))
    return usual


def _rows(sheet: Any) -> Iterator[list[Any]]:
    """Every row from the first, with "" for an empty cell and none at its end."""
    sheet.reset_dimensions()  # some programs state a wrong size
    for row in sheet.iter_rows(values_only=True):
        cells = ["" if cell is None else cell for cell in row]
        while cells and cells[-1] == "":
            cells.pop()
        yield cells


def _head(sheet: Any) -> list[list[str]]:
    rows = [list(map(str, row)) for row in islice(_rows(sheet), HEAD_ROWS)]
    width = max(map(len, rows), default=0)
    return [[*row, *[""] * width][:width] for row in rows]


def _choose_sheet(heads: dict[str, list[list[str]]], columns: Sequence[str], path: Path) -> str:
    def fitness(rows: list[list[str]]) -> tuple[bool, bool, bool]:
        header, start = find_header(rows)
        names = set() if header is None else set(map(plain_name, rows[header]))
        values = sum(any(map(VALUE.match, row)) for row in rows[start:])
        return names >= set(map(plain_name, columns)), values >= 3, any(map(any, rows))

    if not heads:
        raise Refusal(f"{path} has no worksheet.")
    scores = {name: fitness(rows) for name, rows in heads.items()}
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1 and scores[best[0]][-1]:
        raise Refusal(f"{path} has several tables. Name one with {option('--sheet')}: {', '.join(map(repr, best))}.")
    return best[0]


def _set_cells(sheet: Any, new: dict[tuple[int, int], Cell]) -> None:
    """Put values in the cells at `(row, column)`, which keep their style and lose their formula."""
    lost: dict[str, Translator] = {}  # a formula that was filled down is stored in its first cell only
    styles: dict[int, str] = {}  # the last one seen in each column
    wanted = defaultdict(list)
    for row, column in new:
        wanted[row].append(column)
    for row, cells in _numbered(sheet.find("{*}sheetData"), "row", list(wanted), int, str):
        for column, cell in _numbered(
            cells, "c", wanted[row], lambda place: coordinate_to_tuple(place)[1], partial(_place, row)
        ):
            if cell.get("s"):
                styles[column] = cell.get("s")
            formula = cell.find("{*}f")
            if formula is not None:
                place = _place(row, column)
                if formula.get("t") != "shared":
                    _refuse_arrays(formula.get("ref"), new)
                elif formula.text and (row, column) in new:
                    lost[formula.get("si")] = Translator(f"={formula.text}", place)
                elif formula.get("si") in lost:
                    formula.text = lost[formula.get("si")].translate_formula(place)[1:]
                    formula.attrib.clear()
            if (row, column) in new:
                if not len(cell) and column in styles:  # a filled gap looks like the cell above it
                    cell.set("s", styles[column])
                _set_value(cell, new[row, column])
            elif len(cell) and not cell.get("s"):
                styles.pop(column, None)


def _place(row: int, column: int) -> str:
    return f"{get_column_letter(column)}{row}"


def _numbered(
    parent: Any, tag: str, wanted: list[int], read: Callable[[str], int], name: Callable[[int], str]
) -> list[tuple[int, Any]]:
    """A sheet's rows or a row's cells with their numbers. Empty ones are not stored, so those `wanted` are added.

    `read` and `name` convert between a number and the attribute `r`, which may be left out for the next number.
    """
    children, number = {}, 0
    for child in parent.iterfind(f"{{*}}{tag}"):
        number = read(child.get("r")) if child.get("r") else number + 1
        children[number] = child
    if absent := sorted(set(wanted) - set(children)):
        others = [child for child in parent if etree.QName(child).localname != tag]
        children |= {number: etree.Element(_beside(parent, tag)) for number in absent}
        for number, child in children.items():
            child.set("r", name(number))
        parent.attrib.pop("spans", None)
        parent[:] = [*(children[number] for number in sorted(children)), *others]
    return sorted(children.items())


def _set_value(cell: Any, value: Cell) -> None:
    etree.strip_attributes(cell, "t", "cm", "vm")
    cell[:] = []
    if isinstance(value, float):
        etree.SubElement(cell, _beside(cell, "v")).text = repr(value)
    elif value == "#N/A":
        cell.set("t", "e")
        etree.SubElement(cell, _beside(cell, "v")).text = value
    elif value:
        cell.set("t", "inlineStr")
        etree.SubElement(etree.SubElement(cell, _beside(cell, "is")), _beside(cell, "t")).text = value


def _beside(element: Any, tag: str) -> etree.QName:
    """A tag in the element's own namespace."""
    return etree.QName(etree.QName(element).namespace, tag)


def _refuse_arrays(area: str | None, new: dict[tuple[int, int], Cell]) -> None:
    if area and ":" in area:
        left, top, right, bottom = range_boundaries(area)
        if any((row, column) in new for row in range(top, bottom + 1) for column in range(left, right + 1)):
            raise Refusal(f"The cells {area} are one array formula. Paste them as values, or write a .csv file.")


def _recalculate_on_opening(workbook: Any) -> None:
    if (settings := workbook.find("{*}calcPr")) is None:
        settings = etree.Element(_beside(workbook, "calcPr"))
        [child for child in workbook.iterfind("*") if etree.QName(child).localname in _BEFORE_CALCULATION][-1].addnext(
            settings
        )
    settings.set("fullCalcOnLoad", "1")

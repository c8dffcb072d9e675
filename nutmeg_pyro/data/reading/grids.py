"""Delimited text and workbooks: rows of cells, with a header somewhere near the top."""

import csv
import io
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd
import webencodings

from nutmeg_pyro.data import limits
from nutmeg_pyro.data.reading.audit import Audit
from nutmeg_pyro.data.reading.columns import Request
from nutmeg_pyro.data.reading.values import as_text
from nutmeg_pyro.errors import DataError, examples

DELIMITERS = ",\t;|"
HEADER_ROWS = 50  # how far down a header may be
CHUNK_CELLS = 500_000

Row = list[str]


@dataclass(frozen=True)
class Dialect:
    """How a source is written. `prefix` is that of its options' names, for messages."""

    format: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    quotes: bool = True
    header: bool = True
    sheet: str | None = None
    prefix: str = ""


def decode(path: Path, dialect: Dialect) -> str:
    option = f"{dialect.prefix}encoding"
    try:
        return str(webencodings.decode(path.read_bytes(), dialect.encoding, errors="strict")[0])
    except LookupError:
        raise DataError(f"{option} is {dialect.encoding!r}; try utf-8 or cp1252.") from None
    except UnicodeError:
        raise DataError(
            f"{path} is not {dialect.encoding} text. Set {option}= to the one it was saved in "
            f"(data.{option}=cp1252 on the command line, for Excel on Western Windows)."
        ) from None


def read_delimited(path: Path, request: Request, dialect: Dialect, audit: Audit) -> pd.DataFrame:
    text = decode(path, dialect)
    if "\0" in text:
        raise DataError(
            f"{path} holds zero bytes, so it is not plain {dialect.encoding} text. "
            f"Set {dialect.prefix}encoding= (utf-16le, say) or format=."
        )
    data = text.encode()  # a quarter of the memory that a StringIO takes
    del text
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CELL_CHARACTERS))

    def rows(delimiter: str, strict: bool) -> Iterator[Row]:
        lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
        reader = csv.reader(
            lines,
            delimiter=delimiter,
            quoting=csv.QUOTE_MINIMAL if dialect.quotes else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,  # or a stray quote would swallow the rows after it
        )
        line = 0
        try:
            for row in reader:
                yield row
                line = reader.line_num
        except csv.Error as error:
            raise DataError(
                f"{path} has broken quoting from line {line + 1} ({error}). Repair the line, or "
                "set quotes=false if quotation marks are ordinary text in this file."
            ) from None

    def promise(delimiter: str) -> tuple[int, int]:
        top: list[Row] = []
        with suppress(DataError):
            top.extend(islice(rows(delimiter, strict=False), HEADER_ROWS))
        widths = sorted(map(len, filter(None, top))) or [0]
        matches = max(map(request.matches, top), default=0) if dialect.header else 0
        return matches, widths[len(widths) // 2]

    delimiter = dialect.delimiter or max(DELIMITERS, key=promise)
    return _table(rows(delimiter, strict=True), request, dialect.header, str(path), audit)


def read_workbook(path: Path, request: Request, dialect: Dialect, audit: Audit) -> pd.DataFrame:
    import openpyxl  # slow to import

    def rows(sheet: Any) -> Iterator[Row]:
        sheet.reset_dimensions()  # some writers record the wrong extent
        return (list(map(as_text, row)) for row in sheet.iter_rows(values_only=True))

    with zipfile.ZipFile(path) as archive:
        limits.check_bytes(path, sum(entry.file_size for entry in archive.infolist()))
    option = f"{dialect.prefix}sheet"
    with (
        path.open("rb") as file,
        closing(openpyxl.load_workbook(file, True, data_only=True)) as book,
    ):
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        if dialect.sheet is not None and dialect.sheet not in sheets:
            raise DataError(
                f"{option} is {dialect.sheet!r}, but {path} has {examples(sheets, 20)}."
            )
        names = list(sheets) if dialect.sheet is None else [dialect.sheet]
        tops = {n: [row for row in islice(rows(sheets[n]), HEADER_ROWS) if any(row)] for n in names}
        fitting = [n for n in names if any(not dialect.header or request.fits(r) for r in tops[n])]
        if len(fitting) > 1:
            raise DataError(
                f"{path} has several sheets that could be meant ({examples(fitting)}). Choose one "
                f"with {option}= (data.{option} on the command line)."
            )
        names = fitting or names
        name = max(names, key=lambda n: max(map(request.matches, tops[n]), default=-1))
        return _table(rows(sheets[name]), request, dialect.header, f"{path} ({name})", audit)


def _table(
    rows: Iterator[Row], request: Request, has_header: bool, source: str, audit: Audit
) -> pd.DataFrame:
    """The requested columns as text, indexed by row number."""
    top = list(islice(rows, HEADER_ROWS))
    if not any(map(_filled, top)):
        raise DataError(f"{source} is empty; give a table with a row per annotation.")
    if has_header:
        at = max(range(len(top)), key=lambda n: _header_rank(top[n], request))
        header, start = top[at], at + 1
    else:
        header = [str(n + 1) for n in range(max(map(len, top)))]
        top[:] = [row for row in top if row]  # so that blank lines cannot renumber the rows
        at = start = next(n for n, row in enumerate(top) if len(row) >= min(2, len(header)))
        rows = filter(None, rows)
    located = request.locate(header, source)
    audit.left_out["above the table"] += sum(map(_filled, top[:at]))
    # In a wide table every cell counts, so none may lie under a blank heading.
    nameless = [n for n, cell in enumerate(header) if request.rest and n and not cell.strip()]

    def body(rows: Iterable[Row], first: int) -> Iterator[list[Any]]:
        width, positions = len(header), list(located.values())
        for number, row in enumerate(rows, first):
            if not _filled(row):
                audit.left_out["empty row"] += 1
            elif has_header and row == header:
                audit.left_out["repeated header"] += 1
            else:
                row += [""] * (width - len(row))
                if _filled(row[width:]) or (nameless and _filled([row[n] for n in nameless])):
                    raise DataError(
                        f"{source} has a cell with no heading in row {number}. Name its column, "
                        "or put quotes around text that holds the delimiter."
                    )
                yield [number, *[row[n] for n in positions]]

    records, parts = body(chain(top[start:], rows), start + 1 if has_header else 1), []
    while chunk := list(islice(records, CHUNK_CELLS // (len(located) + 1) + 1)):
        numbers = [record.pop(0) for record in chunk]
        parts.append(pd.DataFrame(chunk, index=numbers, columns=list(located), dtype=str))
        limits.check_entries(source, len(parts) * CHUNK_CELLS, "Split it, or save it as long.")
    return pd.concat(parts) if parts else pd.DataFrame(columns=list(located), dtype=str)


def _filled(row: Row) -> bool:
    return bool("".join(row).strip())


def _header_rank(row: Row, request: Request) -> tuple[bool, int, int]:
    """The first row that has what was asked for; failing that, the likeliest one to quote."""
    filled = sum(bool(cell.strip()) for cell in row)
    if request.fits(row) and filled > 1:
        return True, request.matches(row), 0
    return False, request.matches(row), filled

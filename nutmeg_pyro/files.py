"""Writing outputs: whole or not at all, never over an input, and with text kept as text."""

import json
import math
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nutmeg_pyro.errors import DataError

INCOMING = ".incoming"
FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


@contextmanager
def staged(folder: Path, inputs: Iterable[str | Path] = ()) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` together, once all are written.

    One rename commits them. If the process dies after it, `settle` completes the move.
    """
    folder = folder.expanduser().resolve()
    if folder.exists() and not folder.is_dir():
        raise DataError(f"{folder} is a file; give a folder for the output.")
    stage = (folder if folder.exists() else folder.parent) / f".partial-{uuid.uuid4().hex}"
    stage.mkdir(parents=True)
    try:
        yield stage
        written = _files(stage)
        protect([folder / name for name in written], inputs)
        for name in written:
            with (stage / name).open("rb+") as file:
                os.fsync(file.fileno())
        if folder.exists():
            settle(folder)
            stage.rename(folder / INCOMING)
            settle(folder)
        else:
            stage.rename(folder)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def settle(folder: Path) -> None:
    """Move committed files into place. Old ones go first, so that no two runs are ever mixed."""
    names = _files(folder / INCOMING)
    for name in names:
        (folder / name).unlink(missing_ok=True)
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / INCOMING / name).rename(folder / name)
    shutil.rmtree(folder / INCOMING, ignore_errors=True)


def protect(outputs: Iterable[Path], inputs: Iterable[str | Path]) -> None:
    present = [path for path in inputs if os.path.isfile(path)]
    for output in outputs:
        if output.is_dir():
            raise DataError(
                f"{output} is a folder, where a file must go; choose another output_dir."
            )
        if output.exists() and any(output.samefile(path) for path in present):
            raise DataError(
                f"Writing {output} would overwrite the input; choose another output_dir."
            )


def _files(folder: Path) -> list[Path]:
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def write_csv(table: pd.DataFrame, path: Path) -> int:
    """Write `table`, and return how many cells were escaped because they look like formulas."""
    table, escaped = table.copy(deep=False), 0
    for name in table.select_dtypes(exclude=["number", "bool"]):
        column = table[name]
        risky = {value: "'" + value for value in column.unique() if _is_formula(value)}
        if risky:
            rows = column.isin(list(risky))
            table[name] = column.astype(object).mask(rows, column.astype(object).map(risky))
            escaped += int(rows.sum())
    header = ["'" + name if _is_formula(name) else name for name in table.columns]
    # With this line ending, either character of it inside a cell gets quoted.
    table.to_csv(path, index=False, header=header, lineterminator="\r\n")
    return escaped


def _is_formula(value: object) -> bool:
    return isinstance(value, str) and bool(FORMULA.match(value)) and not NUMBER.fullmatch(value)


def write_json(value: Any, path: Path) -> None:
    path.write_text(json.dumps(_plain(value), indent=2, ensure_ascii=False) + "\n", "utf-8")


def _plain(value: Any) -> Any:
    """`value` in strict JSON's types, with null for NaN."""
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, dict):
        return {str(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value

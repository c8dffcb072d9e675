"""From a path, a name or an object to a table of the requested columns."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from nutmeg_pyro.data import limits
from nutmeg_pyro.data.reading.audit import Audit
from nutmeg_pyro.data.reading.columns import Request
from nutmeg_pyro.data.reading.grids import Dialect, read_delimited, read_workbook
from nutmeg_pyro.data.reading.records import read_json
from nutmeg_pyro.errors import DataError

SUFFIXES = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], "csv"),
    **dict.fromkeys([".xlsx", ".xlsm"], "xlsx"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
}
UNREADABLE = (".xls", ".ods", ".numbers", ".gz", ".zip")
FORMATS = ("csv", "xlsx", "json", "parquet", "huggingface")


def expand(sources: Any) -> Iterator[Any]:
    """Each source of a list, with patterns such as `batch_*.csv` expanded."""
    for source in sources if isinstance(sources, list | tuple) else [sources]:
        if isinstance(source, str | os.PathLike | int):
            name = os.path.expanduser(str(source))
            yield from [name] if os.path.exists(name) else sorted(glob.glob(name)) or [name]
        else:
            yield source


def describe(source: Any) -> str:
    return source if isinstance(source, str) else f"The {type(source).__name__}"


def load(source: Any, request: Request, dialect: Dialect, audit: Audit) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        located = request.locate(list(map(str, source.columns)), describe(source))
        return source.iloc[:, list(located.values())].set_axis(list(located), axis=1)
    if not isinstance(source, str):
        if not type(source).__module__.startswith("datasets."):
            raise DataError(f"path is {source!r}; give a file, a list of files or a data set.")
        return _from_dataset(source, request, describe(source))

    path = Path(source)
    kind = dialect.format or SUFFIXES.get(path.suffix.lower())
    if path.is_dir() or kind == "huggingface" or (kind is None and _is_hub_name(source)):
        audit.files.append(source)
        return _from_dataset(_open_dataset(source, dialect.sheet), request, source)
    if not path.exists():
        raise DataError(f"There is no file {source!r}; check the path from {Path.cwd()}.")
    if kind is None and path.suffix.lower() in UNREADABLE:
        raise DataError(f"{path.suffix} files cannot be read; save {source} as CSV or xlsx.")
    audit.files.append(source)
    limits.check_bytes(path, path.stat().st_size)
    readers = {"csv": read_delimited, "xlsx": read_workbook, "json": read_json}
    try:
        if kind == "parquet":
            return _read_parquet(path, request)
        return readers[kind or "csv"](path, request, dialect, audit)
    except (DataError, MemoryError):
        raise
    except Exception as error:  # each parser has its own ways of saying that a file is damaged
        raise DataError(
            f"{source} cannot be read as {kind or 'csv'} ({type(error).__name__}: {error}). "
            "Export it again, or set format=."
        ) from error


def _read_parquet(path: Path, request: Request) -> pd.DataFrame:
    with pq.ParquetFile(path) as file:
        header = file.schema_arrow.names
        located = request.locate(header, str(path))
        limits.check_entries(str(path), file.metadata.num_rows * len(located), "Split the file.")
        return _from_arrow(file.read([header[n] for n in located.values()]), header, located)


def _from_arrow(table: pa.Table, header: list[str], located: dict[str, int]) -> pd.DataFrame:
    # Integers beside nulls would otherwise become floats, and long IDs would merge.
    columns = {k: table[header[n]].to_pandas(integer_object_nulls=True) for k, n in located.items()}
    return pd.DataFrame(columns).set_axis(range(1, len(table) + 1))


def _is_hub_name(source: str) -> bool:
    """Whether it reads `owner/name` and is no mistyped local path."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source)) and not Path(source).parent.exists()


def _open_dataset(source: str, subset: str | None) -> Any:
    import datasets  # slow to import

    saved = any((Path(source) / name).exists() for name in ("state.json", "dataset_dict.json"))
    try:
        return datasets.load_from_disk(source) if saved else datasets.load_dataset(source, subset)
    except Exception as error:  # the hub, the network and each file format raise their own
        raise DataError(
            f"{source!r} is no file, and could not be loaded as a Hugging Face data set ({error}). "
            "Check the path or name."
        ) from error


def _from_dataset(dataset: Any, request: Request, source: str) -> pd.DataFrame:
    """All splits as one table, with a `split` column to be asked for."""
    parts = []
    for split, part in dataset.items() if isinstance(dataset, dict) else [(None, dataset)]:
        if not hasattr(part, "__len__"):
            raise DataError(f"{source} is streamed; load it without streaming=True.")
        table = part.with_format("arrow")[:]
        if split is not None and "split" not in table.column_names:
            table = table.append_column("split", pa.repeat(str(split), len(table)))
        located = request.locate(table.column_names, source)
        frame = _from_arrow(table, table.column_names, located)
        for key, n in located.items():
            if names := getattr(part.features.get(table.column_names[n]), "names", None):
                frame[key] = frame[key].map(dict(enumerate(names)))
        parts.append(frame)
    return pd.concat(parts)

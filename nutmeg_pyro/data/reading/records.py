"""JSON: lines of records, an array of records, or Label Studio's export."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from nutmeg_pyro.data.reading.audit import Audit
from nutmeg_pyro.data.reading.columns import Request
from nutmeg_pyro.data.reading.grids import Dialect, decode
from nutmeg_pyro.data.reading.values import JOINER
from nutmeg_pyro.errors import DataError, examples

Record = dict[str, Any]


def read_json(path: Path, request: Request, dialect: Dialect, audit: Audit) -> pd.DataFrame:
    records = list(_records(decode(path, dialect), path))
    if not records:
        raise DataError(f"{path} is empty; give a record per annotation.")
    if all(isinstance(r.get("annotations"), list) and "data" in r for r in records):
        records = _label_studio(records, path, request, audit)
    records = [dict(_flattened(record)) for record in records]
    header = list({key: None for record in records for key in record})
    columns = {
        name: [record.get(header[n]) for record in records]
        for name, n in request.locate(header, str(path)).items()
    }
    return pd.DataFrame(columns, index=range(1, len(records) + 1), dtype=object)


def _records(text: str, path: Path) -> Iterator[Record]:
    # Numbers stay as written, so that a 19-digit ID keeps every digit.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
    position = 0
    while (position := json.decoder.WHITESPACE.match(text, position).end()) < len(text):  # type: ignore[attr-defined]
        try:
            value, position = decoder.raw_decode(text, position)
        except (json.JSONDecodeError, RecursionError) as error:
            raise DataError(f"{path} is not valid JSON ({error}); export it again.") from None
        for record in value if isinstance(value, list) else [value]:
            if not isinstance(record, dict):
                raise DataError(f"{path} holds {examples([record])}; give one object per row.")
            yield record


def _flattened(record: Record, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _label_studio(tasks: list[Record], path: Path, request: Request, audit: Audit) -> list[Record]:
    """A record per submitted annotation, with a field per question and per field of the task."""
    records, questions = [], dict[str, None]()
    for task in tasks:
        audit.left_out["prediction"] += len(task.get("predictions") or [])
        audit.left_out["draft"] += len(task.get("drafts") or [])
        audit.left_out["task without annotations"] += not task["annotations"]
        for annotation in task["annotations"]:
            if annotation.get("was_cancelled"):
                audit.left_out["cancelled"] += 1
                continue
            who = annotation.get("completed_by")
            answers = _answers(annotation.get("result") or [], audit)
            questions |= dict.fromkeys(answers)
            ids = {
                "item": task.get("id"),
                "annotator": who.get("id") if isinstance(who, dict) else who,
            }
            records.append((task["data"] | ids, answers))
    if not questions:
        raise DataError(f"{path} has no submitted choices or ratings; export a labelled project.")
    asked = next((column for column in request.columns if column.option == "label"), None)
    if len(questions) > 1 and asked and not asked.positions(list(questions)):
        raise DataError(
            f"{path} has several questions ({examples(questions)}). Choose one with label= "
            "(data.label on the command line)."
        )
    # The answer replaces any field of the task that has the same name.
    names = {name: name for name in questions}
    if len(questions) == 1:
        names["label"] = next(iter(questions))
    return [task | {k: answers.get(name) for k, name in names.items()} for task, answers in records]


def _answers(results: list[Record], audit: Audit) -> Record:
    picked: dict[str, list[str]] = {}
    for result in results:
        kind = result.get("type")
        if kind in ("choices", "rating", "number"):
            value = result["value"].get(kind)
            values = value if isinstance(value, list) else [value]
            picked.setdefault(result["from_name"], []).extend(v for v in values if v is not None)
    for name, values in picked.items():
        if len(values) > 1:
            audit.note(f"Several choices in one answer to {name!r} count as one combined label.")
    return {name: JOINER.join(sorted(values)) for name, values in picked.items()}

"""`nm.read`."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from nutmeg_pyro.data.annotations import MISSING, encode
from nutmeg_pyro.data.reading import sources, values
from nutmeg_pyro.data.reading import subpopulations as groups
from nutmeg_pyro.data.reading.audit import Audit
from nutmeg_pyro.data.reading.columns import Column, Request
from nutmeg_pyro.data.reading.grids import Dialect
from nutmeg_pyro.data.reading.labels import clean_labels
from nutmeg_pyro.data.reading.layouts import Shape
from nutmeg_pyro.errors import DataError, examples, require_choice, require_share

log = logging.getLogger("nutmeg_pyro")

USUAL_NAMES = {
    "item": ("item", "task", "HITId"),
    "annotator": ("annotator", "worker", "WorkerId"),
    "label": ("label",),
}
RESERVED = ("item", "annotator", "label", "text", "split")
Names = str | Sequence[str] | None


def read(
    path: Any,
    *,
    item: Names = None,
    annotator: str | None = None,
    label: str | None = None,
    subpopulation: Names = None,
    text: str | None = None,
    split: str | None = None,
    attributes: Names = None,
    layout: str = "long",
    annotator_columns: Names = None,
    header: bool = True,
    format: str | None = None,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    quotes: bool = True,
    sheet: str | None = None,
    keep: Mapping[str, Any] | None = None,
    drop: Mapping[str, Any] | None = None,
    labels: Sequence[Any] | None = None,
    non_answers: Sequence[Any] | None = None,
    label_map: Mapping[Any, Any] | None = None,
    binarize_at: float | None = None,
    annotator_file: Any = None,
    annotator_id: str | None = None,
    annotator_sheet: str | None = None,
    annotator_encoding: str | None = None,
    subpopulation_map: Mapping[Any, Any] | None = None,
    subpopulation_bins: Sequence[float] | Mapping[str, Sequence[float]] | None = None,
    missing: Sequence[Any] = groups.MISSING_VALUES,
    drop_missing: bool = False,
    min_subpopulation_share: float = 0.0,
    small_subpopulations: str = "drop",
    duplicates: str = "error",
    subpopulation_conflicts: str = "error",
) -> pd.DataFrame:
    """Read annotations into the long table that `nm.fit` takes. docs/data.md has every option.

    `path` is a file, a pattern, a list of them, or a Hugging Face data set (object, folder or
    name). Only the columns asked for are returned. `frame.attrs["read"]` counts what was read and
    what was left out, by reason.

    >>> frame = nm.read("ratings.csv", item="post", annotator="user", label="rating",
    ...                 subpopulation="gender", binarize_at=3)
    """
    require_choice("layout", layout, ["long", "wide"])
    require_choice("format", format, [None, *sources.FORMATS])
    require_choice("small_subpopulations", small_subpopulations, ["drop", "merge"])
    require_share("min_subpopulation_share", min_subpopulation_share)
    for name, flag in {"header": header, "quotes": quotes, "drop_missing": drop_missing}.items():
        require_choice(name, flag, [True, False])
    delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
    if delimiter is not None and len(str(delimiter)) != 1:
        raise DataError(f"delimiter is {delimiter!r}; set it to one character, or to tab.")

    wide, joins = layout == "wide", annotator_file is not None
    crossed, extra = _names(subpopulation), _names(attributes)
    if clash := set(extra) & {*RESERVED, "subpopulation"}:
        raise DataError(f"attributes cannot include {examples(clash)}; rename that column.")
    if wide and (crossed or extra) and not joins:
        raise DataError("A wide table cannot hold subpopulations; give them in annotator_file=.")
    traits = [Column("subpopulation", (name,)) for name in crossed]
    if subpopulation is None and (joins or not wide):
        traits = [Column("subpopulation", ("subpopulation",), required=joins and not extra)]
    traits += [Column("attributes", (name,)) for name in extra]
    # Traits travel under private names, so that no column of the user's can collide with ours.
    private = {f"trait {column.key}": column for column in traits}
    carried = {k: Column(k, (str(v),)) for k, v in {"text": text, "split": split}.items() if v}
    numbered = wide and item is None and (not header or annotator_columns is not None)
    shape = Shape(
        [Column("item", (name,)) for name in _names(item)]
        or [Column("item", USUAL_NAMES["item"], required=not numbered)],
        None if wide else _column("annotator", annotator),
        None if wide else _column("label", label),
        _names(annotator_columns),
        carried if joins else carried | private,
        {str(name): v for name, v in values.as_mapping("keep", keep).items()},
        {str(name): v for name, v in values.as_mapping("drop", drop).items()},
    )

    audit = Audit()
    dialect = Dialect(format, str(encoding), delimiter, quotes, header, _text(sheet))
    frame = _answers(path, shape, dialect, audit)
    declared = values.listed(labels)
    frame = clean_labels(frame, declared, values.listed(non_answers), label_map, binarize_at, audit)
    frame = _some(frame, audit).reset_index(drop=True)

    people = frame
    if joins:
        own = Dialect(
            encoding=str(annotator_encoding or encoding),
            sheet=_text(annotator_sheet),
            prefix="annotator_",
        )
        who = _column("annotator", annotator if annotator_id is None else annotator_id)
        people = _people(annotator_file, who._replace(option="annotator_id"), private, own, audit)
        people = groups.matched(people, frame["annotator"], "the annotator file", audit)
    present = {name: column.key for name, column in private.items() if name in people}
    if subpopulation is None and "subpopulation" in present.values():
        crossed = ["subpopulation"]
    if clash := set(crossed) & {"annotator"}:
        raise DataError("subpopulation cannot be the column 'annotator'; choose a group's column.")
    renaming = values.Renaming("subpopulation_map", subpopulation_map)
    grouper = groups.Grouper(
        people[["annotator", *present]].rename(columns=present),
        values.listed(missing),
        renaming,
        groups.bin_edges(subpopulation_bins, list(present.values())),
        subpopulation_conflicts,
        audit,
    )
    frame = frame[[name for name in RESERVED if name in frame]].copy()
    for name in carried:
        frame[name] = values.texts(frame[name])
    for name in extra:
        frame[name] = grouper([name], frame["annotator"])
    if crossed:
        frame.insert(3, "subpopulation", grouper(crossed, frame["annotator"]))
    renaming.note_unused(audit)

    data = encode(frame, duplicates, subpopulation_conflicts)
    audit.left_out.update(data.left_out)
    frame = frame if data.kept is None else frame.iloc[data.kept]
    if crossed:
        unknown = (frame["subpopulation"] == MISSING) & drop_missing
        frame = audit.drop(frame, unknown, "missing subpopulation")
        merge = small_subpopulations == "merge"
        frame = groups.without_small(frame, min_subpopulation_share, merge, audit)
    elif drop_missing or min_subpopulation_share:
        raise DataError("drop_missing and min_subpopulation_share need subpopulation= to be set.")
    frame = _some(frame, audit).reset_index(drop=True)
    frame.attrs = {"read": audit.summary(frame)}
    if audit.reasons():
        log.warning("Left out: %s.", audit.reasons())
    for notice in audit.notices:
        log.warning(notice)
    return frame


def _names(option: Any) -> list[str]:
    return list(map(str, values.listed(option)))


def _text(option: Any) -> str | None:
    return None if option is None else str(option)


def _column(option: str, name: Any) -> Column:
    return Column(option, USUAL_NAMES[option] if name is None else (str(name),))


def _answers(path: Any, shape: Shape, dialect: Dialect, audit: Audit) -> pd.DataFrame:
    parts: list[pd.DataFrame] = []
    for source in sources.expand(path):
        table = sources.load(source, shape.request, dialect, audit)
        if parts and not any(column.key in table for column in shape.item):
            raise DataError("Row numbers cannot name the items of several files; set item=.")
        parts.append(shape.answers(table, sources.describe(source), audit))
    if not parts:
        raise DataError("path is an empty list; give at least one file.")
    for name in ("item", "annotator"):
        if len({part[name].dtype for part in parts}) > 1:
            parts = [part.assign(**{name: values.texts(part[name])}) for part in parts]
    return pd.concat(parts)


def _people(
    path: Any, who: Column, traits: Mapping[str, Column], dialect: Dialect, audit: Audit
) -> pd.DataFrame:
    own = Audit(files=audit.files)  # its rows are not annotations, so they are not counted
    request = Request([who, *traits.values()])
    table = pd.concat(
        sources.load(source, request, dialect, own) for source in sources.expand(path)
    )
    columns = {name: table[column.key] for name, column in traits.items() if column.key in table}
    return pd.DataFrame({"annotator": table[who.key], **columns})


def _some(frame: pd.DataFrame, audit: Audit) -> pd.DataFrame:
    if frame.empty:
        why = f"every row was left out ({audit.reasons()})" if audit.reasons() else "it is empty"
        advice = " ".join(audit.notices) or "Check the file and the options."
        raise DataError(f"The table has no annotations: {why}. {advice}")
    return frame

"""`nm.read`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from nutmeg_pyro.data import limits
from nutmeg_pyro.data.annotations import MISSING, encode
from nutmeg_pyro.data.reading import gold_file, options, sources, values
from nutmeg_pyro.data.reading.audit import Audit
from nutmeg_pyro.data.reading.coding import covariates, joins
from nutmeg_pyro.data.reading.coding import subpopulations as groups
from nutmeg_pyro.data.reading.coding.labels import Coding, check_all, clean_labels
from nutmeg_pyro.data.reading.columns import Column
from nutmeg_pyro.data.reading.layouts import gathering
from nutmeg_pyro.data.reading.sources.grids import Dialect
from nutmeg_pyro.errors import DataError, examples, require_choice, require_share

log = logging.getLogger("nutmeg_pyro")

RESERVED = ("item", "annotator", "label", "text", "split")
TRAIT = "trait "  # traits travel under this prefix, so that no user's column collides with ours
WHOLE = "whole item"  # as it was before label_separator made an item of each option
Names = str | Sequence[str] | None


def read(
    path: Any,
    *,
    item: Names = None,
    annotator: str | None = None,
    label: Names = None,
    subpopulation: Names = None,
    text: str | None = None,
    split: str | None = None,
    attributes: Names = None,
    item_features: Names = None,
    annotator_features: Names = None,
    layout: str = "long",
    annotator_columns: Names = None,
    item_columns: Names = None,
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
    label_separator: str | None = None,
    binarize_at: float | None = None,
    annotator_file: Any = None,
    annotator_id: str | None = None,
    annotator_sheet: str | None = None,
    annotator_encoding: str | None = None,
    item_file: Any = None,
    item_id: str | None = None,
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

    `path` is a file, a folder, a pattern, a list of them, or a Hugging Face data set (object,
    folder or name). Only the columns asked for are returned. `frame.attrs["read"]` counts what was
    read and what was left out, by reason.

    >>> frame = nm.read("ratings.csv", item="post", annotator="user", label="rating",
    ...                 subpopulation="gender", binarize_at=3)
    """
    require_choice("format", format, [None, *sources.FORMATS])
    require_choice("small_subpopulations", small_subpopulations, ["drop", "merge"])
    require_share("min_subpopulation_share", min_subpopulation_share)
    for name, flag in {"header": header, "quotes": quotes, "drop_missing": drop_missing}.items():
        require_choice(name, flag, [True, False])
    delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
    if delimiter is not None and len(str(delimiter)) != 1:
        raise DataError(f"delimiter is {delimiter!r}; set it to one character, or to tab.")

    if label_separator is not None:
        if not isinstance(label_separator, str) or not label_separator:
            raise DataError(f"label_separator is {label_separator!r}; give text, such as ';'.")
        options.refuse_unused({"binarize_at": binarize_at}, "with label_separator; set only one.")

    wide, joining = layout == "wide", annotator_file is not None
    if not joining:
        unused = {"id": annotator_id, "sheet": annotator_sheet, "encoding": annotator_encoding}
        options.refuse_unused(
            {f"annotator_{name}": value for name, value in unused.items()},
            "without annotator_file; set that too, or leave it out.",
        )
    elif annotator_id is None:
        annotator_id, annotator = annotator, None if wide else annotator
    if item_file is None:
        options.refuse_unused({"item_id": item_id}, "without item_file; set that too.")
    elif not options.names(item_features):
        raise DataError("item_file does not apply without item_features; name its columns there.")
    crossed, extra = options.names(subpopulation), options.names(attributes)
    if clash := set(extra) & {*RESERVED, "subpopulation"}:
        raise DataError(f"attributes cannot include {examples(clash)}; rename that column.")
    if "annotator" in crossed:
        raise DataError("subpopulation cannot be the column 'annotator'; choose a group's column.")
    only_groups = joining and not (extra or annotator_features)  # the annotator file's one use
    grouping = [Column("subpopulation", (name,)) for name in crossed]
    if subpopulation is None and (joining or not wide):
        grouping = [Column("subpopulation", ("subpopulation",), required=only_groups)]
    traits = [Column("attributes", (name,), required=not joining) for name in extra]
    named = {"item": item, "annotator": annotator, "label": label, "text": text, "split": split}
    named |= {"annotator_columns": annotator_columns, "item_columns": item_columns}
    beside = [column._replace(required=column.required and not joining) for column in grouping]
    carried = {TRAIT + c.key: c for c in traits + ([] if only_groups or wide else beside)}
    features = {
        "item": covariates.columns("item", item_features, item_file is None),
        "annotator": covariates.columns("annotator", annotator_features, not joining),
    }
    copied = carried | features["item"] | features["annotator"]
    shape = options.shape(layout, named, copied, header, keep, drop)
    if wide and crossed and not joining:
        raise DataError(
            "A wide table cannot hold subpopulations; give them in annotator_file=. If each row "
            "is a person, set layout=per_annotator."
        )

    audit = Audit()
    dialect = Dialect(format, str(encoding), delimiter, quotes, header, _text(sheet))
    found = gathering.find(path, [annotator_file, item_file], dialect, audit)
    answers = gathering.answers(found, shape, dialect, audit)
    coding = Coding(
        values.listed(labels), values.listed(non_answers), label_map, binarize_at, label_separator
    )
    frame, coding = _labelled(answers.assign(**{WHOLE: answers["item"]}), coding, audit)
    frame = _some(frame, audit).reset_index(drop=True)

    own = {name: column.key for name, column in carried.items() if name in frame}
    tables = [frame[["item", "annotator"]].assign(**{v: frame[k] for k, v in own.items()})]
    joined: dict[str, pd.DataFrame] = {}
    if joining:
        theirs = Dialect(
            encoding=str(annotator_encoding or encoding),
            sheet=_text(annotator_sheet),
            prefix="annotator_",
        )
        lacking = not set(crossed) <= set(own.values()) or only_groups
        wanted = [c._replace(required=c.required and lacking) for c in grouping]
        wanted += [c._replace(required=c.key not in own.values()) for c in traits]
        wanted += covariates.elsewhere(features["annotator"], answers)
        ids = frame["annotator"]
        tables.append(joins.joined(annotator_file, annotator_id, wanted, ids, theirs, audit))
        joined["annotator"] = tables[-1]
    if item_file is not None:
        wanted, ids = covariates.elsewhere(features["item"], answers), frame[WHOLE].rename("item")
        key = item_id or (item if isinstance(item, str) else None)
        theirs = Dialect(encoding=str(encoding))
        joined["item"] = joins.joined(item_file, key, wanted, ids, theirs, audit)
    if subpopulation is None and any("subpopulation" in table for table in tables):
        crossed = ["subpopulation"]
    renaming = values.Renaming("subpopulation_map", subpopulation_map)
    bins = groups.bin_edges(subpopulation_bins, list(dict.fromkeys(crossed + extra)))
    groupers = [
        groups.Grouper(t, values.listed(missing), renaming, bins, subpopulation_conflicts, audit)
        for t in tables
    ]
    frame = frame[[name for name in (*RESERVED, WHOLE) if name in frame]].copy()
    for name in frame.columns[3:-1]:
        frame[name] = values.texts(frame[name])
    for name in extra:
        frame[name] = groupers[-1 if name in tables[-1] else 0].attribute(name, frame)
    if crossed:
        grouper = groupers[-1 if set(crossed) <= set(tables[-1]) else 0]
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
    owners = {"item": frame.pop(WHOLE).rename("item"), "annotator": frame["annotator"]}
    absent = values.absence(values.listed(missing))
    for role, ids in owners.items():
        for name, column in features[role].items():
            cells = covariates.cells(name, column, role, answers, joined.get(role))
            frame[name] = covariates.spread(cells, ids, absent, audit)
    recipe = gold_file.recipe(options.names(item), options.names(label), coding, renaming)
    frame.attrs = {"read": audit.summary(frame), gold_file.RECIPE: recipe}
    if audit.reasons():
        log.warning("Left out: %s.", audit.reasons())
    for notice in audit.notices:
        log.warning(notice)
    return frame


def _text(option: Any) -> str | None:
    return None if option is None else str(option)


def _labelled(frame: pd.DataFrame, coding: Coding, audit: Audit) -> tuple[pd.DataFrame, Coding]:
    try:
        if coding.separator is not None:
            frame, choices = check_all(frame, coding, audit)
            return frame, replace(coding, labels=choices)
        frame = clean_labels(frame, coding, audit)
        limits.check_distinct("label", pd.Index(frame["label"].unique()), limits.MAX_LABELS)
        return frame, coding
    except DataError as error:  # a notice often holds the cause, such as a column of comments
        raise DataError(" ".join([str(error), *audit.notices])) from None


def _some(frame: pd.DataFrame, audit: Audit) -> pd.DataFrame:
    if frame.empty:
        why = f"every row was left out ({audit.reasons()})" if audit.reasons() else "it is empty"
        advice = " ".join(audit.notices) or "Check the file and the options."
        raise DataError(f"The table has no annotations: {why}. {advice}")
    return frame

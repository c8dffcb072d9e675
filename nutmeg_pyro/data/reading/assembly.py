"""The steps of one read, in order."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nutmeg_pyro.data.annotations import INFERRED, MISSING, encode
from nutmeg_pyro.data.judges import JUDGE, is_judge
from nutmeg_pyro.data.reading import gold_file, options, sources, values
from nutmeg_pyro.data.reading.audit import Audit
from nutmeg_pyro.data.reading.coding import covariates, joins, labels, subpopulations, times
from nutmeg_pyro.data.reading.columns import FILE, FOLDER, Column, Misfit
from nutmeg_pyro.data.reading.feedback import preview
from nutmeg_pyro.data.reading.layouts import filters, gathering, platforms
from nutmeg_pyro.data.reading.options import FACT
from nutmeg_pyro.errors import DataError

WHOLE = "whole item"  # as it was before label_separator made an item of each option


class Reading:
    """A source with the options of `nm.read`. Making one reads only its first rows."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        asked = self.asked = options.checked(given)
        self.audit, self.shape = Audit(), options.shape(asked)
        self.dialect = sources.Dialect(
            *(asked.format, str(asked.encoding), asked.delimiter, asked.quotes, asked.header),
            sheet=_text(asked.sheet),
        )
        self.files = {"item": asked.item_file, "annotator": asked.annotator_file}
        self.found = gathering.find(asked.path, list(self.files.values()), self.dialect, self.audit)
        self.sample = preview.Sample(self.found[0], self.shape.request, self.dialect)
        self.renaming = values.Renaming("subpopulation_map", asked.subpopulation_map)
        self.joined: dict[str, pd.DataFrame] = {}

    def frame(self) -> pd.DataFrame:
        asked, audit = self.asked, self.audit
        self.joined = {
            role: self._join(role) for role, file in self.files.items() if file is not None
        }
        answers = self._answers()
        seen = preview.summary(self.sample, self.shape, answers["label"], audit)
        coding = labels.Coding(
            *(values.listed(asked.labels), values.listed(asked.non_answers), asked.label_map),
            *(asked.binarize_at, asked.label_separator, asked.count_unticked),
        )
        frame, coding = labels.labelled(answers, coding, audit)
        frame = self._some(frame)
        for role, table in self.joined.items():
            ids = frame[WHOLE if role == "item" else role].rename(role)
            self.joined[role] = joins.matched(table, ids, ~frame[JUDGE], audit)
            filters.note_statuses(self.joined[role], "", role, audit)
        frame, owners = self._described(frame)
        frame = self._some(self._without_small_groups(self._without_repeats(frame)))
        for role, ids in {
            "item": frame.pop(WHOLE).rename("item"),
            "annotator": frame["annotator"],
        }.items():
            for column in options.columns(asked, f"{role}_features"):
                ids = ids[~frame[JUDGE]] if role == "annotator" else ids
                cells = covariates.cells(self._holder([column], role, answers)[column.key], role)
                feature = covariates.spread(
                    cells, ids, values.absence(values.listed(asked.missing)), audit
                )
                frame[f"{column.option}.{column.key}"] = feature
        crossed = options.names(asked.subpopulation)
        derived = platforms.found_from_votes([*crossed, *owners], self.sample.header, audit)
        if set(derived) & set(crossed):
            frame[INFERRED] = frame["subpopulation"].notna() & (frame["subpopulation"] != MISSING)
        unasked = [JUDGE] * (asked.judges is None) + ["time"] * (asked.time is None)
        frame = frame.drop(columns=unasked, errors="ignore")
        frame = frame.rename(columns=lambda name: name.removeprefix(FACT))
        named = {"label": options.names(asked.label), "subpopulation": crossed}
        frame.attrs = {
            "read": audit.summary(frame) | seen | {"attributes": owners, "derived": derived},
            "names": {role: " × ".join(names) for role, names in named.items() if names},
            gold_file.RECIPE: gold_file.recipe(asked, coding, self.renaming),
        }
        return frame

    def _join(self, role: str) -> pd.DataFrame:
        """The file of annotators or of items. It must have the columns that the source lacks."""
        asked, header = self.asked, [*self.sample.header, FILE, FOLDER]
        own = [f"{role}_features"] + ["subpopulation", "judges"] * (role == "annotator")
        only_file = any(file is None for file in self.files.values())
        wanted, rules = list[Column](), [rule.column for rule in self.shape.filters]
        for option in (*own, "attributes"):
            group = options.columns(asked, option)
            lacking = [c for c in group if not c.find(header) and (only_file or option in own)]
            crossed = option == "subpopulation" and bool(lacking)  # these must be in one table
            wanted += [c._replace(required=c.required and (crossed or c in lacking)) for c in group]
        if len(wanted + rules) == 1 and asked.subpopulation is None and role == "annotator":
            wanted = [wanted[0]._replace(required=True)]  # the file has no other use
        wanted += [*(column._replace(required=False) for column in rules), *filters.statuses()]
        key = asked.item_id or (asked.item if isinstance(asked.item, str) else None)
        dialect = sources.Dialect(encoding=str(asked.encoding))
        if role == "annotator":
            key, encoding = asked.annotator_id, str(asked.annotator_encoding or asked.encoding)
            dialect = replace(
                dialect, encoding=encoding, sheet=_text(asked.annotator_sheet), prefix="annotator_"
            )
        return joins.load(self.files[role], role, key, wanted, dialect, self.audit)

    def _answers(self) -> pd.DataFrame:
        """A row per answer that passes the filters, with judges' marked."""
        elsewhere = [  # filters that name a value in a joined table, or a column that only it has
            (role, rule)
            for rule in self.shape.filters
            for role, table in self.joined.items()
            if (name := rule.column.key) in table
            and (rule.names(table[name]).any() or not rule.column.find(self.sample.header))
        ]
        here = [rule for rule in self.shape.filters if all(rule != r for _, r in elsewhere)]
        answers = gathering.answers(
            self.found, replace(self.shape, filters=here), self.dialect, self.audit
        )
        answers = answers.assign(**{WHOLE: answers["item"]})
        answers[JUDGE] = self._judges(answers)
        for role, rule in elsewhere:
            self.joined[role], failing = joins.filtered(
                self.joined[role], rule, answers[role], self.audit
            )
            spared = answers[JUDGE].to_numpy() & (role == "annotator")
            answers = self.audit.drop(answers, failing & ~spared, rule.reason)
        return answers

    def _judges(self, answers: pd.DataFrame) -> np.ndarray:
        judges, table = self.asked.judges, answers[["annotator"]]
        if isinstance(judges, Mapping):  # in any letter case, as with `keep`
            for column in options.columns(self.asked, "judges"):
                cells = self._holder([column], "annotator", answers)[column.key]
                if cells.index.nlevels == 1:  # a joined table's
                    cells = values.texts(answers["annotator"]).map(cells.groupby(level=0).first())
                table = table.assign(**{column.key: values.each_distinct(cells, values.key).array})
            judges = {str(k): list(map(values.key, values.listed(v))) for k, v in judges.items()}
        return is_judge(table, judges)

    def _holder(self, columns: list[Column], role: str | None, frame: pd.DataFrame) -> pd.DataFrame:
        """The first table with all of `columns`, indexed by IDs: a joined one, or else `frame`."""
        names = [column.key for column in columns]
        for owner, table in self.joined.items():
            if role in (owner, None) and set(names) <= set(table):
                return table
        if absent := [column for column in columns if FACT + column.key not in frame]:
            raise Misfit(self.sample.source, absent[0], self.sample.header)
        ids = pd.MultiIndex.from_arrays(
            [frame[WHOLE], frame["annotator"]], names=["item", "annotator"]
        )
        return frame[[FACT + name for name in names]].set_axis(names, axis=1).set_axis(ids)

    def _described(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
        """With its subpopulations, times and attributes; and whose each attribute is."""
        asked, people = self.asked, frame[~frame[JUDGE]]
        crossed, attributes = (options.columns(asked, o) for o in ("subpopulation", "attributes"))
        anywhere = [*frame, *(FACT + name for name in self.joined.get("annotator", ()))]
        crossed = [column for column in crossed if column.required or FACT + column.key in anywhere]
        names = list(dict.fromkeys(column.key for column in crossed + attributes))
        bins, missing = (
            subpopulations.bin_edges(asked.subpopulation_bins, names),
            values.listed(asked.missing),
        )
        grouper = subpopulations.Grouper(
            missing, self.renaming, bins, asked.subpopulation_conflicts, self.audit
        )
        result, owners = frame[["item", "annotator", "label"]].copy(), {}
        if crossed:
            table = self._holder(crossed, "annotator", people)
            result["subpopulation"] = grouper(table[[c.key for c in crossed]], people["annotator"])
        for name in frame.columns.intersection(["text", "split"]).sort_values(ascending=False):
            result[name] = values.texts(frame[name])
        ids = {"item": frame[WHOLE].rename("item"), "annotator": frame["annotator"]}
        for column in attributes:
            cells = self._holder([column], None, frame)[column.key]
            owners[column.key], result[FACT + column.key] = grouper.attribute(cells, ids)
        self.renaming.note_unused(self.audit)
        if asked.time is not None:
            frame = frame.assign(time=times.parsed(frame["time"]))
        return result.join(frame[frame.columns.intersection(["time", JUDGE, WHOLE])]), owners

    def _without_repeats(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Judges' repeated passes stay. `first` and `last` go by time where there are times."""
        people, policy = frame[~frame[JUDGE]], self.asked.duplicates
        if (
            "time" in people
            and policy != "error"
            and people.duplicated(["item", "annotator"]).any()
        ):
            try:
                when = (
                    people["time"] if self.asked.time is not None else times.parsed(people["time"])
                )
                people = people.loc[when.sort_values(kind="stable", na_position="first").index]
            except DataError as error:
                self.audit.note(f"Repeats are taken in the order of their rows. {error}")
        data = encode(people, policy, self.asked.subpopulation_conflicts)
        self.audit.left_out.update(data.left_out)
        if (
            policy in ("first", "last")
            and data.left_out.get("conflicting duplicate", 0) > len(data) / 2
        ):
            self.audit.note(
                "Many answers were left out as repeats. Check that item tells items apart."
            )
        return (
            frame
            if data.kept is None
            else frame[frame[JUDGE] | frame.index.isin(people.index[data.kept])]
        )

    def _without_small_groups(self, frame: pd.DataFrame) -> pd.DataFrame:
        asked, share = self.asked, self.asked.min_subpopulation_share
        if "subpopulation" not in frame:
            if asked.drop_missing or share:
                raise DataError(
                    "drop_missing and min_subpopulation_share need subpopulation= to be set."
                )
            return frame
        unknown = (frame["subpopulation"] == MISSING) & asked.drop_missing
        frame = self.audit.drop(frame, unknown, "missing subpopulation")
        return subpopulations.without_small(
            frame, share, asked.small_subpopulations == "merge", self.audit
        )

    def _some(self, frame: pd.DataFrame) -> pd.DataFrame:
        if frame[JUDGE].all():
            reasons = self.audit.reasons()
            why = f"every row was left out ({reasons})" if reasons else "it is empty"
            why = (
                "every annotator is a judge, and judges are measured against people"
                if len(frame)
                else why
            )
            advice = " ".join(self.audit.notices) or "Check the file and the options."
            raise DataError(f"The table has no annotations: {why}. {advice}")
        return frame.reset_index(drop=True)


def _text(option: Any) -> str | None:
    return None if option is None else str(option)

"""Columns that a model reads as `item_features` and `annotator_features`."""

from collections.abc import Callable

import pandas as pd

from nutmeg_pyro.data import features
from nutmeg_pyro.data.reading import values
from nutmeg_pyro.data.reading.audit import Audit
from nutmeg_pyro.errors import DataError, examples

TRUTHS = {"false": "0", "true": "1"}


def cells(column: pd.Series, role: str) -> pd.Series:
    """A feature as it was written, by its owners' IDs."""
    return values.texts(column).set_axis(column.index.get_level_values(role))


def spread(
    written: pd.Series, ids: pd.Series, absent: Callable[[str], bool], audit: Audit
) -> pd.Series:
    """For each of `ids`, its one value: a number, or else a category."""

    def known(text: str | None) -> str:
        return "" if text is None or absent(text) else TRUTHS.get(text.lower(), text)

    role, (codes, owners) = str(ids.name), pd.factorize(ids)
    position = owners.get_indexer(written.index)
    texts = values.each_distinct(written[position >= 0].reset_index(drop=True), known)
    typed = _typed(texts, f"{features.option(role)} {written.name!r}", audit)
    each = features.one_each(typed, position[position >= 0], owners, role)
    return each.take(codes).set_axis(ids.index)


def _typed(texts: pd.Series, title: str, audit: Audit) -> pd.Series:
    numbers = {text: values.number(text) for text in texts.unique() if text}
    words = sorted(text for text, number in numbers.items() if number is None)
    if unclear := [text for text in numbers if values.THOUSANDS.fullmatch(text)]:
        raise DataError(
            f"In {title}, the comma in {examples(unclear, 1)} may mark decimals or thousands. "
            "Save the column without it."
        )
    if not words:
        return texts.map(numbers).astype(float)
    if len(words) < len(numbers):
        raise DataError(
            f"{title} holds both numbers and words ({examples(words)}). Make it all numbers or "
            "all words."
        )
    texts = values.one_spelling(texts, "value", audit)
    kinds = sorted(set(texts.unique()) - {""})
    audit.note(f"In {title}, a model sees these words as 0, 1 and so on: {examples(kinds, 12)}.")
    return texts.mask(texts == "").astype(pd.CategoricalDtype(kinds))

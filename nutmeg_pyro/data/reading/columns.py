"""Find the columns that were asked for, whatever their letter case and spacing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nutmeg_pyro.data.cleaning import spelling
from nutmeg_pyro.errors import DataError, examples


class Column(NamedTuple):
    """A column to look for. It comes back under the first of its `names`."""

    option: str
    names: tuple[str, ...]
    required: bool = True

    @property
    def key(self) -> str:
        return self.names[0]

    def positions(self, header: Sequence[str]) -> list[int]:
        for name in self.names:
            for form in (str, spelling):
                if found := [n for n, cell in enumerate(header) if form(cell) == form(name)]:
                    return found
        return []


@dataclass(frozen=True)
class Request:
    """What to take from a source. With `rest`, every other column comes too."""

    columns: Sequence[Column]
    rest: bool = False

    def matches(self, header: Sequence[str]) -> int:
        return sum(bool(column.positions(header)) for column in self.columns)

    def fits(self, header: Sequence[str]) -> bool:
        return all(column.positions(header) for column in self.columns if column.required)

    def locate(self, header: Sequence[str], source: str) -> dict[str, int]:
        """The position of each column to take, by the name that it will have."""
        located: dict[str, int] = {}
        for column in self.columns:
            found = column.positions(header)
            if len(found) > 1:
                raise DataError(f"{source} has several columns named {column.key!r}; rename one.")
            if found:
                located[column.key] = found[0]
            elif column.required:
                raise DataError(
                    f"{source} has no column {column.key!r}; it has "
                    f"{examples(filter(None, header), 25)}. Name one with {column.option}= "
                    f"(data.{column.option} on the command line)."
                )
        taken = set(located.values())
        for n, cell in enumerate(header if self.rest else ()):
            name = cell.strip()
            if name and n not in taken and located.setdefault(name, n) != n:
                raise DataError(f"{source} has several columns named {name!r}; rename one.")
        return located

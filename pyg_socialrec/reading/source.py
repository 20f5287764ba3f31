"""What every source of a table offers."""

from abc import ABC, abstractmethod
from typing import Any

from ..errors import InputError
from . import limits


class LineError(InputError):
    """A line of a text file is unusable. `read_table` adds the file's name."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


class Source(ABC):
    """Columns of raw values, and the way back from a row to where it was written."""

    def __init__(self, header: list[str] | None, width: int, rows: int | None = None) -> None:
        check_size(rows or 0, width)
        self.header, self.width = header, width
        self.notes: list[str] = []
        # Set by text files only.
        self.separator: str | None = None

    @abstractmethod
    def read(self, positions: list[int]) -> list[Any]:
        """The columns at `positions`, as Arrow arrays or pandas Series."""

    def locate(self, row: int) -> str:
        return f"row {row} (counting from 0)"


def check_size(rows: int, width: int) -> None:
    if rows > limits.MAX_ROWS:
        raise InputError(f"{rows:,} rows exceed the limit of {limits.MAX_ROWS:,}")
    if width > limits.MAX_COLUMNS:
        raise InputError(f"{width:,} columns exceed the limit of {limits.MAX_COLUMNS:,}")

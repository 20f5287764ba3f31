"""Sources whose columns already have types: DataFrames and Parquet files."""

from typing import Any, BinaryIO

import pyarrow as pa

from .source import Source


class PandasSource(Source):
    def __init__(self, frame: Any) -> None:
        numbered = frame.columns.inferred_type == "integer"
        levels = [name for name in frame.index.names if name and name not in frame.columns]
        if levels:
            # A named index holds data too. It goes last, so that positions stay as they look.
            frame = frame.assign(
                **{str(name): frame.index.get_level_values(name) for name in levels}
            )
        header = None if numbered else [str(name) for name in frame.columns]
        super().__init__(header, frame.shape[1], len(frame))
        self._frame = frame

    def read(self, positions: list[int]) -> list[Any]:
        return [self._frame.iloc[:, at] for at in positions]


class ArrowSource(Source):
    """An Arrow table, or anything that converts to one, such as a Polars DataFrame."""

    def __init__(self, frame: Any) -> None:
        self._table = pa.table(frame)
        super().__init__(self._table.column_names, self._table.num_columns, len(self._table))

    def read(self, positions: list[int]) -> list[Any]:
        return self._table.select(positions).columns


class ParquetSource(Source):
    def __init__(self, file: BinaryIO) -> None:
        import pyarrow.parquet as pq

        self._file = pq.ParquetFile(file)
        self._names = self._file.schema_arrow.names
        super().__init__(self._names, len(self._names), self._file.metadata.num_rows)

    def read(self, positions: list[int]) -> list[Any]:
        names = [self._names[at] for at in positions]
        return self._file.read(names).select(names).columns

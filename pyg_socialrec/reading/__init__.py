"""Reading and checking tables from files and DataFrames."""

from ..options import ReadOptions
from .table import Table, read_table

__all__ = ["ReadOptions", "Table", "read_table"]

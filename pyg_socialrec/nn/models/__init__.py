"""Models. Each takes plain arguments and receives its graph in `forward`."""

from .graphrec import GraphRec
from .shgcn import SHGCN

__all__ = ["SHGCN", "GraphRec"]

"""Differentiable primitives on graphs. None holds a tensor of edges × channels on a CPU."""

from .adjacency import Adjacency, as_edge_index, is_fused, per_graph, reverse
from .attention import leave_one_out, segment_softmax
from .edges import edge_dot, edge_score, gather_sum
from .rows import safe_reciprocal, unit_rows
from .sampling import UnseenSampler

__all__ = [
    "Adjacency",
    "UnseenSampler",
    "as_edge_index",
    "edge_dot",
    "edge_score",
    "gather_sum",
    "is_fused",
    "leave_one_out",
    "per_graph",
    "reverse",
    "safe_reciprocal",
    "segment_softmax",
    "unit_rows",
]

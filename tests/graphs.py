"""Small graphs in each of PyG's formats, and a comparison of outputs and gradients."""

from itertools import combinations

import pytest
import torch
from torch_geometric import EdgeIndex
from torch_geometric.data import HeteroData
from torch_geometric.typing import WITH_TORCH_SPARSE, SparseTensor

from pyg_socialrec.schema import INTERACTS, ITEM_IN, JOINS, SUPPORTS, TRUSTS, USER_IN

FORMATS = ["plain", "EdgeIndex", "unsorted EdgeIndex", "coo", "unsorted coo", "csr", "csc"]
FORMATS += ["SparseTensor"] if WITH_TORCH_SPARSE else []
every_format = pytest.mark.parametrize("form", FORMATS)
HYPERGRAPH = (USER_IN, ITEM_IN, SUPPORTS, JOINS)


def edge_index(pairs):
    """Sorted by target and source, the one order that all the formats share."""
    ordered = sorted(pairs, key=lambda pair: (pair[1], pair[0]))
    return torch.tensor([pair[:2] for pair in ordered], dtype=torch.long).view(-1, 2).T.contiguous()


def random_edges(num_sources, num_targets, count):
    """Distinct edges that leave the last source and the last target isolated."""
    keys = torch.randperm((num_sources - 1) * (num_targets - 1))[:count].tolist()
    return edge_index([divmod(key, num_targets - 1) for key in keys])


def formatted(index, size, form):
    if form == "plain":
        return index
    if form.endswith("EdgeIndex"):
        return EdgeIndex(index, sparse_size=size, sort_order="col" if form == "EdgeIndex" else None)
    if form == "unsorted coo":
        return torch.sparse_coo_tensor(
            index.flip(0, 1), torch.ones(index.size(1)), size[::-1], check_invariants=True
        )
    if form == "csc":
        return formatted(index, size, "coo").to_sparse_csc()
    if form == "SparseTensor":
        return SparseTensor(row=index[1], col=index[0], sparse_sizes=size[::-1])
    with torch.sparse.check_sparse_tensor_invariants():
        ones = torch.ones(index.size(1))
        matrix = torch.sparse_coo_tensor(index.flip(0), ones, size[::-1]).coalesce()
    return matrix if form == "coo" else matrix.to_sparse_csr()


def hypergraph(hyperedges, num_users, num_items, form="plain"):
    """A `HeteroData` from a list of (users, items)."""
    pairs = sorted({pair for users, _ in hyperedges for pair in combinations(sorted(users), 2)})
    edges = {
        USER_IN: [(u, e) for e, (users, _) in enumerate(hyperedges) for u in users],
        ITEM_IN: [(i, e) for e, (_, items) in enumerate(hyperedges) for i in items],
        SUPPORTS: [
            (e, r)
            for e, (users, _) in enumerate(hyperedges)
            for r, pair in enumerate(pairs)
            if set(pair) <= set(users)
        ],
        JOINS: [(u, r) for r, pair in enumerate(pairs) for u in pair],
    }
    counts = {"user": num_users, "item": num_items}
    return _graph(counts | {"hyperedge": len(hyperedges), "relation": len(pairs)}, edges, form)


def rating_graph(ratings, trust, num_users, num_items, form="plain"):
    data = _graph({"user": num_users, "item": num_items}, {INTERACTS: ratings, TRUSTS: trust}, form)
    ordered = sorted(ratings, key=lambda row: (row[1], row[0]))
    data[INTERACTS].rating = torch.tensor([row[2] for row in ordered], dtype=torch.float64)
    return data


def _graph(counts, edges, form):
    data = HeteroData()
    for name, count in counts.items():
        data[name].num_nodes = count
    for name, pairs in edges.items():
        size = counts[name[0]], counts[name[2]]
        data[name].edge_index = formatted(edge_index(pairs), size, form)
    return data


def features(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


def assert_same_function(actual, expected, leaves):
    """Equal values, and equal gradients along a random direction."""
    if not isinstance(actual, torch.Tensor):
        actual, expected = torch.cat(actual), torch.cat(expected)
    torch.testing.assert_close(actual, expected, rtol=1e-9, atol=1e-11)
    direction, leaves = torch.randn_like(expected), list(leaves)
    gradients = [
        torch.autograd.grad(out, leaves, direction, retain_graph=True, materialize_grads=True)
        for out in (actual, expected)
    ]
    torch.testing.assert_close(*gradients, rtol=1e-7, atol=1e-9)
    assert any(gradient.abs().sum() > 0 for gradient in gradients[1])

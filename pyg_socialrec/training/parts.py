"""Bounded parts of a large graph, for steps whose cost does not depend on the graph's size."""

from collections import defaultdict

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ..ops import Adjacency, as_edge_index, distinct, keyed_uniform, ragged_range
from ..schema import HYPEREDGE, INTERACTS, ITEM, ITEM_IN, JOINS, SUPPORTS, TRUSTS, USER, USER_IN

EdgeType = tuple[str, str, str]


class PartSampler:
    """What all the parts of one graph share. Its edges must be sorted by column."""

    def __init__(self, data: HeteroData) -> None:
        self.data = data
        self.views = {
            name: Adjacency.of(store.edge_index, store.size()) for name, store in data.edge_items()
        }
        device = self.views[INTERACTS].source.device
        # Each node's index within the latest part. Only the entries of that part are meaningful.
        self.local = {
            name: torch.zeros(store.num_nodes, dtype=torch.long, device=device)
            for name, store in data.node_items()
        }
        rated = self.views[INTERACTS]
        self.degree = {USER: rated.by_source.ptr.diff().float(), ITEM: rated.in_degree.float()}

    def around(self, users: Tensor, items: Tensor, fanout: int, seed: int) -> "Part":
        return Part(self, users, items, fanout, seed)


class Part:
    """Grows from some users and items, by at most `fanout` edges per node and call, or by all of
    them if that is 0. A node's edges depend only on the seed, so they are the same in any part."""

    def __init__(
        self, sampler: PartSampler, users: Tensor, items: Tensor, fanout: int, seed: int
    ) -> None:
        self.sampler, self.fanout, self.seed = sampler, fanout, seed
        self._nodes: dict[str, list[Tensor]] = defaultdict(lambda: [users[:0]])
        self._edges: dict[EdgeType, list[Tensor]] = defaultdict(lambda: [users[:0]])
        self._nodes[USER].append(users)
        self._nodes[ITEM].append(items)

    @property
    def users(self) -> Tensor:
        return _merged(self._nodes[USER])

    @property
    def items(self) -> Tensor:
        return _merged(self._nodes[ITEM])

    def histories(self, users: Tensor) -> None:
        self._follow(INTERACTS, users, outward=True, fanout=self.fanout)

    def buyers(self, items: Tensor) -> None:
        self._follow(INTERACTS, items, outward=False, fanout=self.fanout)

    def trusted(self, users: Tensor) -> None:
        self._follow(TRUSTS, users, outward=True, fanout=self.fanout)

    def hyperedges(self, users: Tensor, items: Tensor | None = None) -> None:
        """Some of their hyperedges, each with all its members and relations."""
        self._follow(USER_IN, users, outward=True, fanout=self.fanout)
        if items is not None:
            self._follow(ITEM_IN, items, outward=True, fanout=self.fanout)
        hyperedges = _merged(self._nodes[HYPEREDGE])
        self._follow(USER_IN, hyperedges, outward=False)
        self._follow(ITEM_IN, hyperedges, outward=False)
        self._follow(SUPPORTS, hyperedges, outward=True)
        self._follow(JOINS, _merged(self._nodes[JOINS[2]]), outward=False)

    def include(self, interactions: Tensor) -> None:
        """Add these interaction edges, whose users and items must be in the part."""
        self._edges[INTERACTS].append(interactions)

    def graph(self) -> HeteroData:
        """The part as a graph. `n_id` and `e_id` name its nodes and edges in the whole, ascending,
        and users and items have their whole `degree`. `sampler.local` now leads into it."""
        sampler, part = self.sampler, HeteroData()
        for name, whole in sampler.data.node_items():
            nodes = _merged(self._nodes[name])
            sampler.local[name][nodes] = torch.arange(len(nodes), device=nodes.device)
            part[name].update(_selected(whole, nodes) | {"num_nodes": len(nodes), "n_id": nodes})
            if name in sampler.degree:
                part[name].degree = sampler.degree[name].index_select(0, nodes)
        for name, whole in sampler.data.edge_items():
            edges, view = _merged(self._edges[name]), sampler.views[name]
            source = sampler.local[name[0]].index_select(0, view.source.index_select(0, edges))
            target = sampler.local[name[2]].index_select(0, view.target.index_select(0, edges))
            size = part[name[0]].num_nodes, part[name[2]].num_nodes
            part[name].update(_selected(whole, edges) | {"e_id": edges})
            part[name].edge_index = as_edge_index(source, target, size, fused=True)
        return part

    def _follow(self, name: EdgeType, nodes: Tensor, outward: bool, fanout: int = 0) -> None:
        view = self.sampler.views[name]
        ptr, other, edge = view.by_source if outward else view.by_target
        start = ptr.index_select(0, nodes)
        degree = ptr.index_select(0, nodes + 1) - start
        count = degree.clamp(max=fanout) if fanout else degree
        owner, place = ragged_range(count)
        if fanout:  # Evenly spaced edges from a random start: each is equally likely, none twice.
            shift = (keyed_uniform(self.seed + outward, nodes).double() * degree).long()
            place = (place * degree[owner] + shift[owner]) // count[owner]
        slots = start.index_select(0, owner) + place
        self._edges[name].append(edge.index_select(0, slots))
        self._nodes[name[2] if outward else name[0]].append(other.index_select(0, slots))


def _merged(pieces: list[Tensor]) -> Tensor:
    if len(pieces) > 1:
        pieces[:] = [distinct(torch.cat(pieces))]
    return pieces[0]


def _selected(store: dict, index: Tensor) -> dict[str, Tensor]:
    return {
        key: value.index_select(0, index)
        for key, value in store.items()
        if isinstance(value, Tensor) and key != "edge_index"
    }

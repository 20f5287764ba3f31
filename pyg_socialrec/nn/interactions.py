"""The interaction edges of a graph, as the models read them."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.data.storage import EdgeStorage, NodeStorage
from torch_geometric.typing import PairTensor

from ..ops import Adjacency, safe_reciprocal
from ..schema import HISTORIES, INTERACTS, ITEM, USER


class Incoming(NamedTuple):
    """The edges that lead into one kind of node, their weights, and those nodes' degrees."""

    edges: EdgeStorage
    view: Adjacency
    weight: Tensor
    degree: Tensor

    @classmethod
    def of(cls, edges: EdgeStorage, view: Adjacency, nodes: NodeStorage) -> "Incoming":
        weight = edges.get("weight")
        if weight is None:
            weight = view.source.new_ones(len(view.source), dtype=torch.float32)
        degree = view.sum_by_target(weight)
        if "degree" in nodes:
            lift = nodes.degree * safe_reciprocal(degree)
            degree, weight = nodes.degree, weight * lift.index_select(0, view.target)
        return cls(edges, view, weight, degree)


class Interactions(NamedTuple):
    """The interactions as the users receive them, and as the items do.

    An edge's optional ``weight`` counts it that many times, so 0 hides it. A part of a larger
    graph states each node's ``degree`` there, and a node's edges are then weighted up to it. It
    also has a sample of edges for each direction: those toward users are its ``history`` edges.
    """

    users: Incoming
    items: Incoming

    @classmethod
    def of(cls, data: HeteroData) -> "Interactions":
        edges, size = data[INTERACTS], (data[USER].num_nodes, data[ITEM].num_nodes)
        view = Adjacency.of(edges.edge_index, size)
        if HISTORIES in data.edge_types:
            back = data[HISTORIES], Adjacency.of(data[HISTORIES].edge_index, size[::-1])
        else:
            back = edges, view.reversed
        return cls(Incoming.of(*back, data[USER]), Incoming.of(edges, view, data[ITEM]))

    def normalised(self, power: float) -> PairTensor:
        """Weights toward users and toward items, divided by the receiver's degree to `power` and
        the sender's to `1 − power`."""

        def toward(own: Incoming, other: Incoming) -> Tensor:
            weight = own.degree.clamp(min=1).pow(-power).index_select(0, own.view.target)
            weight *= other.degree.clamp(min=1).pow(power - 1).index_select(0, own.view.source)
            return own.weight * weight

        return toward(self.users, self.items), toward(self.items, self.users)

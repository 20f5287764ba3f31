"""The interaction edges of a graph, as the models read them."""

from typing import NamedTuple

from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import PairTensor

from ..ops import Adjacency, safe_reciprocal
from ..schema import INTERACTS, ITEM, USER


class Interactions(NamedTuple):
    """Edges from users to items, with degrees and weights for the users' side and the items'.

    An edge's optional ``weight`` counts it that many times, so 0 hides it. A part of a larger
    graph states each node's ``degree`` there, and a node's edges are then weighted up to it.
    """

    view: Adjacency
    degree: PairTensor
    weight: PairTensor

    @classmethod
    def of(cls, data: HeteroData) -> "Interactions":
        edges = data[INTERACTS]
        view = Adjacency.of(edges.edge_index, (data[USER].num_nodes, data[ITEM].num_nodes))
        weight = (
            edges.weight if "weight" in edges else view.source.new_ones(edges.num_edges).float()
        )
        degrees, weights = [view.sum_by_source(weight), view.sum_by_target(weight)], [weight] * 2
        for side, (nodes, index) in enumerate(
            [(data[USER], view.source), (data[ITEM], view.target)]
        ):
            if "degree" in nodes:
                lift = nodes.degree * safe_reciprocal(degrees[side])
                degrees[side], weights[side] = nodes.degree, weight * lift.index_select(0, index)
        return cls(view, (degrees[0], degrees[1]), (weights[0], weights[1]))

    def normalised(self, power: float) -> tuple[Tensor, Tensor]:
        """Weights toward users and toward items, divided by the receiver's degree to `power` and
        the sender's to `1 − power`."""
        (user, item), view = (degree.clamp(min=1) for degree in self.degree), self.view

        def divisor(of_user: float) -> Tensor:
            by_user = user.pow(-of_user).index_select(0, view.source)
            return by_user * item.pow(of_user - 1).index_select(0, view.target)

        return self.weight[0] * divisor(power), self.weight[1] * divisor(1 - power)

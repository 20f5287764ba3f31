from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData
from torch_geometric.nn.inits import reset
from torch_geometric.typing import OptTensor, PairTensor

from ...ops import Adjacency, inverse, is_fused, per_graph, sorted_edge_index
from ...schema import HISTORIES, INTERACTS, ITEM, TRUSTS, USER
from ..conv import OpinionConv, TrustConv
from ..embedding import NodeEmbedding
from ..interactions import Interactions
from ..mlp import PairMLP


class GraphRec(nn.Module):
    r"""The model of `"Graph Neural Networks for Social Recommendation"
    <https://arxiv.org/abs/1902.07243>`_.

    :class:`OpinionConv` gives each user an item-space vector :math:`\mathbf{h}^I` and each item a
    vector :math:`\mathbf{z}`. :class:`TrustConv` pools friends' :math:`\mathbf{h}^I` into
    :math:`\mathbf{h}^S`. Then

    .. math::
        \mathbf{h}_u = \mathrm{MLP}([\mathbf{h}^I_u \,\Vert\, \mathbf{h}^S_u]), \qquad
        \hat{r}_{uj} = \mathrm{MLP}([\mathbf{h}_u \,\Vert\, \mathbf{z}_j])

    Train on :meth:`predict_hidden`: :meth:`forward` on a training pair would read the answer from
    the graph. Self-links are dropped. The graph must hold each (user, item) pair once.

    Args:
        num_users: Number of users.
        num_items: Number of items.
        levels: The ratings that have an opinion embedding, ascending. Any rating takes the
            nearest. Outputs are expressed in this scale, and kept within it by :meth:`forward`.
        channels: Size of every embedding and hidden layer.
        depth: Number of layers in each MLP.
        prior: Shrinks the vectors of nodes with few edges. See :class:`OpinionConv`.

    Shapes:
        - **input:** a graph with rated ``interacts`` edges and ``trusts`` edges, as in
          :class:`~pyg_socialrec.SocialData`, and pairs of a user and an item :math:`(2, B)`
        - **output:** ratings :math:`(B)`
    """

    levels: Tensor

    def __init__(
        self,
        num_users: int,
        num_items: int,
        levels: Sequence[float],
        channels: int = 64,
        depth: int = 3,
        prior: bool = False,
    ) -> None:
        super().__init__()
        self.register_buffer("levels", torch.tensor(list(levels), dtype=torch.float32))
        self.user_embedding = NodeEmbedding(num_users, channels, std=0.1)
        self.item_embedding = NodeEmbedding(num_items, channels, std=0.1)
        self.opinion_embedding = nn.Embedding(len(self.levels), channels)
        self.item_space = OpinionConv(channels, channels, depth=depth, prior=prior)
        self.from_raters = OpinionConv(channels, channels, depth=depth, prior=prior)
        self.social_space = TrustConv(channels, channels, prior=prior)
        self.user_mlp = PairMLP((channels, channels), channels, channels, depth)
        self.rating_mlp = PairMLP((channels, channels), channels, 1, depth)

    def reset_parameters(self) -> None:
        for child in self.children():
            reset(child)

    def forward(self, data: HeteroData, pairs: Tensor) -> Tensor:
        user, item = self.encode(data)
        rating = self.decode(user.index_select(0, pairs[0]), item.index_select(0, pairs[1]))
        return rating.clamp(self.levels[0], self.levels[-1])

    def encode(self, data: HeteroData) -> PairTensor:
        r"""Every user's :math:`\mathbf{h}` and every item's :math:`\mathbf{z}`."""
        own, social, item = self._aggregate(data)
        return self.user_mlp(own, social), item

    def decode(self, user: Tensor, item: Tensor) -> Tensor:
        """The rating of each pair of vectors, not yet kept within the scale. Rows broadcast."""
        low, high = self.levels[0], self.levels[-1]
        return self.rating_mlp(user, item).squeeze(-1) * ((high - low) / 2) + (high + low) / 2

    def predict_hidden(self, data: HeteroData, edges: OptTensor = None) -> Tensor:
        """The rating of each listed `interacts` edge, as if that one edge were not in the graph."""
        if edges is None:
            edges = torch.arange(data[INTERACTS].num_edges, device=self.levels.device)
        return self.decode(*self.encode_hidden(data, edges))

    def encode_hidden(self, data: HeteroData, edges: Tensor) -> PairTensor:
        """The vectors of each listed edge's user and item, in the graph without that one edge."""
        own, social, item = self._aggregate(data, edges)
        users = data[INTERACTS].edge_index[0].index_select(0, edges)
        first = self.user_mlp.left(own)
        first += self.user_mlp.right(social).index_select(0, users)
        return self.user_mlp.finish(first), item

    def _aggregate(self, data: HeteroData, hide: OptTensor = None) -> tuple[Tensor, Tensor, Tensor]:
        """Users in item space, users in social space, and items. With `hide`, the first and the
        last have a row per hidden edge. A friend's vector holds none of the user's own ratings."""
        user, item = self.user_embedding(data[USER]), self.item_embedding(data[ITEM])
        opinion, rated = self.opinion_embedding.weight, data[INTERACTS]
        if HISTORIES in data.edge_types:
            to_users, rating = data[HISTORIES].edge_index, data[HISTORIES].rating
            order, twin = slice(None), rated.get("twin")
        else:
            to_users, rating, order, twin = _reversed(
                rated.edge_index, rated.rating, len(user), len(item)
            )
        user_weight = item_weight = None
        if "weight" in rated or "degree" in data[USER]:
            edges = Interactions.of(data)
            user_weight, item_weight = edges.users.weight[order], edges.items.weight
        level = _levels(to_users, rating, self.levels)
        user_hide = None if hide is None else twin[hide]
        own = everyone = self.item_space(
            (item, user), to_users, opinion, level, user_hide, user_weight
        )
        level = _levels(rated.edge_index, rated.rating, self.levels)
        raters = self.from_raters((user, item), rated.edge_index, opinion, level, hide, item_weight)
        if hide is not None:
            (everyone, own), (_, raters) = own, raters
        return own, self.social_space((everyone, user), *trusted(data)), raters


def trusted(data: HeteroData) -> PairTensor:
    """Edges from each trusted user to the one who trusts, and weights that leave self-links out."""
    links = data[TRUSTS]
    edges, order, to_another = _trusted(links.edge_index, data[USER].num_nodes)
    weight = links.weight.index_select(0, order) if "weight" in links else 1.0
    return edges, weight * to_another


@per_graph
def _levels(edge_index: Tensor, rating: Tensor, levels: Tensor) -> Tensor:
    """The level nearest to each edge's rating."""
    return torch.bucketize(rating, (levels[1:] + levels[:-1]) / 2)


@per_graph
def _reversed(
    edge_index: Tensor, rating: Tensor, num_users: int, num_items: int
) -> tuple[Any, ...]:
    """The reversed edges with their ratings and their positions among the edges, and each edge's
    position among the reversed ones."""
    view, size = Adjacency.of(edge_index, (num_users, num_items)), (num_items, num_users)
    to_users, order = sorted_edge_index(view.target, view.source, size, is_fused(edge_index))
    return to_users, rating[order], order, inverse(order)


@per_graph
def _trusted(edge_index: Tensor, num_users: int) -> tuple[Tensor, Tensor, Tensor]:
    size = num_users, num_users
    view = Adjacency.of(edge_index, size)
    edges, order = sorted_edge_index(view.target, view.source, size, is_fused(edge_index))
    return edges, order, (view.source != view.target)[order]

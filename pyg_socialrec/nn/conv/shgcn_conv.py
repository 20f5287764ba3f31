from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch_geometric.nn.inits import reset
from torch_geometric.typing import Adj, OptTensor, PairTensor

from ...ops import Adjacency, gather_sum, is_fused, per_graph, sorted_edge_index, unit_rows
from .hyperedge_conv import HyperedgeConv
from .relation_conv import RelationConv
from .social_attention_conv import SocialAttentionConv


class SHGCNConv(nn.Module):
    r"""One layer of `"Inhomogeneous Social Recommendation with Hypergraph Convolutional Networks"
    <https://arxiv.org/abs/2111.03344>`_, with :math:`\sigma` = LeakyReLU:

    .. math::
        \mathbf{c}_e &= \sigma(\mathbf{W}_1 \, \mathrm{mean}_{w \in e} \, \mathbf{x}_w
        + \mathbf{b}_1) \\
        \mathbf{r}_{uv} &= \sigma(\mathbf{W}_2 \, \mathrm{mean}_{e \ni u, v} \, \mathbf{c}_e
        + \mathbf{b}_2) \\
        \mathbf{s}_u &= \sigma\big(\textstyle\sum_{v \in \mathcal{N}(u)}
        \mathrm{MLP}(\mathbf{r}_{uv}) \, \mathbf{p}_v\big) \\
        \mathbf{p}'_u &= \mathbf{p}_u + \sigma(\mathbf{W}_3 \, \mathrm{mean}_{e \ni u} \,
        \mathbf{c}_e + \mathbf{b}_3) + \mathbf{s}_u \\
        \mathbf{q}'_j &= \mathbf{q}_j + \sigma(\mathbf{W}_4 \, \mathrm{mean}_{e \ni j} \,
        \mathbf{c}_e + \mathbf{b}_4)

    A hyperedge holds any number of users and items. Weights make each mean over hyperedges a
    weighted mean, and a weight of zero equals removing the hyperedge. A node in no hyperedge gets
    no message.

    Args:
        channels: Size of the users' and items' features.
        normalize: Whether each output row is scaled to unit L2 length.

    Shapes:
        - **input:** features of users :math:`(U, F)` and items :math:`(I, F)` as a pair; edges
          ``user_in`` and ``item_in`` from members to hyperedges, ``supports`` from hyperedges to
          relations, and ``joins`` from each relation's two users to it; hyperedge weights
          :math:`(H)` *(optional)*; offsets :math:`(H, F)` added to :math:`\mathbf{b}_1`
          *(optional)*
        - **output:** users :math:`(U, F)` and items :math:`(I, F)` as a pair, and with
          ``return_attention_weights`` also the edges between users :math:`(2, 2R)` and their
          weights :math:`(2R)`
    """

    def __init__(self, channels: int, normalize: bool = True) -> None:
        super().__init__()
        self.channels, self.normalize = channels, normalize
        self.to_hyperedge = HyperedgeConv(channels, channels)
        self.to_relation = RelationConv(channels, channels)
        self.from_friends = SocialAttentionConv(channels)
        self.to_user = HyperedgeConv(channels, channels)
        self.to_item = HyperedgeConv(channels, channels)

    def reset_parameters(self) -> None:
        for child in self.children():
            reset(child)

    def forward(
        self,
        x: PairTensor,
        user_in: Adj,
        item_in: Adj,
        supports: Adj,
        joins: Adj,
        hyperedge_weight: OptTensor = None,
        hyperedge_offset: OptTensor = None,
        return_attention_weights: bool = False,
    ) -> PairTensor | tuple[PairTensor, PairTensor]:
        user, item = x
        weight = hyperedge_weight
        per_hyperedge = weight if weight is not None else hyperedge_offset
        count = None if per_hyperedge is None else len(per_hyperedge)
        wiring = _wire(user_in, item_in, supports, joins, len(user), len(item), count)
        num_users, num_items, num_hyperedges, num_relations = wiring.counts

        def sized(edges: Tensor, targets: int) -> dict:
            return {"edge_index": edges, "size": (None, targets)}

        friends = gather_sum(user, wiring.pick_users)
        members = torch.cat([friends, gather_sum(item, wiring.pick_items)])
        hyperedge = self.to_hyperedge(
            members, **sized(wiring.members, num_hyperedges), offset=hyperedge_offset
        )
        relation = self.to_relation(hyperedge, **sized(supports, num_relations), weight=weight)
        social, (edges, alpha) = self.from_friends(
            friends,
            wiring.friends,
            relation,
            wiring.friends_relation,
            edge_weight=None if weight is None else wiring.is_supported(weight),
            return_attention_weights=True,
        )
        to_user = self.to_user(hyperedge, **sized(wiring.to_users, num_users), weight=weight)
        to_item = self.to_item(hyperedge, **sized(wiring.to_items, num_items), weight=weight)

        user = user + gather_sum(to_user + social, wiring.pick_users.reversed)
        item = item + gather_sum(to_item, wiring.pick_items.reversed)
        out = (unit_rows(user), unit_rows(item)) if self.normalize else (user, item)
        if return_attention_weights:
            return out, (wiring.pick_users.source[edges], alpha)
        return out

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.channels})"


class _Wiring(NamedTuple):
    """The edges of each step, over only those users and items that the hypergraph touches."""

    counts: tuple[int, int, int, int]
    pick_users: Adjacency
    pick_items: Adjacency
    members: Tensor
    to_users: Tensor
    to_items: Tensor
    friends: Tensor
    friends_relation: Tensor
    supports: Adjacency

    def is_supported(self, weight: Tensor) -> Tensor:
        """For each edge between friends, whether a hyperedge of theirs has any weight."""
        total = self.supports.sum_by_target(weight.detach()[self.supports.source])
        return (total != 0)[self.friends_relation]


@per_graph
def _wire(
    user_in: Adj,
    item_in: Adj,
    supports: Adj,
    joins: Adj,
    all_users: int,
    all_items: int,
    num_hyperedges: int | None,
) -> _Wiring:
    edges = partial(sorted_edge_index, fused=is_fused(user_in))
    users = Adjacency.of(user_in, (all_users, num_hyperedges))
    items = Adjacency.of(item_in, (all_items, num_hyperedges))
    pairs = Adjacency.of(joins, (all_users, None))
    if not (pairs.in_degree == 2).all():
        raise ValueError("each relation must be joined by exactly two users")
    num_hyperedges, num_relations = max(users.size[1], items.size[1]), pairs.size[1]

    def pick(index: Tensor, total: int) -> tuple[Adjacency, Tensor]:
        kept, renumbered = index.unique(return_inverse=True)
        place = torch.arange(len(kept), device=kept.device)
        return Adjacency(kept, place, (total, len(kept))), renumbered

    pick_users, user = pick(torch.cat([users.source, pairs.by_target.other]), all_users)
    pick_items, item = pick(items.source, all_items)
    user, pair = user[: len(users.source)], user[len(users.source) :].view(-1, 2)
    num_users, num_items = pick_users.size[1], pick_items.size[1]
    friends, order = edges(pair.flatten(), pair.flip(1).flatten(), (num_users, num_users))
    member, hyperedge = torch.cat([user, item + num_users]), torch.cat([users.target, items.target])
    return _Wiring(
        counts=(num_users, num_items, num_hyperedges, num_relations),
        pick_users=pick_users,
        pick_items=pick_items,
        members=edges(member, hyperedge, (num_users + num_items, num_hyperedges))[0],
        to_users=edges(users.target, user, (num_hyperedges, num_users))[0],
        to_items=edges(items.target, item, (num_hyperedges, num_items))[0],
        friends=friends,
        friends_relation=order // 2,
        supports=Adjacency.of(supports, (num_hyperedges, num_relations)),
    )

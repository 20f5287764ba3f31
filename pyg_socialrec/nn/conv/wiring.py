"""The edges of each of SHGCN's steps, derived from a hypergraph's four kinds of edge."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.typing import Adj

from ...ops import Adjacency, is_fused, per_graph, require, sorted_edge_index


class Wiring(NamedTuple):
    """`members` leads from stacked users and items to hyperedges. `friends` has both directions
    of each relation, and `friends_relation` says which that is."""

    members: Tensor
    to_users: Tensor
    to_items: Tensor
    friends: Tensor
    friends_relation: Tensor
    supports: Adjacency

    def closeness(self, weight: Tensor) -> Tensor:
        """For each edge between friends, the summed weight of the hyperedges that hold both."""
        total = self.supports.sum_by_target(weight.index_select(0, self.supports.source))
        return total.index_select(0, self.friends_relation)


@per_graph
def wire(
    user_in: Adj, item_in: Adj, supports: Adj, joins: Adj, users: int, items: int, count: int | None
) -> Wiring:
    """`count` is the number of hyperedges, if it is known."""
    edges = partial(sorted_edge_index, fused=is_fused(user_in))
    user, item = Adjacency.of(user_in, (users, count)), Adjacency.of(item_in, (items, count))
    pairs, count = Adjacency.of(joins, (users, None)), max(user.size[1], item.size[1])
    two = (pairs.in_degree == 2).all()
    require(two, ValueError("each relation must be joined by exactly two users"))
    pair = pairs.by_target.other.view(-1, 2)
    friends, order = edges(pair.flatten(), pair.flip(1).flatten(), (users, users))
    member = torch.cat([user.source, item.source + users])
    return Wiring(
        members=edges(member, torch.cat([user.target, item.target]), (users + items, count))[0],
        to_users=edges(user.target, user.source, (count, users))[0],
        to_items=edges(item.target, item.source, (count, items))[0],
        friends=friends,
        friends_relation=order // 2,
        supports=Adjacency.of(supports, (count, pairs.size[1])),
    )

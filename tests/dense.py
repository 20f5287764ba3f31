"""The papers' equations with dense matrices and loops. They share only weights with the layers."""

import torch
from torch.nn.functional import leaky_relu


def affine(x, lin):
    return x @ lin.weight.T + (0 if lin.bias is None else lin.bias)


def incidence(edge_index, num_sources, num_targets):
    matrix = torch.zeros(num_targets, num_sources, dtype=torch.float64)
    for source, target in edge_index.T.tolist():
        matrix[target, source] += 1
    return matrix


def hyperedge_mean(conv, x, matrix, weight=None):
    matrix = matrix if weight is None else matrix * weight
    rows = [
        leaky_relu(affine(row @ x / row.sum(), conv.lin))
        if row.sum() > 0
        else x.new_zeros(conv.out_channels)
        for row in matrix
    ]
    return torch.stack(rows)


def relation_strength(conv, relation):
    first, _, second = conv.attention
    return affine(leaky_relu(affine(relation, first)), second)[..., 0]


def shgcn_layer(conv, user, item, hyperedges, weight=None):
    """`hyperedges` is a list of (users, items)."""
    holds_user = user.new_zeros(len(hyperedges), len(user))
    holds_item = user.new_zeros(len(hyperedges), len(item))
    for e, (users, items) in enumerate(hyperedges):
        holds_user[e, list(users)] = holds_item[e, list(items)] = 1
    members = torch.cat([holds_user, holds_item], dim=1)
    c = hyperedge_mean(conv.to_hyperedge, torch.cat([user, item]), members)
    social = []
    for u in range(len(user)):
        total = user.new_zeros(user.size(1))
        for v in range(len(user)):
            both = holds_user[:, u] * holds_user[:, v]
            if v != u and (both * (1 if weight is None else weight)).sum() > 0:
                relation = hyperedge_mean(conv.to_relation, c, both[None], weight)[0]
                total = total + relation_strength(conv.from_friends, relation) * user[v]
        social.append(leaky_relu(total))
    user = user + hyperedge_mean(conv.to_user, c, holds_user.T, weight) + torch.stack(social)
    item = item + hyperedge_mean(conv.to_item, c, holds_item.T, weight)
    return user / user.norm(dim=1, keepdim=True), item / item.norm(dim=1, keepdim=True)


def mlp(module, a, b):
    weight = torch.cat([module.left.weight, module.right.weight], dim=1)
    x = weight @ torch.cat([a, b]) + module.right.bias
    for layer in module.rest:
        x = affine(x.relu(), layer)
    return x


def attention_sum(conv, values, query):
    total = query.new_zeros(conv.lin.in_features)
    if values:
        w1 = torch.cat([conv.att_value.weight, conv.att_query.weight], dim=1)
        hidden = [(w1 @ torch.cat([v, query]) + conv.att_query.bias).relu() for v in values]
        logits = [conv.att_out.weight[0] @ h for h in hidden]
        prior = [] if conv.prior is None else [conv.prior]
        total = torch.stack(logits + prior).softmax(0)[: len(values)] @ torch.stack(values)
    return affine(total, conv.lin).relu()


def opinion_layer(conv, source, target, edges, opinion):
    """`edges` is a list of (source, target, level)."""
    rows = []
    for node, query in enumerate(target):
        values = [mlp(conv.mlp, source[s], opinion[r]) for s, t, r in edges if t == node]
        rows.append(attention_sum(conv, values, query))
    return torch.stack(rows)


def trust_layer(conv, source, target, edges):
    sets = [[source[s] for s, t in edges if t == node] for node in range(len(target))]
    return torch.stack([attention_sum(conv, *pair) for pair in zip(sets, target, strict=True)])


def graphrec(model, ratings, trust, user, item):
    """One rating, from lists of (user, item, rating) and (truster, trusted)."""
    p, q = model.user_embedding.weight, model.item_embedding.weight
    e, levels = model.opinion_embedding.weight, model.levels.tolist()
    own = opinion_layer(model.item_space, q, p, [(i, u, levels.index(r)) for u, i, r in ratings], e)
    z = opinion_layer(model.from_raters, p, q, [(u, i, levels.index(r)) for u, i, r in ratings], e)
    social = trust_layer(model.social_space, own, p, [(v, u) for u, v in trust if u != v])
    out = mlp(model.rating_mlp, mlp(model.user_mlp, own[user], social[user]), z[item])[0]
    return levels[0] + (out + 1) / 2 * (levels[-1] - levels[0])

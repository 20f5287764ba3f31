import dense
import pytest
import torch
from graphs import (
    assert_same_function,
    every_format,
    features,
    formatted,
    random_edges,
    rating_graph,
)
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from pyg_socialrec.nn import GraphRec, HyperedgeConv, OpinionConv, TrustConv

with_and_without_prior = pytest.mark.parametrize("prior", [False, True])
# Sorted by item and user. User 3 and item 3 have one rating; user 4 and item 4 have none.
RATINGS = [(0, 0, 1), (1, 0, 5), (2, 0, 3), (0, 1, 5), (1, 1, 5), (2, 2, 1), (3, 2, 3), (0, 3, 3)]
TRUST = [(0, 1), (1, 0), (0, 2), (2, 2), (3, 0), (4, 1)]


def triples(edges, level):
    return [(*pair, r) for pair, r in zip(edges.T.tolist(), level.tolist(), strict=True)]


def small_model(prior=False):
    return GraphRec(5, 5, [1, 3, 5], channels=8, prior=prior).double()


@every_format
@with_and_without_prior
def test_opinion_layer_equals_the_dense_formula(form, prior):
    conv = OpinionConv((3, 5), 6, opinion_channels=2, prior=prior).double()
    source, target, opinion = features(6, 3), features(8, 5), features(3, 2)
    edges, level = random_edges(6, 8, 20), torch.randint(3, (20,))
    out = conv((source, target), formatted(edges, (6, 8), form), opinion, level)
    expected = dense.opinion_layer(conv, source, target, triples(edges, level), opinion)
    assert_same_function(out, expected, [source, target, opinion, *conv.parameters()])
    torch.testing.assert_close(out[-1], conv.lin.bias.relu())


@every_format
@with_and_without_prior
def test_trust_layer_equals_the_dense_formula(form, prior):
    conv, edges = TrustConv((3, 5), 6, prior).double(), random_edges(6, 8, 20)
    x = features(6, 3), features(8, 5)
    out, (returned, alpha) = conv(x, formatted(edges, (6, 8), form), return_attention_weights=True)
    expected = dense.trust_layer(conv, *x, edges.T.tolist())
    assert_same_function(out, expected, [*x, *conv.parameters()])
    totals = torch.zeros(8).double().index_add(0, returned[1], alpha)[edges[1]]
    assert (totals < 1).all() if prior else torch.allclose(totals, torch.ones(20).double())


def test_opinions_may_be_given_per_edge():
    conv, x = OpinionConv(4, 4), (torch.randn(6, 4), torch.randn(8, 4))
    edges, opinion, level = random_edges(6, 8, 20), torch.randn(3, 4), torch.randint(3, (20,))
    torch.testing.assert_close(conv(x, edges, opinion[level]), conv(x, edges, opinion, level))


@every_format
@with_and_without_prior
@pytest.mark.parametrize("sharpness", [0, 1, 1e4])
def test_hiding_an_edge_equals_removing_it(form, prior, sharpness):
    """With equal weights, usual ones, and one that dominates; and for a target's only edge."""
    conv = OpinionConv(4, 6, 4, prior=prior).double()
    conv.att_out.weight.data *= sharpness
    source, target, opinion = features(6, 4), features(7, 4), features(3, 4)
    edges = torch.cat([random_edges(6, 6, 15), torch.tensor([[0], [5]])], dim=1)
    level, hide = torch.randint(3, (16,)), torch.randperm(16)
    (_, hidden), (_, alpha) = conv(
        (source, target), formatted(edges, (6, 7), form), opinion, level, hide, None, True
    )
    rows = triples(edges, level)
    expected = [
        dense.opinion_layer(conv, source, target, rows[:e] + rows[e + 1 :], opinion)[rows[e][1]]
        for e in hide.tolist()
    ]
    assert_same_function(hidden, torch.stack(expected), [source, opinion, *conv.parameters()])
    assert sharpness < 1e4 or alpha[:15].min() < 1e-20


def test_hiding_a_dominant_edge_is_exact_in_float32():
    conv, x, opinion = (
        OpinionConv(4, 6, 4),
        (torch.randn(5, 4), torch.randn(1, 4)),
        torch.randn(5, 4),
    )
    conv.att_out.weight.data *= 1e4
    edges = torch.stack([torch.arange(5), torch.zeros(5, dtype=torch.long)])
    (_, hidden), (_, alpha) = conv(x, edges, opinion, None, torch.arange(5), None, True)
    assert alpha.max() == 1
    keep = torch.arange(5) != alpha.argmax()
    torch.testing.assert_close(hidden[alpha.argmax()], conv(x, edges[:, keep], opinion[keep])[0])


@pytest.mark.parametrize("form", ["plain", "EdgeIndex"])
@with_and_without_prior
def test_model_equals_the_dense_formula_without_the_target(form, prior):
    model, data = small_model(prior), rating_graph(RATINGS, TRUST, 5, 5, form)
    expected = [
        dense.graphrec(model, [other for other in RATINGS if other != row], TRUST, *row[:2])
        for row in RATINGS
    ]
    assert_same_function(model.predict_hidden(data), torch.stack(expected), model.parameters())
    pairs = torch.tensor([[4, 0, 3], [4, 2, 0]])
    expected = [dense.graphrec(model, RATINGS, TRUST, *pair) for pair in pairs.T.tolist()]
    assert_same_function(model(data, pairs), torch.stack(expected), model.parameters())


@pytest.mark.parametrize("changed", range(len(RATINGS)))
def test_a_rating_does_not_reach_its_own_prediction(changed):
    model = small_model()
    user, item, rating = RATINGS[changed]
    other = [*RATINGS[:changed], (user, item, 1 if rating > 1 else 5), *RATINGS[changed + 1 :]]
    before, after = (
        model.predict_hidden(rating_graph(rows, [*TRUST, (user, user)][changed:], 5, 5))
        for rows in (RATINGS, other)
    )
    assert abs(before[changed] - after[changed]) < 1e-12
    assert (before - after).abs().max() > 1e-7


def test_predictions_stay_within_the_scale():
    model = small_model()
    model.rating_mlp.rest[-1].bias.data += 10
    assert model(rating_graph(RATINGS, [], 5, 5), torch.tensor([[4], [4]])).tolist() == [5]


class LargestTensor(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        out = func(*args, **(kwargs or {}))
        sizes = [x.numel() for x in tree_leaves(out) if isinstance(x, torch.Tensor)]
        self.size = max([self.size, *sizes])
        return out


@pytest.mark.parametrize("layer", ["opinion", "hyperedge"])
def test_a_hub_is_neither_cut_short_nor_padded_to(layer):
    target = torch.cat([torch.zeros(50_000), torch.arange(1, 501).repeat_interleave(3)]).long()
    size, source = (len(target), 501), features(len(target), 4)
    edges = formatted(torch.stack([torch.arange(len(target)), target]), size, "EdgeIndex")
    x, level = (source, features(501, 4)), torch.zeros_like(target)
    with LargestTensor() as largest:
        if layer == "opinion":
            out = OpinionConv(4, 8, 4, depth=1).double()(x, edges, features(1, 4), level)
        else:
            out = HyperedgeConv(4, 8).double()(x, edges)
        out[0].sum().backward()
    assert largest.size <= 2 * 8 * len(target)
    assert source.grad[:50_000].abs().sum(1).min() > 0

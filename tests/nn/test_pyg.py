"""The layers among PyG's and torch's other machinery."""

import copy
import pickle

import pytest
import torch
from graphs import HYPERGRAPH, formatted, hypergraph, random_edges
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.nn import HeteroConv

from pyg_socialrec import nn
from pyg_socialrec.transforms import AddHypergraph

TRIPLES = [([0, 1], [0]), ([1, 2], [2]), ([0, 1], [1])]
both_paths = pytest.mark.parametrize("form", ["plain", "EdgeIndex"])
LAYERS = ["hyperedge", "relation", "social", "shgcn", "opinion", "hidden opinion", "trust"]
every_layer = pytest.mark.parametrize("name", LAYERS)


def layer_and_input(name, form):
    x, edges = (
        (torch.randn(6, 8), torch.randn(9, 8)),
        formatted(random_edges(6, 9, 20), (6, 9), form),
    )
    graph, opinions = hypergraph(TRIPLES, 6, 9, form), (torch.randn(3, 8), torch.randint(3, (20,)))
    return {
        "hyperedge": (nn.HyperedgeConv(8, 8), (x, edges)),
        "relation": (nn.RelationConv(8, 8), (x, edges, torch.rand(6))),
        "social": (nn.SocialAttentionConv(8), (x, edges, torch.randn(20, 8))),
        "shgcn": (nn.SHGCNConv(8), (x, *(graph[edge_type].edge_index for edge_type in HYPERGRAPH))),
        "opinion": (nn.OpinionConv(8, 8), (x, edges, *opinions)),
        "hidden opinion": (
            nn.OpinionConv(8, 8, prior=True),
            (x, edges, *opinions, torch.arange(20)),
        ),
        "trust": (nn.TrustConv(8, 8), (x, edges)),
    }[name]


def outcome(layer, inputs, call=None):
    out = (layer if call is None else call)(*inputs)
    out = (out if isinstance(out, torch.Tensor) else torch.cat(out)).float()
    loss = (out * torch.linspace(-1, 1, out.numel()).view_as(out)).sum()
    return out, torch.autograd.grad(loss, list(layer.parameters()))


@every_layer
@both_paths
@pytest.mark.filterwarnings("ignore")  # The compiler warns about each break in its graph.
def test_compiled_layers_give_the_same(name, form):
    torch.compiler.reset()
    layer, inputs = layer_and_input(name, form)
    compiled = torch.compile(layer, backend="aot_eager")
    torch.testing.assert_close(
        outcome(layer, inputs, compiled), outcome(layer, inputs), atol=1e-4, rtol=1e-3
    )


@every_layer
@both_paths
def test_bfloat16_autocast_stays_close(name, form):
    layer, inputs = layer_and_input(name, form)
    out, gradients = outcome(layer, inputs, torch.autocast("cpu", torch.bfloat16)(layer.forward))
    torch.testing.assert_close(out, outcome(layer, inputs)[0], atol=0.05, rtol=0.05)
    assert all(gradient.isfinite().all() for gradient in gradients)


@every_layer
def test_layers_copy_pickle_and_train_after_inference_mode(name):
    layer, inputs = layer_and_input(name, "EdgeIndex")
    with torch.inference_mode():
        layer(*inputs)
    for other in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        torch.testing.assert_close(outcome(other, inputs), outcome(layer, inputs))


@pytest.mark.filterwarnings("ignore:There exist node types")
def test_layers_run_under_hetero_conv():
    rated, trusts, holds = (
        ("item", "rated", "user"),
        ("user", "trusted", "user"),
        ("item", "in", "share"),
    )
    convs = {rated: nn.OpinionConv(8, 8), trusts: nn.TrustConv(8, 8), holds: nn.HyperedgeConv(8, 8)}
    x = {"user": torch.randn(5, 8), "item": torch.randn(7, 8), "share": torch.empty(9, 0)}
    edges = {name: random_edges(len(x[name[0]]), len(x[name[2]]), 10) for name in convs}
    opinion = torch.randn(10, 8)
    out = HeteroConv(convs)(x, edges, opinion_dict={rated: opinion})
    own = convs[rated]((x["item"], x["user"]), edges[rated], opinion)
    torch.testing.assert_close(out["user"], own + convs[trusts](x["user"], edges[trusts]))
    torch.testing.assert_close(out["share"], convs[holds](x["item"], edges[holds], size=(7, 9)))


@pytest.mark.parametrize(
    "layer", [nn.HyperedgeConv, nn.TrustConv, nn.OpinionConv, nn.SocialAttentionConv]
)
def test_batched_homogeneous_graphs_equal_the_graphs_apart(layer):
    per_edge = layer in (nn.OpinionConv, nn.SocialAttentionConv)
    conv = layer(8) if layer is nn.SocialAttentionConv else layer(8, 8)
    graphs = [Data(torch.randn(n, 8), random_edges(n, n, 6), torch.randn(6, 8)) for n in (4, 7)]
    *apart, together = (
        conv(graph.x, graph.edge_index, *([graph.edge_attr] if per_edge else []))
        for graph in (*graphs, Batch.from_data_list(graphs))
    )
    torch.testing.assert_close(together, torch.cat(apart))


def test_the_transform_gives_what_the_layer_needs():
    data = HeteroData(person={"x": torch.randn(6, 8)}, product={"x": torch.randn(9, 8)})
    data.triples = torch.tensor([[0, 1, 0], [2, 1, 2], [1, 0, 1], [1, 0, 0], [3, 3, 4]]).T
    out, conv = AddHypergraph(user="person", item="product")(data), nn.SHGCNConv(8)
    x, renamed = (data["person"].x, data["product"].x), {"user": "person", "item": "product"}
    edges = [out[renamed.get(source, source), *rest].edge_index for source, *rest in HYPERGRAPH]
    expected = conv(x, *(hypergraph(TRIPLES, 6, 9)[name].edge_index for name in HYPERGRAPH))
    torch.testing.assert_close(conv(x, *edges), expected)
    assert "hyperedge" not in data.node_types
    with pytest.raises(IndexError, match="but there are 9"):
        AddHypergraph(torch.tensor([[0], [1], [9]]), "person", "product")(data)

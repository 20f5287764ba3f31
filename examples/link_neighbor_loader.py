"""GraphRec on batches from PyG's `LinkNeighborLoader`, on synthetic ratings.

The loader needs a compiled extra: `torch_sparse` or `pyg_lib`.
"""

import sys

import torch
from torch_geometric.data import HeteroData
from torch_geometric.loader import LinkNeighborLoader
from torch_geometric.typing import WITH_PYG_LIB, WITH_TORCH_SPARSE

from pyg_socialrec import SocialData, synthetic
from pyg_socialrec.nn import GraphRec
from pyg_socialrec.schema import INTERACTS, TRUSTS

if not (WITH_TORCH_SPARSE or WITH_PYG_LIB):
    sys.exit("First run: pip install --no-build-isolation torch_scatter torch_sparse")

torch.manual_seed(0)
data = SocialData.from_tables(**synthetic.reviews())
size, rated = (data["user"].num_nodes, data["item"].num_nodes), data[INTERACTS]

# The loader follows edges backwards, so it needs them reversed to reach histories and friends.
graph = HeteroData(user={"num_nodes": size[0]}, item={"num_nodes": size[1]})
graph[INTERACTS].edge_index = rated.edge_index.as_tensor()
graph["item", "rated_by", "user"].edge_index = rated.edge_index.as_tensor().flip(0)
graph["user", "trusted_by", "user"].edge_index = data[TRUSTS].edge_index.as_tensor().flip(0)
pairs = INTERACTS, graph[INTERACTS].edge_index
loader = LinkNeighborLoader(graph, [10, 5], pairs, rated.rating, batch_size=1024, shuffle=True)

model = GraphRec(*size, levels=[1, 2, 3, 4, 5], channels=16)
# Batches give these sparse gradients.
tables = [model.user_embedding.weight, model.item_embedding.weight]
layers = [p for p in model.parameters() if all(p is not table for table in tables)]
optimizers = torch.optim.SparseAdam(tables, lr=0.01), torch.optim.Adam(layers, lr=0.01)


def without_targets(batch):
    """The sampled ratings and links, less the ratings that are to be predicted."""
    ahead, back = batch[INTERACTS], batch["item", "rated_by", "user"]
    part = HeteroData(user=dict(batch["user"]), item=dict(batch["item"]))
    edges = torch.cat([ahead.edge_index, back.edge_index.flip(0)], dim=1)
    ids = torch.cat([ahead.e_id, back.e_id])
    kept = torch.cat([torch.ones_like(ahead.e_id, dtype=bool), ~torch.isin(back.e_id, ahead.e_id)])
    kept &= ~torch.isin(ids, ahead.input_id)
    part[INTERACTS].edge_index, part[INTERACTS].rating = edges[:, kept], rated.rating[ids[kept]]
    part[TRUSTS].edge_index = batch["user", "trusted_by", "user"].edge_index.flip(0)
    return part


for epoch in range(1, 6):
    losses = []
    for batch in loader:
        predicted = model(without_targets(batch), batch[INTERACTS].edge_label_index)
        loss = (predicted - batch[INTERACTS].edge_label).square().mean()
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        losses.append(loss.item())
    print(f"epoch {epoch}: loss {sum(losses) / len(losses):.3f}")

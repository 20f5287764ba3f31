"""SHGCN from its layers, in a training loop of your own, on a synthetic shop.

For the paper's data, use `pyg_socialrec.datasets.Beidian()[0]` as `data`.
"""

import torch

from pyg_socialrec import SocialData, synthetic
from pyg_socialrec.evaluation import evaluate_vectors
from pyg_socialrec.nn import SHGCNConv, UnseenSampler, bpr_loss
from pyg_socialrec.schema import INTERACTS, ITEM_IN, JOINS, SUPPORTS, USER_IN


class Model(torch.nn.Module):
    def __init__(self, num_users, num_items, channels=32, num_layers=2):
        super().__init__()
        self.user = torch.nn.Parameter(0.03 * torch.randn(num_users, channels))
        self.item = torch.nn.Parameter(0.03 * torch.randn(num_items, channels))
        self.convs = torch.nn.ModuleList(SHGCNConv(channels) for _ in range(num_layers))

    def forward(self, data):
        edges = [data[name].edge_index for name in (USER_IN, ITEM_IN, SUPPORTS, JOINS)]
        layers = [(self.user, self.item)]
        for conv in self.convs:
            layers.append(conv(layers[-1], *edges))
        return [torch.cat(side, dim=1) for side in zip(*layers, strict=True)]


torch.manual_seed(0)
data = SocialData.from_tables(**synthetic.shop()).split("random", seed=0)
size = data["user"].num_nodes, data["item"].num_nodes
rows = data[INTERACTS].edge_index.as_tensor()
model, unseen = Model(*size), UnseenSampler(rows, size)
optimizer = torch.optim.Adam(model.parameters(), lr=0.005)

for epoch in range(1, 41):
    for users, items in rows[:, torch.randperm(rows.size(1))].split(4096, dim=1):
        negatives = unseen(users, 8, seed=int(torch.randint(2**31, ())))
        loss = bpr_loss(*model(data), users, torch.cat([items[:, None], negatives], dim=1), l2=1e-3)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    if epoch % 10 == 0:
        ndcg = evaluate_vectors(*model(data), data, "val")["ndcg@10"]
        print(f"epoch {epoch}: loss {loss.item():.3f}, validation NDCG@10 {ndcg:.3f}")

print(f"test NDCG@10 {evaluate_vectors(*model(data), data, 'test')['ndcg@10']:.3f}")

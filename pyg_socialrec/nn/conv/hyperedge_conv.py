from torch import Tensor, nn
from torch.nn.functional import leaky_relu_
from torch_geometric.typing import Adj, OptPairTensor, OptTensor, Size

from ...ops import safe_reciprocal
from .base import WeightedSumConv, unpack


class HyperedgeConv(WeightedSumConv):
    r"""The mean between hyperedges and their members, from `"Inhomogeneous Social Recommendation
    with Hypergraph Convolutional Networks" <https://arxiv.org/abs/2111.03344>`_.

    .. math::
        \mathbf{x}'_i = \mathrm{LeakyReLU}\left(\mathbf{W}
        \frac{\sum_{j \in \mathcal{N}(i)} w_j \mathbf{x}_j}{\sum_{j \in \mathcal{N}(i)} w_j}
        + \mathbf{b}\right)

    Edges from members to hyperedges embed the hyperedges. The reversed edges give each member its
    message, and :math:`w` then weighs the hyperedges. A target with no source, or with sources of
    weight zero only, gets zero rather than :math:`\mathrm{LeakyReLU}(\mathbf{b})`.

    Args:
        in_channels: Size of each source's features.
        out_channels: Size of each target's output.
        bias: Whether to learn :math:`\mathbf{b}`.

    Shapes:
        - **input:** features :math:`(|\mathcal{V}_s|, F_{in})`, alone or paired with the targets'
          (only counted), edges :math:`(2, |\mathcal{E}|)`, non-negative weights
          :math:`(|\mathcal{V}_s|)` *(optional)*
        - **output:** :math:`(|\mathcal{V}_t|, F_{out})`
    """

    def __init__(self, in_channels: int, out_channels: int, bias: bool = True) -> None:
        super().__init__()
        self.in_channels, self.out_channels = in_channels, out_channels
        self.lin = nn.Linear(in_channels, out_channels, bias=bias)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.lin.reset_parameters()

    def forward(
        self,
        x: Tensor | OptPairTensor,
        edge_index: Adj,
        weight: OptTensor = None,
        size: Size = None,
    ) -> Tensor:
        source, _, view = unpack(x, edge_index, size)
        if weight is None:
            alpha, reached = view.mean_weight(source.dtype), view.reached
        else:
            if weight.shape != (len(source),):
                raise ValueError(f"expected {len(source)} weights, not {list(weight.shape)}")
            alpha = weight.to(source.dtype).index_select(0, view.source)
            total = view.sum_by_target(alpha)
            alpha = alpha * safe_reciprocal(total).index_select(0, view.target)
            reached = (total != 0).unsqueeze(1)
        # A mean commutes with the affine map: take the cheaper order.
        if view.size[0] < view.size[1]:
            out = self.weighted_sum(self.lin(source), edge_index, view, alpha)
        else:
            out = self.lin(self.weighted_sum(source, edge_index, view, alpha))
        out = leaky_relu_(out)
        return out if reached is None else out * reached

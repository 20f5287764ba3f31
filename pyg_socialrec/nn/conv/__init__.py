"""Message-passing layers. They take tensors and edges, and know nothing of tables or files."""

from .hyperedge_conv import HyperedgeConv
from .opinion_conv import OpinionConv
from .relation_conv import RelationConv
from .shgcn_conv import SHGCNConv
from .social_attention_conv import SocialAttentionConv
from .trust_conv import TrustConv

__all__ = [
    "HyperedgeConv",
    "OpinionConv",
    "RelationConv",
    "SHGCNConv",
    "SocialAttentionConv",
    "TrustConv",
]

"""Layers, models and losses."""

from .conv import (
    HyperedgeConv,
    OpinionConv,
    RelationConv,
    SHGCNConv,
    SocialAttentionConv,
    TrustConv,
)
from .embedding import NodeEmbedding
from .losses import bpr_loss, score_candidates
from .models import SHGCN, GraphRec

__all__ = [
    "SHGCN",
    "GraphRec",
    "HyperedgeConv",
    "NodeEmbedding",
    "OpinionConv",
    "RelationConv",
    "SHGCNConv",
    "SocialAttentionConv",
    "TrustConv",
    "bpr_loss",
    "score_candidates",
]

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
from .models import SHGCN, CosineRanker, GraphRec, GraphRecPlus, LightGCN, SHGCNPlus

__all__ = [
    "SHGCN",
    "CosineRanker",
    "GraphRec",
    "GraphRecPlus",
    "HyperedgeConv",
    "LightGCN",
    "NodeEmbedding",
    "OpinionConv",
    "RelationConv",
    "SHGCNConv",
    "SHGCNPlus",
    "SocialAttentionConv",
    "TrustConv",
    "bpr_loss",
    "score_candidates",
]

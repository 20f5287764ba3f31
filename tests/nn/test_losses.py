import math

import pytest
import torch
from graphs import assert_same_function, features

from pyg_socialrec.nn.losses import bpr_loss, score_candidates, squared_norms


def test_bpr_by_hand():
    expected = (math.log(1 + math.exp(-1)) + math.log(2)) / 2
    assert bpr_loss(torch.tensor([[1.0, 0.0, 1.0]])).item() == pytest.approx(expected)


def test_a_margin_of_minus_200_has_a_finite_loss_and_gradient():
    scores = torch.tensor([[-100.0, 100.0]], requires_grad=True)
    loss = bpr_loss(scores)
    loss.backward()
    assert loss.item() == 200
    assert scores.grad.tolist() == [[-1, 1]]


def test_scores_and_penalty_equal_their_gathered_forms():
    user, item = features(4, 3), features(6, 3)
    users, candidates = torch.randint(4, (9,)), torch.randint(6, (9, 5))
    expected = (user[users, None] * item[candidates]).sum(2)
    assert_same_function(score_candidates(user, item, users, candidates), expected, [user, item])
    assert_same_function(squared_norms(item, candidates), item[candidates].square().sum(), [item])

import copy

import pytest
import torch

from thenar_export.training.muon import Muon


def test_steps_agree_with_pytorchs_own_on_a_matrix():
    torch.manual_seed(0)
    start = torch.randn(16, 8, 3, 3)
    kernel, matrix = start.clone(), start.flatten(1).clone()
    ours = Muon([kernel], learning_rate=0.01, weight_decay=0.1)
    theirs = torch.optim.Muon([matrix], 0.01, 0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        kernel.grad = torch.randn_like(kernel)
        matrix.grad = kernel.grad.flatten(1).clone()
        ours.step()
        theirs.step()
        ours.load_state_dict(copy.deepcopy(ours.state_dict()))
    # PyTorch's rounds to bfloat16.
    error = (kernel.flatten(1) - matrix).norm() / (kernel - start).norm()
    assert error.item() == pytest.approx(0, abs=0.05)

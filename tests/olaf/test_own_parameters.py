import numpy as np
import pytest
import torch
from torch import nn

from olaf import InputError
from olaf.own.parameters import Parameters


class Awkward(nn.Module):
    def __init__(self):
        super().__init__()
        self.transposed = nn.Parameter(torch.randn(2, 3).T)
        self.tied = self.transposed
        self.narrow = nn.Parameter(torch.randn(2, dtype=torch.bfloat16))
        self.wide = nn.Parameter(torch.randn((), dtype=torch.float64))
        self.frozen = nn.Parameter(torch.randn(4), requires_grad=False)
        self.register_buffer("noise", torch.randn(3))
        self.words = nn.Embedding(2, 2, sparse=True)


def test_weights_go_in_and_out_whatever_their_dtype_layout_or_ties():
    module, weights = Awkward(), np.arange(13, dtype=np.float32)
    frozen, parameters = module.frozen.clone(), Parameters(module)
    parameters.assign(weights)
    assert module.tied.tolist() == [[0, 1], [2, 3], [4, 5]]
    assert (module.narrow.dtype, module.wide.item()) == (torch.bfloat16, 8)
    assert torch.equal(module.frozen, frozen)
    assert parameters.weights().tolist() == weights.tolist()


def test_a_gradient_lines_up_with_the_weights_and_is_zero_where_the_loss_did_not_reach():
    module = Awkward()
    (3 * module.tied[0, 1] + 5 * module.words(torch.tensor(1)).sum()).backward()
    assert Parameters(module).gradient().tolist() == [0, 3, *[0] * 9, 5, 5]


def test_a_forgotten_backward_is_named():
    with pytest.raises(InputError, match="backward"):
        Parameters(Awkward()).gradient()


def test_frozen_parameters_and_buffers_come_from_the_served_module(tmp_path):
    served, joining = Awkward(), Awkward()
    Parameters(served).save_layout(tmp_path / "module.pt")
    Parameters(joining).adopt_layout(tmp_path / "module.pt")
    assert torch.equal(joining.frozen, served.frozen)
    assert torch.equal(joining.noise, served.noise)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (nn.Linear(3, 2, bias=False), r"shape \[2, 3\] where .* shape \[3, 2\]"),
        (nn.Linear(2, 3), "'bias' of shape .* has no more"),
    ],
)
def test_a_module_that_is_laid_out_otherwise_is_refused(tmp_path, other, message):
    Parameters(nn.Linear(2, 3, bias=False)).save_layout(tmp_path / "module.pt")
    with pytest.raises(InputError, match=message):
        Parameters(other).adopt_layout(tmp_path / "module.pt")


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (nn.Linear, "pass an instance"),
        (nn.Linear(1, 1).requires_grad_(False), "no trainable parameter"),
        (nn.LazyLinear(1), "no values yet"),
        (nn.Linear(1, 1, device="meta"), "no values yet"),
        (nn.Linear(1, 1, dtype=torch.complex64), "complex"),
        (nn.Sequential(nn.BatchNorm1d(1)), "'0' keeps running statistics"),
    ],
)
def test_what_cannot_be_shared_is_refused(module, message):
    with pytest.raises(InputError, match=message):
        Parameters(module)


def test_a_batch_norm_in_eval_mode_is_accepted():
    assert len(Parameters(nn.BatchNorm1d(3).eval()).weights()) == 6

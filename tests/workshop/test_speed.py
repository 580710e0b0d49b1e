"""Each shortcut of the training loop gives what the plain way gives."""

import numpy as np
import pytest
import torch
from torch import nn

from edge.workshop.networks import open_network
from edge.workshop.optimizers import optimizers_for, orthogonal
from edge.workshop.recipe import Design
from edge.workshop.speed import fast_precision


@pytest.mark.parametrize("name", ["yolo12n-lc", "yolo12n-lightconv"])
def test_a_yolo_learns_the_function_that_is_exported(name):
    torch.manual_seed(0)
    network = open_network(Design(network=name, untrained=True, size=64), ["a", "b", "c"]).double()
    norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
    for norm in norms:
        nn.init.uniform_(norm.weight, 1, 2)
        nn.init.normal_(norm.bias)
        nn.init.normal_(norm.running_mean, std=0.1)
        nn.init.uniform_(norm.running_var, 0.5, 2)
    pixels = 255 * torch.rand(2, 64, 64, 3).double()
    exported = network.eval()(pixels)
    network.train()
    for norm in norms:
        norm.eval()
    torch.testing.assert_close(network(pixels), exported, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("side", [1, 2, 3, 8])
@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (3, 2), (5, 2), (7, 1)])
def test_depthwise_layers_give_the_plain_results_and_gradients(side, kernel, stride):
    torch.manual_seed(0)
    layer = nn.Conv2d(8, 8, kernel, stride, kernel // 2, groups=8)
    maps = torch.randn(2, 8, side, side)
    with fast_precision(layer, maps.device):
        quick = layer(maps).float()
    got, wanted = (
        (each, *torch.autograd.grad(each.sum(), layer.weight)) for each in (quick, layer(maps))
    )
    torch.testing.assert_close(got, wanted, rtol=0.02, atol=0.1)


@pytest.mark.parametrize("shape", [(32, 100), (100, 32)])
def test_muons_step_is_near_the_polar_factor(shape):
    matrix = np.random.default_rng(0).normal(size=shape) * np.geomspace(1, 10, shape[1])
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    step = orthogonal(torch.tensor(matrix)[None])[0].numpy() / np.sqrt(max(shape))
    assert np.linalg.norm(step - left @ right, 2) < 0.35


def test_muon_fits_a_convolution_and_its_bias():
    torch.manual_seed(0)
    wanted, layer, maps = nn.Conv2d(16, 32, 3), nn.Conv2d(16, 32, 3), torch.randn(16, 16, 8, 8)
    optimizers = optimizers_for("muon", layer.parameters(), 0.01)
    for _ in range(100):
        (layer(maps) - wanted(maps).detach()).square().mean().backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
    torch.testing.assert_close(layer.state_dict(), wanted.state_dict(), rtol=0, atol=0.02)

"""The matcher's path for a GPU, with PyTorch on the CPU standing in."""

from dataclasses import replace

import numpy as np
import pytest

import thenar
from conftest import OTHER_HAND, PALM, SAME_HAND, STRANGER
from thenar.matching import scoring
from thenar.template.packing import without, without_detail

pytest.importorskip("torch")
pytest.importorskip("cuda.bindings")
import torch

from thenar_export.runtime import TorchRuntime


@pytest.fixture(scope="module")
def hands():
    whole = [thenar.embed(path) for path in (PALM, SAME_HAND, OTHER_HAND, STRANGER)]
    return [*whole, without(whole[0], ["palm"]), without_detail(whole[1])]


@pytest.fixture
def offer(monkeypatch):
    def install(device="cpu", **changes):
        monkeypatch.setattr(TorchRuntime, "_device_of", lambda _: torch.device(device))
        monkeypatch.setattr(TorchRuntime, "_memory_bytes", lambda _: 8 << 30)
        library = replace(TorchRuntime.array_library(), **changes)
        monkeypatch.setattr(scoring, "gpu_library", lambda pairs: library)
        return library

    return install


@pytest.mark.parametrize("which", ["same", "opposite"])
def test_pytorch_gives_what_numpy_does(hands, offer, which, caplog):
    expected, fetched = thenar.score_matrix(hands[1:], hands, hands=which), []
    offer(registered=(2, 3), to_host=lambda values: fetched.append(values.shape) or values.numpy())
    assert thenar.score_matrix(hands[1:], hands, hands=which) == pytest.approx(expected, abs=2e-3)
    assert (4, 5, 1) in fetched and not caplog.records


def test_no_array_is_left_on_the_host(hands, offer):
    """PyTorch's meta device, like a GPU, refuses to mix its tensors with the host's."""
    library = offer("meta", to_host=lambda values: np.zeros(values.shape, np.float32))
    assert scoring._filled(hands, hands, "elastic", "same", ["hand"], library).shape == (1, 6, 6)


def out_of_memory(values):
    raise torch.OutOfMemoryError("out of memory")


@pytest.mark.parametrize("to_host", [lambda values: values.numpy() / 2, out_of_memory])
def test_a_gpu_that_is_wrong_or_fails_leaves_it_to_the_cpu(hands, offer, to_host, caplog):
    expected = thenar.score_matrix(hands, hands)
    offer(to_host=to_host)
    np.testing.assert_array_equal(thenar.score_matrix(hands, hands), expected)
    assert "matching on the CPU" in caplog.text

"""What differs among the GPU back ends: who runs the networks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from thenar.backends import Tensors
from thenar.backends.nvidia.driver import Array, Gpu, Work
from thenar.backends.nvidia.kernels import Kernels
from thenar.backends.reference import Reference, gpu_precision, require, tolerance
from thenar.errors import BackendError
from thenar.model.bundle import GRAPHS, Bundle, Precision

Arrays = dict[str, Array]

REGIONS = GRAPHS["aligner"][1]
"""The names of the tensors that the aligner gives."""
# Odd, so that a wrong stride between items shows.
_CHECKED_BATCH = 3


class SearchSize(NamedTuple):
    """A range of the detector's inputs. Sizes are (width, height) in pixels."""

    usual: tuple[int, int]
    largest: tuple[int, int]
    cost: int
    """How many places of a batch one search takes."""

    def batch(self, capacity: int) -> int:
        return max(capacity // self.cost, 1)


# Photos of every size that Thenar reads fall in these, so TensorRT needs only so many engines.
SEARCH_SIZES = (
    SearchSize(usual=(128, 128), largest=(256, 256), cost=1),
    SearchSize(usual=(1200, 912), largest=(1280, 1280), cost=32),
    SearchSize(usual=(2048, 1360), largest=(10240, 5120), cost=4096),
    SearchSize(usual=(1360, 2048), largest=(5120, 10240), cost=4096),
)


def search_size_for(width: int, height: int) -> SearchSize:
    for size in SEARCH_SIZES:
        if width <= size.largest[0] and height <= size.largest[1]:
            return size
    raise BackendError(f"a search of {width} x {height} pixels is too large for the GPU")


@dataclass(frozen=True)
class Setup:
    gpu: Gpu
    bundle: Bundle
    precision: Precision
    reference: Reference
    batch: int
    """The most crops that a graph takes at once."""

    @property
    def region_type(self) -> type[np.floating]:
        """Of what the aligner passes to the describers."""
        return np.float32 if self.precision == "fp32" else np.float16

    @cached_property
    def example_outputs(self) -> dict[str, Tensors]:
        """One item of each graph's outputs, in the types that they have on the GPU."""
        return {graph: self.typed(self.reference.outputs(graph)) for graph in self.bundle.graphs}

    def typed(self, tensors: Tensors) -> Tensors:
        regions = tensors.keys() & REGIONS
        return tensors | {name: tensors[name].astype(self.region_type) for name in regions}


class Runtime(Protocol):
    """Made from a `Setup`, with all that is slow done then. Called with the GPU current."""

    details: str
    channels_last: bool
    """How the regions lie in memory between the aligner and the describers."""

    def bind(
        self, kernels: Kernels, graph: str, inputs: Arrays, outputs: Arrays, *, lasting: bool
    ) -> Work:
        """One of the bundle's graphs on these very arrays, on the kernels' stream.

        Unless it is `lasting`, the work is good only until the stream's next `bind` of this graph.
        """

    def capture(self, kernels: Kernels, work: Work) -> Work:
        """The same lasting work, made cheap to repeat. The caller keeps `work` alive."""


def verify(
    setup: Setup, runtime: Runtime, kernels: Kernels, graph: str, batch: int = _CHECKED_BATCH
) -> None:
    """Raises BackendError unless the graph gives the reference's outputs for its inputs."""
    stream, batch = kernels.stream, min(batch, setup.batch)

    def as_stored(name: str, item: NDArray[Any]) -> NDArray[Any]:
        if name in REGIONS and runtime.channels_last:
            item = np.moveaxis(item, -3, -1).reshape(item.shape)
        return np.stack([item] * batch)

    given = setup.typed(setup.reference.inputs(setup.bundle, graph))
    expected = {name: as_stored(name, item) for name, item in setup.example_outputs[graph].items()}
    inputs = {name: stream.put(as_stored(name, item)) for name, item in given.items()}
    outputs = {name: stream.put(np.zeros_like(values)) for name, values in expected.items()}
    work = runtime.bind(kernels, graph, inputs, outputs, lasting=True)
    work()
    actual = {name: stream.get(array) for name, array in outputs.items()}
    precision = gpu_precision(setup.bundle, graph, setup.precision)
    require(f"the {graph}", actual, expected, tolerance(setup.bundle, graph, precision))

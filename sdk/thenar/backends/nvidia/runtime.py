"""What differs among the GPU back ends: who runs the networks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from thenar.backends.nvidia.driver import Array, Gpu, Work
from thenar.backends.nvidia.kernels import Kernels
from thenar.backends.reference import Reference, require, tolerance
from thenar.model.bundle import Bundle, Precision

# Odd, so that a wrong stride between items shows.
_CHECKED_BATCH = 3
# A larger search, of a panorama or for a small hand, runs one photo at a time.
LARGEST_BATCHED = 256


@dataclass(frozen=True)
class Setup:
    gpu: Gpu
    bundle: Bundle
    precision: Precision
    reference: Reference
    batch: int

    @property
    def region_type(self) -> type[np.floating]:
        """Of what the aligner passes to the embedder."""
        return np.float32 if self.precision == "fp32" else np.float16


class Runtime(Protocol):
    """Made from a `Setup`. Called with the GPU current, by one thread a stream."""

    details: str
    channels_last: bool
    """How the regions lie in memory between the aligner and the embedder."""

    def bind(
        self, kernels: Kernels, graph: str, inputs: Sequence[Array], outputs: Sequence[Array]
    ) -> Work:
        """One of the bundle's graphs on these very arrays, on the kernels' stream."""

    def capture(self, kernels: Kernels, work: Work) -> Work:
        """The same work, made cheap to repeat. The caller keeps `work` alive."""


def verify(
    setup: Setup, runtime: Runtime, kernels: Kernels, graph: str, batch: int = _CHECKED_BATCH
) -> None:
    """Raises unless the graph gives the reference's outputs for the reference's inputs."""
    given, expected = setup.reference.inputs(graph), setup.reference.outputs(graph)
    regions = given if graph in setup.bundle.describers else expected if graph == "aligner" else []
    for n, region in enumerate(regions):
        laid_out = np.moveaxis(region, -3, -1) if runtime.channels_last else region
        regions[n] = laid_out.reshape(region.shape).astype(setup.region_type)
    stream, batch = kernels.stream, min(batch, setup.batch)
    inputs = [stream.put(np.stack([array] * batch)) for array in given]
    outputs = [stream.put(np.stack([array * np.nan] * batch)) for array in expected]
    work = runtime.bind(kernels, graph, inputs, outputs)
    replay = runtime.capture(kernels, work)
    replay()
    allowed = tolerance(setup.bundle, graph, setup.precision)
    require(f"the {graph}", [stream.get(array) for array in outputs], expected, allowed)

"""ONNX Runtime on the CPU."""

from typing import Any

from thenar.backends import Cells
from thenar.bundle import GRAPHS, Bundle, Precision
from thenar.geometry import Floats
from thenar.image import Pixels

# The others gain little, and the embedder's float sums would depend on the number of threads.
_THREADED = ("finder", "localizer")


class CpuBackend:
    def __init__(self, bundle: Bundle, precision: Precision, threads: int) -> None:
        self._finder, self._localizer, self._aligner, self._embedder = (
            open_session(bundle.graph(name, precision), threads if name in _THREADED else 1)
            for name in GRAPHS
        )

    def find(self, photos: Pixels) -> Floats:
        cells: Floats = self._finder.run(None, {"photos": photos})[0]
        return cells

    def localize(self, crops: Pixels) -> tuple[Floats, Floats]:
        keypoints, seen = self._localizer.run(None, {"crops": crops})
        return keypoints, seen

    def describe(self, crops: Pixels, keypoints: Floats) -> tuple[Cells, Cells]:
        palms, digits = self._aligner.run(None, {"crops": crops, "keypoints": keypoints})
        outputs = self._embedder.run(None, {"palms": palms, "digits": digits})
        return Cells(*outputs[:3]), Cells(*outputs[3:])


def open_session(graph: bytes, threads: int) -> Any:
    import onnxruntime  # Slow to import, and matching stored templates does without it.

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Each graph has its own threads: left spinning, they take the cores from the next graph's.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

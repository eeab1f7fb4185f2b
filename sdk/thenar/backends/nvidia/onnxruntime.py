"""The `cuda` back end's runtime: onnxruntime-gpu, reading and writing our arrays in place."""

from typing import Any
from weakref import WeakKeyDictionary

import onnxruntime

from thenar.backends.nvidia.driver import Stream, Work
from thenar.backends.nvidia.graphs import derive
from thenar.backends.nvidia.kernels import Kernels
from thenar.backends.nvidia.runtime import Arrays, Setup
from thenar.errors import BackendError, UnavailableError

PROVIDER = "CUDAExecutionProvider"


class OnnxRuntime:
    channels_last = False

    def __init__(self, setup: Setup) -> None:
        if PROVIDER not in onnxruntime.get_available_providers():
            raise UnavailableError("this is not onnxruntime-gpu; `thenar doctor` has the swap")
        # Finds the CUDA and cuDNN libraries that pip installed.
        onnxruntime.preload_dlls()
        self._setup = setup
        self._sessions: WeakKeyDictionary[Stream, dict[str, Any]] = WeakKeyDictionary()
        self.details = f"onnxruntime-gpu {onnxruntime.__version__}, aligning with the fused kernel"

    def bind(
        self, kernels: Kernels, graph: str, inputs: Arrays, outputs: Arrays, *, lasting: bool
    ) -> Work:
        if graph == "aligner":
            return kernels.sample(inputs, outputs)
        sessions = self._sessions.setdefault(kernels.stream, {})
        if graph not in sessions:
            sessions[graph] = self._session(graph, kernels.stream)
        session = sessions[graph]
        binding, device = session.io_binding(), self._setup.gpu.number
        for arrays, bind in ((inputs, binding.bind_input), (outputs, binding.bind_output)):
            for name, array in arrays.items():
                bind(name, "cuda", device, array.dtype.type, array.shape, array.address)
        options = onnxruntime.RunOptions()
        options.add_run_config_entry("disable_synchronize_execution_providers", "1")
        return lambda: session.run_with_iobinding(binding, options)

    def capture(self, kernels: Kernels, work: Work) -> Work:
        # It works out shapes on the CPU as it goes, which a CUDA graph cannot hold.
        return work

    def _session(self, graph: str, stream: Stream) -> Any:
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 3, 1
        provider = {
            "device_id": str(self._setup.gpu.number),
            "user_compute_stream": str(stream.handle),
            "cudnn_conv_algo_search": "HEURISTIC",
            "use_tf32": "0",
        }
        content = derive(self._setup.bundle, graph, self._setup.precision)
        session = onnxruntime.InferenceSession(
            content, options, providers=[(PROVIDER, provider)], enable_fallback=False
        )
        # Without CUDA's libraries it takes the CPU, and does not raise.
        if PROVIDER not in session.get_providers():
            raise BackendError("onnxruntime-gpu cannot load CUDA or cuDNN; see `thenar doctor`")
        return session

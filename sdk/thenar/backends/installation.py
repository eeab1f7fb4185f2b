"""What is installed for the GPU, what is wrong with it, and the fix for each."""

import platform
from collections.abc import Iterator
from importlib import import_module, metadata, util
from pathlib import Path
from typing import NamedTuple

from thenar.errors import BackendError

_CUDA_SWAP = (
    "pip uninstall -y onnxruntime onnxruntime-gpu && "
    'pip install "onnxruntime-gpu[cuda,cudnn]==1.28.*"'
)
_BINDINGS_WITH_ONE_GPU = ("13.2.", "13.3.")
_PLUGIN_BUILD = "in a clone, with nvcc and TensorRT's headers: THENAR_PLUGIN=1 pip install ."


class Finding(NamedTuple):
    name: str
    state: str
    fix: str = ""


def findings(device: int = 0) -> Iterator[Finding]:
    installed = {
        d.name.lower().replace("_", "-"): d.version for d in metadata.distributions() if d.name
    }
    jetson = "tegra" in platform.release() or Path("/etc/nv_tegra_release").exists()
    yield from _gpu(device, jetson)
    yield from _tensorrt(jetson)
    if "onnxruntime-gpu" not in installed and not jetson:
        yield Finding("onnxruntime-gpu", "not installed", f"for the cuda back end, {_CUDA_SWAP}")
    yield from clashes(installed, jetson)


def clashes(installed: dict[str, str], jetson: bool) -> Iterator[Finding]:
    """Packages that write the same files, which `pip check` does not see."""

    def among(*names: str) -> list[str]:
        return sorted(installed.keys() & names)

    if len(runtimes := among("onnxruntime", "onnxruntime-gpu")) > 1:
        yield Finding("clash", f"{' and '.join(runtimes)} overwrite each other", _CUDA_SWAP)
    for name in runtimes:
        if tuple(map(int, installed[name].split(".")[:2])) >= (1, 29):
            state = f"{name} {installed[name]} sends telemetry over the network"
            yield Finding("clash", state, f'pip install "{name}<1.29"')
    if (version := installed.get("cuda-bindings", "")).startswith(_BINDINGS_WITH_ONE_GPU):
        state = f"cuda-bindings {version} takes every frame to be on the first GPU"
        yield Finding("clash", state, 'pip install "cuda-bindings>=13.4,<14"')
    opencvs = among(
        *(f"opencv{extra}-python{kind}" for extra in ("", "-contrib") for kind in ("", "-headless"))
    )
    remove = f"pip uninstall -y {' '.join(opencvs)}"
    if jetson and opencvs:
        yield Finding("clash", "pip's OpenCV hides JetPack's, which reads the cameras", remove)
    elif len(opencvs) > 1:
        state = f"{' and '.join(opencvs)} overwrite each other"
        yield Finding("clash", state, f"{remove} && pip install {opencvs[0]}")
    if len(engines := among("tensorrt-cu12", "tensorrt-cu13")) > 1:
        remove = " ".join(f"{name} {name}-bindings {name}-libs" for name in engines)
        fix = f'pip uninstall -y {remove} && pip install ".[tensorrt]"'
        yield Finding("clash", f"{' and '.join(engines)} overwrite each other", fix)


def _gpu(device: int, jetson: bool) -> Iterator[Finding]:
    install = "follow docs/jetson.md" if jetson else 'in a clone: pip install ".[gpu]"'
    try:
        from thenar.backends.nvidia.driver import Gpu
        from thenar.backends.nvidia.kernels import compiled

        gpu = Gpu(device)
    except ImportError as error:
        yield Finding("driver", f"not looked for ({error})", f"for a GPU, {install}")
        return
    except BackendError as error:
        fix = "for a GPU, install NVIDIA's driver; in a container, pass --gpus all"
        yield Finding("driver", str(error), fix)
        return
    major, needed = gpu.driver_version // 1000, int(metadata.version("cuda-bindings").split(".")[0])
    fix = f"upgrade the driver to one for CUDA {needed}" if major < needed else ""
    yield Finding("driver", f"for CUDA {major}.{gpu.driver_version % 1000 // 10}", fix)
    yield Finding("gpu", f"{gpu.number}: {gpu.name}, {gpu.architecture}")
    try:
        compiled(gpu.architecture)
        yield Finding("kernels", "they compile")
    except (RuntimeError, BackendError) as error:
        yield Finding("kernels", str(error), install)


def _tensorrt(jetson: bool) -> Iterator[Finding]:
    install = 'in a clone: pip install ".[tensorrt]"'
    if jetson:
        install = "use JetPack's, from an environment made with --system-site-packages"
    try:
        trt = import_module("tensorrt")
        from thenar.backends.nvidia.tensorrt import load_plugin
    except (ImportError, OSError) as error:
        state = str(error) if util.find_spec("tensorrt") else "not installed"
        yield Finding("tensorrt", state, f"for the fastest back end, {install}")
        return
    yield Finding("tensorrt", trt.__version__)
    loaded, aligner = load_plugin(trt)
    yield Finding("plugin", f"aligning with {aligner}", "" if loaded else _PLUGIN_BUILD)

"""Build and check TensorRT's engines ahead of time, so that the first real run starts at once."""

from argparse import ArgumentParser, Namespace

from thenar import ArgumentError, Recognizer
from thenar.backends.choice import gpu_count
from thenar.frontend.cli.common import print_json, print_table


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Without --device, it builds for every GPU."


def run(options: Namespace) -> None:
    if options.backend not in ("auto", "tensorrt"):
        raise ArgumentError(f"only tensorrt has engines to build, and {options.backend} has none")
    # With no GPU, opening the first one gives the reason.
    devices = range(max(gpu_count(), 1)) if options.device is None else [options.device]
    ready = []
    for device in devices:
        # Opening the back end builds, checks and caches every engine that it will ever need.
        with Recognizer(
            options.model, "tensorrt", precision=options.precision, device=device
        ) as recognizer:
            ready.append(f"{recognizer.precision}: {recognizer.details}")
    from thenar.backends.nvidia.engines import cache_folder

    if options.json:
        print_json({"ready": ready, "cache": str(cache_folder())})
    else:
        print_table([*(("ready", details) for details in ready), ("cache", cache_folder())])

"""The `thenar-export` command."""

import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from thenar import ThenarError


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command in `arguments`, or the process's own, and gives its exit status."""
    options = _parser().parse_args(arguments)
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    # ONNX Runtime's quantiser advises a step that the export already takes.
    logging.root.addFilter(lambda record: "pre-processing" not in record.getMessage())
    logging.getLogger("thenar_export").setLevel(logging.INFO)
    logging.getLogger("thenar.support.progress").setLevel(logging.INFO)
    try:
        options.command(options)
    except ModuleNotFoundError as error:
        advice = f"install Thenar with its [{options.extra}] extra"
        print(f"thenar-export: {error}; {advice}", file=sys.stderr)
        return 1
    except (ThenarError, OSError) as error:
        print(f"thenar-export: {error}", file=sys.stderr)
        return 1
    return 0


# PyTorch is imported inside the commands, so that --help works without it.
def _train(options: argparse.Namespace) -> None:
    import torch

    from thenar_export.recipe import load_recipe
    from thenar_export.training.run import Run, Settings

    start = options.start
    if start not in (None, "default"):
        start = str(Path(start).resolve())
    recipe = load_recipe(options.recipe)
    settings = Settings(recipe, str(options.data.resolve()), start, _held_out(options))
    torch.backends.cudnn.benchmark = True
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    Run.begin(options.out, settings).train(device, options.stage)
    if settings.held_out:
        print("`thenar-export onnx` now writes the bundle, and measures it on the held-out people.")


def _held_out(options: argparse.Namespace) -> tuple[str, ...]:
    from thenar_export.lab.held_out import DEFAULT_SHARE, choose_people
    from thenar_export.training.run import Run

    if options.hold_out is not None:
        return choose_people(options.data, options.hold_out)
    if any(options.out.glob("*.pt")):
        # A resumed run has already trained on everyone else.
        return Run.open(options.out).settings.held_out
    return choose_people(options.data, DEFAULT_SHARE if options.start else 0)


def _onnx(options: argparse.Namespace) -> None:
    import torch

    from thenar_export.bundling.export import export_bundle
    from thenar_export.data.dataset import load_dataset
    from thenar_export.lab.held_out import photos_of
    from thenar_export.lab.measuring import measure_bundle
    from thenar_export.training.run import Run

    run = Run.open(options.run)
    model = run.model()
    data = options.data or Path(run.settings.data)
    held_out = run.settings.held_out
    dataset = load_dataset(
        data,
        torch.device("cpu"),
        at_most=2 * options.samples,
        only=lambda photo: photo.person not in held_out,
    )
    export_bundle(model, dataset, options.out, run.origin, options.samples, run.family)
    start = None if run.settings.start == "default" else run.settings.start
    print(measure_bundle(options.out, start, photos_of(held_out, data) if held_out else []))


def _nvidia(options: argparse.Namespace) -> None:
    from thenar.backends.choice import PRECISIONS
    from thenar.backends.nvidia.graphs import derive
    from thenar.model.bundle import Bundle

    bundle = Bundle.open(options.model)
    options.out.mkdir(parents=True)
    for precision in PRECISIONS["tensorrt"]:
        graphs = {name: derive(bundle, name, precision) for name in bundle.graphs}
        graphs["aligner-plugin"] = derive(bundle, "aligner", precision, plugin=True)
        for name, graph in graphs.items():
            (options.out / f"{name}.{precision}.onnx").write_bytes(graph)


def _standalone(options: argparse.Namespace) -> None:
    from thenar_export.standalone.build import build_folder

    print(build_folder(options.out))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="thenar-export", description="Train and export a model.")
    parser.set_defaults(extra="train")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    train = commands.add_parser("train", help="train a model; the same command again resumes")
    train.set_defaults(command=_train)
    train.add_argument("recipe", help="a TOML file, or a built-in such as default or finetune")
    train.add_argument("--data", type=Path, required=True, help="the folder of training photos")
    train.add_argument("--out", type=Path, required=True, help="the run's folder")
    train.add_argument("--start", metavar="BUNDLE", help="fine-tune this bundle, or 'default'")
    train.add_argument(
        "--hold-out",
        type=float,
        metavar="SHARE",
        help="of the people, for measuring the result; default: 0.25 with --start, else 0",
    )
    train.add_argument(
        "--stage",
        choices=["finder", "localizer", "embedder", "opposite", "detail"],
        help="train only this",
    )

    export = commands.add_parser("onnx", help="export a finished run, and measure it")
    export.set_defaults(command=_onnx)
    export.add_argument("run", type=Path, help="the run's folder")
    export.add_argument("--out", type=Path, required=True, help="a new folder for the bundle")
    export.add_argument("--data", type=Path, help="the training photos, if they have moved")
    export.add_argument("--samples", type=int, default=256, help="views that set the INT8 ranges")

    nvidia = commands.add_parser("nvidia", help="write a bundle's graphs as TensorRT takes them")
    nvidia.set_defaults(command=_nvidia)
    nvidia.add_argument("--model", metavar="FOLDER", help="a bundle other than the shipped one")
    nvidia.add_argument("--out", type=Path, required=True, help="a new folder for the graphs")

    standalone = commands.add_parser("standalone", help="build a folder that needs no Python")
    standalone.set_defaults(command=_standalone, extra="standalone")
    standalone.add_argument("--out", type=Path, required=True, help="a new folder for it")
    return parser

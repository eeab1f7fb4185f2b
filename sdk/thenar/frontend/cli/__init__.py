"""The `thenar` command: parse, call, print.

Each module in this folder, except `common`, is the command of that name. Its docstring is the
command's help, `add_arguments(parser)` declares its options, and `run(options)` does the work and
returns the exit status, or None for success.
"""

import argparse
import ast
import io
import logging
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module, resources

from thenar import NoHandError, NotComparableError, SeveralHandsError, ThenarError, __version__
from thenar.support.text import printable

FAILED = 1
REFUSED = 3
INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command.

    Args:
        arguments: The words after `thenar`. The default is the process's own.

    Returns:
        The exit status.
    """
    words = sys.argv[1:] if arguments is None else list(arguments)
    options = _parser(chosen=words[0] if words else None).parse_args(words)
    options.arguments = words
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name may have letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="thenar: %(message)s")
    logging.getLogger("thenar.support.progress").setLevel(logging.INFO)
    return _run(options)


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    """Imports only the chosen command, since imports are most of a short run's time."""
    parser = argparse.ArgumentParser(prog="thenar", description="Recognise a hand in a photo.")
    parser.add_argument("--version", action="version", version=f"thenar {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    names = [module.name for module in pkgutil.iter_modules(__path__) if module.name != "common"]
    if chosen not in names:
        for name in names:
            commands.add_parser(name, help=_docstring_of(name))
        return parser

    from thenar.frontend.cli.common import add_shared_options

    module = import_module(f"{__name__}.{chosen}")
    command = commands.add_parser(chosen, description=module.__doc__)
    module.add_arguments(command)
    add_shared_options(command)
    command.set_defaults(run=module.run)
    return parser


def _docstring_of(command: str) -> str:
    """Its first paragraph, read without importing the module."""
    source = resources.files(__name__).joinpath(f"{command}.py").read_bytes()
    docstring = ast.get_docstring(ast.parse(source)) or ""
    return docstring.partition("\n\n")[0]


def _run(options: argparse.Namespace) -> int:
    from thenar.frontend.cli.common import print_json

    try:
        return options.run(options) or 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except (ThenarError, OSError) as error:
        if options.json:
            print_json({"error": type(error).__name__, "message": str(error)})
        print(f"thenar: {printable(error)}", file=sys.stderr)
        refused = isinstance(error, NoHandError | NotComparableError | SeveralHandsError)
        return REFUSED if refused else FAILED

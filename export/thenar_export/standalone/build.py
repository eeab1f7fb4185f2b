"""Builds the folder with PyInstaller, for the platform that this runs on."""

import shutil
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import PyInstaller.__main__
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import thenar

# PyInstaller's own start-up code is analysed with these.
_BUILD_TOOLS = {"pyinstaller", "setuptools"}
# GNU Readline is under the GPL, and nothing here is interactive.
_UNWANTED_MODULES = ("readline", "tkinter", "thenar_export")


def build_folder(out: Path) -> Path:
    """Copies Python, Thenar and the default install's packages, with their licences.

    Args:
        out: A folder that does not exist yet.

    Returns:
        The path of the `thenar` program in it.

    Raises:
        ArgumentError: `out` exists.
    """
    if out.exists():
        raise thenar.ArgumentError(f"{out} exists: name a new folder")
    shipped = _with_requirements("thenar")
    with tempfile.TemporaryDirectory() as scratch:
        PyInstaller.__main__.run(
            [
                str(Path(__file__).with_name("launcher.py")),
                "--name=thenar",
                "--log-level=ERROR",
                "--noupx",
                f"--paths={Path(thenar.__file__).parent.parent}",
                "--collect-all=thenar",
                # The SDK loads a Pillow of its own from the source files.
                "--collect-all=PIL",
                *(f"--copy-metadata={name}" for name in sorted(shipped)),
                *(f"--exclude-module={name}" for name in _modules_outside(shipped)),
                f"--specpath={scratch}",
                f"--workpath={scratch}/work",
                f"--distpath={scratch}/dist",
            ]
        )
        shutil.move(f"{scratch}/dist/thenar", out)
    return out / ("thenar.exe" if sys.platform == "win32" else "thenar")


def _with_requirements(distribution: str, extras: frozenset[str] = frozenset()) -> set[str]:
    """A distribution's name, and those of all that it needs."""
    names: set[str] = {canonicalize_name(distribution)}
    for requirement in map(Requirement, metadata.requires(distribution) or []):
        marker = requirement.marker
        if marker is None or any(marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            names |= _with_requirements(requirement.name, frozenset(requirement.extras))
    return names


def _modules_outside(shipped: set[str]) -> list[str]:
    """PyInstaller follows optional imports too, and would take PyTorch if it is installed."""
    kept = shipped | _BUILD_TOOLS
    modules = [
        module
        for module, distributions in metadata.packages_distributions().items()
        if module.isidentifier() and kept.isdisjoint(map(canonicalize_name, distributions))
    ]
    return [*modules, *_UNWANTED_MODULES]

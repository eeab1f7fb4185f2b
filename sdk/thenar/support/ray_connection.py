"""Connects to a Ray cluster, or starts one on loopback that asks nothing of the network."""

import atexit
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from thenar.errors import ArgumentError, BackendError


def check_address(address: str) -> None:
    """Raises ArgumentError where Ray would start a cluster that is not guarded."""
    # Given no address, Ray starts a cluster of its own.
    if not isinstance(address, str) or not address:
        raise ArgumentError(f"a Ray cluster is named by its address or 'local', not {address!r}")
    # Windows does not take its home folder from HOME.
    if address == "local" and os.name == "nt":
        raise ArgumentError("a local Ray cluster is not started on Windows: leave Ray out")


def connected(address: str) -> Any:
    """Gives the `ray` module, connected to the cluster at this address or to a "local" one.

    Raises:
        ArgumentError: As for `check_address`.
        BackendError: Ray is not installed, or there is no such cluster.
    """
    check_address(address)
    with guarded() if address == "local" else nullcontext():
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        try:
            import ray
        except ImportError as error:
            raise BackendError(f"{error}; install Thenar with its [ray] extra") from error
        if not ray.is_initialized():
            try:
                ray.init(
                    address,
                    include_dashboard=False,
                    logging_level=logging.WARNING,
                    log_to_driver=False,
                )
            except (ConnectionError, ValueError) as error:
                raise BackendError(f"cannot connect to Ray at {address!r}: {error}") from error
    return ray


@contextmanager
def guarded() -> Iterator[None]:
    """Nodes that are started within it listen on loopback alone, and report to no one.

    Ray must not have been imported before.
    """
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Despite its name, this keeps Ray to loopback on any system.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    with _other_home():
        yield


@contextmanager
def _other_home() -> Iterator[None]:
    """Even with reporting off, Ray asks cloud metadata addresses unless its home has this file."""
    real, other = Path.home(), Path(tempfile.mkdtemp(prefix="thenar-"))
    atexit.register(shutil.rmtree, other, ignore_errors=True)
    (other / "ray_bootstrap_config.yaml").write_text("{}", encoding="utf-8")
    for name in (".cache", ".local"):
        (other / name).symlink_to(real / name)
    os.environ["HOME"] = str(other)
    try:
        yield
    finally:
        os.environ["HOME"] = str(real)

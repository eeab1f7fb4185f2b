"""The same indexing on Ray Data. All nodes must see the folder and shards at the same paths."""

import hashlib
import importlib
import logging
import os
import tempfile
from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from thenar.backends.choice import HOST_BACKENDS
from thenar.errors import ArgumentError, BackendError
from thenar.gallery.store import Gallery
from thenar.indexing.messages import FileJob, Read, ReaderSettings, jobs_from_line, to_line
from thenar.indexing.running import run
from thenar.indexing.supervisor import (
    MOST_COPIED_BYTES,
    PATIENCE_SECONDS,
    Supervisor,
    batched,
    check_patience,
    copied_bytes,
)
from thenar.indexing.tally import Totals
from thenar.indexing.walking import People
from thenar.model.bundle import Bundle
from thenar.support.ray_connection import check_address, connected

SHARD_FILES = 256
# Shards are merged and removed after each round, so they never hold much.
_SHARDS_A_ROUND = 4096


def index_on_ray(
    folder: str | os.PathLike[str],
    gallery: Gallery,
    address: str = "local",
    *,
    people: People = None,
    settings: ReaderSettings | None = None,
    actors: int | None = None,
    follow_links: bool = False,
    patience: float = PATIENCE_SECONDS,
) -> Totals:
    """As `index`, with the reading spread over a Ray cluster.

    Args:
        folder: It is only read.
        gallery: Gets the hands, and a ledger entry for each file.
        address: The cluster's, or "local" to start one on this machine.
        people: As for `index`.
        settings: Each actor gets a core or, if these name a GPU back end, a GPU.
        actors: How many. By default, one for each core or GPU.
        follow_links: As for `index`.
        patience: As for `index`.

    Raises:
        BackendError: Ray is not installed, or the cluster failed.
    """
    if actors is not None and actors < 1:
        raise ArgumentError(f"actors must be 1 or more, not {actors}")
    check_address(address)
    settings = settings or ReaderSettings()
    check_patience(patience)
    bundle, shards = Bundle.open(settings.model), gallery.database.shards
    read = partial(_read_on_ray, shards, bundle.model_id, settings, address, actors, patience)
    return run(
        folder, gallery, bundle, read, people=people, follow_links=follow_links, patience=patience
    )


class Actor:
    """Turns task files into shards."""

    def __init__(self, settings: ReaderSettings, patience: float) -> None:
        self._supervisor = Supervisor(settings, patience)

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        for task in map(Path, batch["item"]):
            if not (shard := task.with_suffix(".shard")).exists():
                jobs = jobs_from_line(task.read_bytes())
                _write(shard, b"".join(read.to_line() for read in self._supervisor.read(jobs)))
        return batch


def _read_on_ray(
    shards: Path,
    model_id: str,
    settings: ReaderSettings,
    address: str,
    actors: int | None,
    patience: float,
    jobs: Iterator[FileJob],
) -> Generator[list[Read], None, None]:
    shards.mkdir(mode=0o700, exist_ok=True)
    batches = batched(jobs, SHARD_FILES)
    while tasks := _next_round(shards, model_id, batches):
        for task in _finished(tasks, settings, address, actors, patience):
            shard = task.with_suffix(".shard")
            yield [*map(Read.from_line, shard.read_bytes().splitlines())]
            # Or a later run would take a passing failure from it, in place of trying again.
            shard.unlink()
        for task in tasks:
            task.unlink()
    for leftover in shards.iterdir():
        leftover.unlink()
    shards.rmdir()


def _next_round(shards: Path, model_id: str, batches: Iterator[list[FileJob]]) -> list[Path]:
    """Tasks are named by their content, so that work done before a crash is found again."""
    tasks, room = [], 0
    for batch in batches:
        content = to_line(batch)
        task = shards / f"{hashlib.sha256(model_id.encode() + content).hexdigest()}.task"
        _write(task, content)
        tasks.append(task)
        room += copied_bytes(batch)
        if len(tasks) == _SHARDS_A_ROUND or room > MOST_COPIED_BYTES:
            break
    return tasks


def _finished(
    tasks: list[Path], settings: ReaderSettings, address: str, actors: int | None, patience: float
) -> Iterator[Path]:
    """In order, whichever order the actors finish them in."""
    ray = _quietly_connected(address)
    resources = ray.cluster_resources()
    on_gpu = settings.backend not in HOST_BACKENDS and (
        settings.backend != "auto" or "GPU" in resources
    )
    if on_gpu and "GPU" not in resources:
        raise BackendError(f"the {settings.backend} back end needs a GPU, and the cluster has none")
    most = min(actors or int(resources["GPU" if on_gpu else "CPU"]), len(tasks))
    threads = max(int(resources["CPU"] // resources["GPU"]), 1) if on_gpu else 1
    backend = "cpu" if settings.backend == "auto" and not on_gpu else settings.backend
    # Ray Data restarts a lost actor, and gives its tasks out again.
    done = ray.data.from_items([*map(str, tasks)], override_num_blocks=len(tasks)).map_batches(
        Actor,
        batch_size=1,
        compute=ray.data.ActorPoolStrategy(size=most),
        fn_constructor_args=(replace(settings, backend=backend, threads=threads), patience),
        num_cpus=1,
        num_gpus=int(on_gpu),
    )
    waiting = tasks[::-1]
    try:
        for _ in done.iter_rows():
            while waiting and waiting[-1].with_suffix(".shard").exists():
                yield waiting.pop()
    except ray.exceptions.RayError as error:
        raise BackendError(f"Ray: {error}") from error
    yield from reversed(waiting)


def _quietly_connected(address: str) -> Any:
    ray = connected(address)
    data = importlib.import_module("ray.data")
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    context = data.DataContext.get_current()
    context.enable_progress_bars, context.print_on_execution_start = False, False
    return ray


def _write(path: Path, content: bytes) -> None:
    """Whole or not at all, and private."""
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)

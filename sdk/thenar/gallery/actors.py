"""Searches on a Ray cluster, where each gallery's codes stay in the memory of an actor."""

import hashlib
import os
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from thenar import __version__
from thenar.errors import BackendError, NotComparableError, ThenarError
from thenar.gallery.database import Database
from thenar.gallery.results import Candidates
from thenar.gallery.searching import Query, search
from thenar.gallery.segments import LoadedCodes
from thenar.support.ray_connection import connected

NAMESPACE = "thenar"
_IDLE_SECONDS = 3600
# How long Ray may take to notice that a node is lost, and to start its actors elsewhere.
_RECOVERY_SECONDS = 120
_RETRY_SECONDS = 1


class GalleryActor:
    """Keeps one gallery's codes from search to search, and ends when it has long been idle."""

    def __init__(self, path: str) -> None:
        self._path, self._codes = path, LoadedCodes()
        self._timer: threading.Timer | None = None

    def search(self, query: Query) -> Candidates | ThenarError:
        """An error is returned, since Ray would raise it wrapped in its own."""
        import ray

        if self._timer:
            self._timer.cancel()
        try:
            return search(Database(self._path, create=False), self._codes, query)
        except ThenarError as error:
            return error
        finally:
            itself = ray.get_runtime_context().current_actor
            self._timer = threading.Timer(_IDLE_SECONDS, ray.kill, [itself])
            self._timer.daemon = True
            self._timer.start()


def search_on_ray(
    address: str, paths: Sequence[Path], query: Query
) -> list[Candidates | NotComparableError]:
    """Each gallery's answer. The actor of a node that is lost starts again on another."""
    ray = connected(address)
    actor_class = ray.remote(GalleryActor)
    try:
        actors = [
            actor_class.options(
                name=hashlib.sha256(os.fsencode(f"{__version__} {path}")).hexdigest(),
                namespace=NAMESPACE,
                get_if_exists=True,
                lifetime="detached",
                # An idle gallery must not keep a core from other work.
                num_cpus=0,
                scheduling_strategy="SPREAD",
                max_restarts=-1,
                max_task_retries=1,
            ).remote(str(path))
            for path in paths
        ]
        calls = [(actor, actor.search.remote(query)) for actor in actors]
        answers = [_answer(ray, actor, call, query) for actor, call in calls]
    except ray.exceptions.RayError as error:
        raise BackendError(f"Ray: {error}") from error
    for answer in answers:
        if isinstance(answer, ThenarError) and not isinstance(answer, NotComparableError):
            raise answer
    return answers


def _answer(ray: Any, actor: Any, call: Any, query: Query) -> Any:
    """Ray's own retries are spent before it has noticed a lost node."""
    for _ in range(_RECOVERY_SECONDS // _RETRY_SECONDS):
        try:
            return ray.get(call)
        except ray.exceptions.ActorUnavailableError:
            time.sleep(_RETRY_SECONDS)
            call = actor.search.remote(query)
    return ray.get(call)

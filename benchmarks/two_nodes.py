"""Search and indexing on two Ray nodes, of which one is lost: python benchmarks/two_nodes.py

Both nodes are on this machine's loopback, and start under the guard against Ray's look-ups of cloud
metadata. It exits with an error unless the results are those of one process.
"""

import argparse
import shutil
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

import thenar
from protocol import EXAMPLE
from thenar.indexing.ray_cluster import index_on_ray
from thenar.support.ray_connection import connected, guarded

_GALLERIES = 4


def processes_on(node: Any, word: str) -> int:
    """How many of a node's processes have this word in their command."""
    with suppress(psutil.Error):
        raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
        return sum(word in " ".join(child.cmdline()) for child in raylet.children(recursive=True))
    return 0


def check_only_loopback() -> None:
    ours = {child.pid for child in psutil.Process().children(recursive=True)}
    sockets = [socket for socket in psutil.net_connections() if socket.pid in ours]
    addresses = {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end}
    assert {ip.removeprefix("::ffff:") for ip in addresses} <= {"127.0.0.1", "::1"}, addresses


def search(cluster: Any, original: Path) -> None:
    galleries = [shutil.copy(original, original.with_name(f"{n}.db")) for n in range(_GALLERIES)]
    probe, second = thenar.embed(EXAMPLE), cluster.add_node()
    expected = thenar.search_galleries(galleries, probe)
    assert thenar.search_galleries(galleries, probe, ray=cluster.address) == expected
    check_only_loopback()
    lost = processes_on(second, "GalleryActor")
    assert lost, "the second node was given no gallery"
    loss = threading.Timer(0.05, cluster.remove_node, [second], {"allow_graceful": False})
    loss.start()
    for _ in range(2):
        assert thenar.search_galleries(galleries, probe, ray=cluster.address) == expected
        loss.join()
    print(f"Search gives the same after losing a node with {lost} of {_GALLERIES} galleries")


def index(cluster: Any, original: Path, folder: Path) -> None:
    """The head has no core for it, so the node that is lost is surely the one that reads."""
    second = cluster.add_node()
    with thenar.Gallery(original.with_name("on ray.db")) as gallery, ThreadPoolExecutor() as pool:
        run = pool.submit(index_on_ray, folder, gallery, cluster.address)
        while not processes_on(second, "thenar.indexing"):
            assert not run.done(), run.result()
            time.sleep(0.1)
        check_only_loopback()
        cluster.remove_node(second, allow_graceful=False)
        cluster.add_node()
        run.result()
        with thenar.Gallery(original) as expected:
            for ours, theirs in zip(gallery.hands(), expected.hands(), strict=True):
                assert replace(ours, gallery="") == replace(theirs, gallery=""), (ours, theirs)
    print("Indexing gives the same after the node that was reading is lost and replaced")


def main(scratch: Path, files: int, parts: list[str]) -> None:
    from ray.cluster_utils import Cluster

    photos = sorted(EXAMPLE.parent.glob("person*.jpg"))
    (folder := scratch / "photos").mkdir()
    for number in range(files):
        content = photos[number % len(photos)].read_bytes() + bytes(number)
        (folder / f"{number:05}.jpg").write_bytes(content)
    with thenar.Gallery(scratch / "here.db") as gallery:
        thenar.index(folder, gallery)
    head = {"include_dashboard": False, "num_cpus": 0}
    cluster: Any = Cluster(initialize_head=True, head_node_args=head)
    ray = connected(cluster.address)
    try:
        if "search" in parts:
            search(cluster, gallery.path)
        if "index" in parts:
            index(cluster, gallery.path, folder)
    finally:
        ray.shutdown()
        cluster.shutdown()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=40)
    parser.add_argument("--parts", nargs="+", default=["search", "index"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, guarded():
        main(Path(temporary).resolve(), options.files, options.parts)

"""Hands waiting requests to decoding processes in batches, and blames a crash on one request."""

import json
import math
import threading
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field

from thenar.errors import BackendError, ImageError
from thenar.frontend.server import messages
from thenar.frontend.server.settings import ServerSettings
from thenar.frontend.service.failures import CallError
from thenar.frontend.service.params import Params
from thenar.frontend.service.state import Result
from thenar.support.children import Child

# The processes fill the cores already.
_ENVIRONMENT = {"OPENCV_FOR_THREADS_NUM": "1"}


@dataclass(frozen=True)
class _Call:
    method: str
    params: Params
    result: Future[Result] = field(default_factory=Future)


class DecoderPool:
    """Processes that start when they are first needed. Safe to share among threads.

    Args:
        settings: What each process sets itself up with.
        processes: How many may run.
        batch: The most requests that one takes at once. None waits for a batch to fill.
        patience: The seconds after which a process that has not answered counts as hung.
    """

    def __init__(
        self, settings: ServerSettings, *, processes: int, batch: int, patience: float
    ) -> None:
        self.decoders = [_Decoder(settings, patience) for _ in range(processes)]
        self._batch = batch
        self._waiting: deque[_Call] = deque()
        self._changed = threading.Condition()
        self._closed = False
        for decoder in self.decoders:
            threading.Thread(target=self._feed, args=(decoder,), daemon=True).start()

    def submit(self, method: str, params: Params) -> Future[Result]:
        """Queues a call. Its future raises whatever it failed with."""
        call = _Call(method, params)
        call.result.set_running_or_notify_cancel()
        with self._changed:
            if self._closed:
                raise BackendError("the server is stopping")
            self._waiting.append(call)
            self._changed.notify()
        return call.result

    def close(self) -> None:
        """Ends the processes. Calls that are still waiting fail."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for decoder in self.decoders:
            decoder.close()

    def _feed(self, decoder: "_Decoder") -> None:
        while self._run_next_batch(decoder):
            pass

    def _run_next_batch(self, decoder: "_Decoder") -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            fair_share = math.ceil(len(self._waiting) / len(self.decoders))
            calls = [self._waiting.popleft() for _ in range(min(fair_share, self._batch))]
        try:
            decoder.run(calls)
        except Exception as error:
            for call in _unanswered(calls):
                call.result.set_exception(error)
        return bool(calls)


class _Decoder:
    """One process, which is started again whenever it has died."""

    def __init__(self, settings: ServerSettings, patience: float) -> None:
        self.batches = 0
        self.calls = 0
        self.deaths = 0
        self._settings = settings
        self._patience = patience
        self._child: Child | None = None
        self._closed = False

    def run(self, calls: list[_Call]) -> None:
        """Answers every call. After a crash or a hang, each that is left is tried alone."""
        if not calls:
            return
        self.batches += 1
        self.calls += len(calls)
        fault = self._attempt(calls)
        for call in _unanswered(calls):
            # A lone call that crashed gets a second try too: the process may have died while idle.
            if len(calls) > 1 or fault == "crashed":
                fault = self._attempt([call])
            if fault:
                call.result.set_exception(ImageError(f"the decoder {fault}"))

    def close(self) -> None:
        self._closed = True
        self._stop()

    def _attempt(self, calls: list[_Call]) -> str | None:
        """Gives "crashed" or "hung" if the process died."""
        child = self._child or self._start()
        for piece in messages.encode([(call.method, call.params) for call in calls]):
            child.send(piece)
        for _ in calls:
            line = child.receive(self._patience)
            if not line:
                self.deaths += 1
                self._stop()
                return "hung" if child.hung else "crashed"
            reply = json.loads(line)
            future = calls[reply["call"]].result
            if "error" in reply:
                future.set_exception(CallError(**reply["error"]))
            else:
                future.set_result(reply["result"])
        return None

    def _start(self) -> Child:
        if self._closed:
            raise BackendError("the server is stopping")
        child = self._child = Child("thenar.frontend.server.decoder_process", _ENVIRONMENT)
        child.send(b"".join(messages.encode(self._settings)))
        # Building TensorRT's engines takes minutes.
        if not child.receive(math.inf):
            self._stop()
            raise BackendError("a decoding process could not start: see the server's log")
        return child

    def _stop(self) -> None:
        child, self._child = self._child, None
        if child:
            child.close()


def _unanswered(calls: list[_Call]) -> list[_Call]:
    return [call for call in calls if not call.result.done()]

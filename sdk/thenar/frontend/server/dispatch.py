"""Sends each call where it runs: pictures are decoded in child processes, and nowhere else."""

import asyncio
import base64
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from thenar.backends.choice import HOST_BACKENDS
from thenar.calibration.compare import Subject
from thenar.frontend.server.decoder_pool import DecoderPool
from thenar.frontend.server.settings import ServerSettings
from thenar.frontend.service.methods import Method
from thenar.frontend.service.params import AnyImage, EmbedParams, Params, spec_of
from thenar.frontend.service.state import Result, Service
from thenar.template.value import Template

MAX_REQUESTS = 512
# A CPU gains from a batch only in fewer trips to its process, and a long one delays the first call.
_CPU_BATCH = 8
# One decodes while the other has the GPU.
_PROCESSES_FOR_A_GPU = 2
_REPORT_PROCESSES = 2
# A report of clusters also finds them.
_REPORT_PATIENCE_FACTOR = 6


class Dispatcher(Service):
    """The server's Service. It holds the galleries and the jobs, and decodes nothing."""

    def __init__(self, settings: ServerSettings) -> None:
        # Loaded here too, so that a bad model or back end stops the server before it listens.
        recognizer = settings.open_recognizer()
        super().__init__(**settings.service_arguments(lambda: recognizer))
        on_cpu = recognizer.backend in HOST_BACKENDS
        settings = replace(
            settings,
            backend=recognizer.backend,
            precision=recognizer.precision,
            threads=1 if on_cpu else recognizer.threads,
        )
        self.embedders = DecoderPool(
            settings,
            processes=recognizer.threads if on_cpu else _PROCESSES_FOR_A_GPU,
            batch=_CPU_BATCH if on_cpu else recognizer.batch_size,
            patience=settings.patience,
        )
        # Apart, so that long reports never hold up photos.
        self.reporters = DecoderPool(
            settings,
            processes=_REPORT_PROCESSES,
            batch=1,
            patience=settings.patience * _REPORT_PATIENCE_FACTOR,
        )
        self._threads = ThreadPoolExecutor(MAX_REQUESTS, thread_name_prefix="thenar-request")

    async def call(self, method: Method, params: Params) -> Result:
        """Runs a method without blocking the event loop, and raises what it raises."""
        if isinstance(params, EmbedParams):
            future = self.embedders.submit(method.name, params)
        elif params.needs_pixels:
            future = self.reporters.submit(method.name, params)
        else:
            future = self._threads.submit(method.run, self, params)
        return await asyncio.wrap_future(future)

    def subject(self, image: AnyImage) -> Subject:
        """Has a child process embed the image. The subject has no picture."""
        if spec_of(image).template is not None:
            return super().subject(image)
        embedded = self.embedders.submit("embed", EmbedParams(image)).result()
        return Subject(Template.from_bytes(base64.b64decode(embedded["template"])))

    def close(self) -> None:
        """Also ends the child processes."""
        self.embedders.close()
        self.reporters.close()
        self._threads.shutdown(cancel_futures=True)
        super().close()

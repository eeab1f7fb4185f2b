"""Work that outlasts its request: it runs on a thread, shows progress and can be cancelled."""

import threading
import uuid
from collections.abc import Callable
from typing import Any, Literal

from thenar.errors import ArgumentError
from thenar.frontend.service.failures import CallError, Code, failure_of

JobState = Literal["running", "finished", "cancelled", "failed"]
# Takes a function to call with the files done and the files in all, and gives the totals.
Work = Callable[[Callable[[int, int], None]], dict[str, Any]]

_JOBS_REMEMBERED = 100
# On Windows, Ctrl-C cannot interrupt a wait that has no timeout.
_WAIT_STEP_SECONDS = 0.2


class _Cancelled(BaseException):
    """Not an Exception, so that nothing takes it for a file's failure."""


class Job:
    """One piece of work, which starts at once."""

    def __init__(self, work: Work) -> None:
        self.id = uuid.uuid4().hex
        self.state: JobState = "running"
        self._progress = {"done": 0, "total": 0}
        self._totals: dict[str, Any] | None = None
        self._error: dict[str, Any] | None = None
        self._cancelled = threading.Event()
        self._ended = threading.Event()
        threading.Thread(target=self._run, args=(work,), name="thenar-job").start()

    def status(self) -> dict[str, Any]:
        """As `results.JobStatus` describes it."""
        return {
            "job": self.id,
            "state": self.state,
            **self._progress,
            "totals": self._totals,
            "error": self._error,
        }

    def cancel(self) -> None:
        """Asks the work to stop at its next report of progress."""
        self._cancelled.set()

    def wait(self) -> None:
        """Returns once the work has ended."""
        while not self._ended.wait(_WAIT_STEP_SECONDS):
            pass

    def _run(self, work: Work) -> None:
        try:
            self._totals = work(self._report)
            self._progress["done"] = self._progress["total"]
            self.state = "finished"
        except _Cancelled:
            self.state = "cancelled"
        except Exception as error:
            self._error = failure_of(error).plain()
            self.state = "failed"
        finally:
            self._ended.set()

    def _report(self, done: int, total: int) -> None:
        self._progress = {"done": done, "total": total}
        if self._cancelled.is_set():
            raise _Cancelled


class Jobs:
    """The latest jobs. One runs at a time, since each fills the machine."""

    def __init__(self) -> None:
        self._jobs: list[Job] = []
        self._lock = threading.Lock()

    def start(self, work: Work) -> Job:
        """Begins a job.

        Raises:
            CallError: Another one is running.
        """
        with self._lock:
            if self._jobs and self._jobs[-1].state == "running":
                raise CallError(Code.BUSY, f"job {self._jobs[-1].id} is still running")
            self._jobs = [*self._jobs, Job(work)][-_JOBS_REMEMBERED:]
            return self._jobs[-1]

    def find(self, job_id: str) -> Job:
        """Gives the job with this id.

        Raises:
            ArgumentError: There is none.
        """
        for job in self._jobs:
            if job.id == job_id:
                return job
        raise ArgumentError(f"there is no job {job_id!r}")

    def wait(self) -> None:
        """Lets the running job finish."""
        for job in self._jobs:
            job.wait()

    def cancel(self) -> None:
        """Asks the running job to stop."""
        for job in self._jobs:
            job.cancel()

"""What the server and its decoding processes set themselves up from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from thenar.calibration.scales import Calibration
from thenar.errors import CalibrationError
from thenar.frontend.service.roots import Roots
from thenar.model.bundle import Precision
from thenar.recognizer import Recognizer


@dataclass(frozen=True)
class ServerSettings:
    """The options of `thenar serve` that decide its answers."""

    model: str | None = None
    backend: str = "auto"
    precision: Precision | None = None
    device: int | None = None
    threads: int | None = None
    gallery: str | None = None
    calibration: str | None = None
    calibration_id: str | None = None
    """Of that file when the server started. A process that starts later must find the same."""
    roots: list[str] = field(default_factory=list)
    patience: float = 600.0
    """The seconds after which a decoder counts as hung."""

    def open_recognizer(self) -> Recognizer:
        """Loads the model."""
        return Recognizer(
            self.model, self.backend, self.threads, precision=self.precision, device=self.device
        )

    def service_arguments(self, recognizer: Callable[[], Recognizer]) -> dict[str, Any]:
        """For a `Service`, which is always confined to the roots."""
        calibration = Calibration.load(self.calibration) if self.calibration else None
        if calibration and calibration.id != self.calibration_id:
            raise CalibrationError(f"{self.calibration} has changed: start the server again")
        return {
            "recognizer": recognizer,
            "gallery": self.gallery,
            "calibration": calibration,
            "roots": Roots(self.roots),
        }

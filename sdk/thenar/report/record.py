"""What a report or an export says of its case, and of how its result was made."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timezone

from thenar import __version__
from thenar.calibration.scales import Calibration, calibration_for
from thenar.matching.blocks import Hands
from thenar.template.value import Template


@dataclass(frozen=True)
class CaseDetails:
    """The examiner's own words. A printed report leaves a line to write on for each empty one."""

    case: str = ""
    exhibit: str = ""
    examiner: str = ""
    notes: str = ""


@dataclass(frozen=True)
class Record:
    """How a result was made.

    Attributes:
        command: The command or call that gives the same result.
        backend: The back end that made the templates, in words.
        method: The matcher's name.
        calibration: The lab's own calibration, or None for the shipped one.
        details: The case that the result belongs to.
        may_read: Asked before a report or an export opens a path, which a gallery may have named.
        made: When the result was made.
    """

    command: str
    backend: str
    method: str = "elastic"
    calibration: Calibration | None = None
    details: CaseDetails = CaseDetails()
    may_read: Callable[[str], bool] = field(default=lambda path: True)
    made: datetime = field(default_factory=lambda: datetime.now(timezone.utc))

    def facts(self, template: Template | None, hands: Hands) -> dict[str, str]:
        """The record as a table's rows. `template` is any one of those that were compared."""
        calibration = None
        if template and self.method == "elastic":
            calibration = calibration_for(template, self.calibration)
        return {
            "Command": self.command,
            "Folder": os.getcwd(),
            "Version": f"Thenar {__version__}",
            "Model": template.model_id if template else "none",
            "Method": f"{self.method}, {hands} hands",
            "Calibration": f"{calibration.id}: {calibration.population}" if calibration else "none",
            "Back end": self.backend,
            "Made": self.made.astimezone(timezone.utc).strftime("%Y-%m-%d %H:%M UTC"),
        }

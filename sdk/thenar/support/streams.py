"""For a process whose standard output carries a protocol."""

import os
import sys
from typing import IO

_STDOUT = 1
_STDERR = 2


def take_stdout() -> IO[bytes]:
    """Gives standard output. From now on, whatever any library prints goes to standard error."""
    sys.stdout.flush()
    private = os.fdopen(os.dup(_STDOUT), "wb")
    os.dup2(_STDERR, _STDOUT)
    return private

"""For a process whose standard output carries a protocol."""

import os
import sys
from typing import IO


def take_stdout() -> IO[bytes]:
    """From now on, whatever any library prints goes to standard error."""
    sys.stdout.flush()
    private = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return private

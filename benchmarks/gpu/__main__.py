"""Every GPU check and benchmark, in one table: python benchmarks/gpu

It runs from a clone, installed or not. Without a GPU it does what a CPU can, and says so.
"""

import sys
from pathlib import Path

sys.path[:0] = [str(Path(__file__).parents[2] / name) for name in ("sdk", "export", "kernels")]

if __name__ == "__main__":
    from gpu_checks import main

    sys.exit(main())

"""The program in the folder."""

import sys

if __name__ == "__main__":
    if sys.argv[1:2] == ["-c"]:
        # The SDK starts its child processes as `sys.executable -c PROGRAM`, and here that is us.
        program = sys.argv[2]
        sys.argv = ["-c", *sys.argv[3:]]
        exec(program, {})
    else:
        from thenar.frontend.cli import main

        sys.exit(main())

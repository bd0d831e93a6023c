"""`python -m sampinf`."""

import sys

from sampinf.cli import main

if __name__ == "__main__":  # a process pool's workers import this module again
    sys.exit(main())

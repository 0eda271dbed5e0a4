"""``python -m pycit``."""

import sys

from pycit.cli import main

if __name__ == "__main__":
    sys.exit(main())

"""``python -m mkl_cvx`` is the ``mkl-cvx`` command."""

import sys

from mkl_cvx.cli import main

if __name__ == "__main__":
    sys.exit(main())

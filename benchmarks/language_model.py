"""The same as `run.py --suite language`."""

import sys

import run


def main() -> int:
    return run.main("language")


if __name__ == "__main__":
    sys.exit(main())

"""The same as `run.py --suite models`."""

import sys

import run


def main() -> int:
    return run.main("models")


if __name__ == "__main__":
    sys.exit(main())

"""Whole applications, timed from the host's input to its output. Each kind has a module here."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "examples"))

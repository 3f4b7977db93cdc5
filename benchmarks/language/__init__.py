"""The peers that run a language model, which is written out in examples/llama.py."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "examples"))

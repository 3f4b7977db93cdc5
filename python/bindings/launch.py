"""What a wheel puts on PATH under each tool's name. Outside `pumice`, it starts without NumPy."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    tool = Path(__file__).with_name(Path(sys.argv[0]).name)
    # Python ignores it, which the tool would inherit.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(tool, [tool.name, *sys.argv[1:]])

"""Writes a tuning file with a schedule for the first kernel that --candidates listed."""

import json
import sys
from pathlib import Path

candidates, output, target, schedule = sys.argv[1:]
signature = json.loads(Path(candidates).read_text())["kernels"][0]["signature"]
tuning = {"version": 1, "target": target, "kernels": {signature: {"schedule": schedule}}}
Path(output).write_text(json.dumps(tuning))

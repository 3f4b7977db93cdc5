"""Writes a tuning file for an imagined device, whose times are another target's estimates."""

import json
import sys
from pathlib import Path

listing = json.loads(Path(sys.argv[1]).read_text())
kernels = {
    kernel["signature"]: {
        "schedule": kernel["candidates"][0]["schedule"],
        "trials": {x["schedule"]: {"time_us": x["cycles"] / 1000} for x in kernel["candidates"]},
    }
    for kernel in listing["kernels"]
}
print(json.dumps({"version": 1, "target": listing["target"], "kernels": kernels}))

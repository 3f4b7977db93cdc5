"""The runtime's parts rest on one another in one direction."""

import graphlib
import re
from collections import defaultdict

from support.tools import ROOT


def test_the_runtime_has_no_include_circle():
    """A header and the source file of the same name count as one part."""
    files = [*ROOT.glob("runtime/lib/*/*.[ch]*"), *ROOT.glob("runtime/include/pumice/*/*.h")]
    uses = defaultdict(set)
    for path in files:
        part = (path.parent.name, path.stem)
        for folder, name in re.findall(
            r'#include "(?:pumice/)?(?:(\w+)/)?(\w+)\.h"', path.read_text()
        ):
            uses[part] |= {(folder or path.parent.name, name)} - {part}
    order = list(graphlib.TopologicalSorter(uses).static_order())
    assert order.index(("Runtime", "Memory")) < order.index(("Runtime", "Session"))

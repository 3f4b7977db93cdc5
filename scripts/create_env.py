"""Installs lists of conda-forge packages into a folder, without conda."""

import argparse
import asyncio
from pathlib import Path

import rattler


async def create(prefix: Path, lists: list[Path]) -> None:
    specs = [line for path in lists for line in path.read_text().splitlines()]
    host = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=host)
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("lists", type=Path, nargs="+")
    arguments = parser.parse_args()
    asyncio.run(create(arguments.prefix, arguments.lists))

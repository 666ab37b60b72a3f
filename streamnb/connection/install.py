"""A program that installs a server from conda-forge: `install.py PREFIX PACKAGE`."""

import asyncio
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, package: str) -> None:
    """Install the server and its libraries, then leave a file named `complete`."""
    records = await rattler.solve(
        ["conda-forge"], [package], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)
    (prefix / "complete").touch()


if __name__ == "__main__":
    try:
        asyncio.run(install(Path(sys.argv[1]), sys.argv[2]))
    except Exception as error:  # rattler's errors share no base class.
        sys.exit(str(error))

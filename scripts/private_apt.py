"""Fetches packages of a later Debian, for any processor, without installing them or being root."""

import os
import subprocess
import sys
from pathlib import Path

# Its backports have cooperative matrices in each of Mesa's drivers.
RELEASE = "trixie"


def run(*command: str | Path, folder: Path, **variables: str) -> str:
    environment = os.environ | variables
    return subprocess.check_output(command, cwd=folder, env=environment, text=True)


class PrivateApt:
    """It has the system's mirror and keys, and in `work` a state with nothing installed."""

    def __init__(self, work: Path, architecture: str) -> None:
        self._work = work
        targets = ["indextargets", "--no-release-info", "--format=$(REPO_URI)"]
        known = run("apt-get", *targets, folder=work).split()
        mirror = next((uri for uri in known if uri.rstrip("/").endswith("/debian")), None)
        if mirror is None:
            sys.exit("apt's sources name no mirror of Debian")
        (work / "sources.list").write_text(
            f"deb {mirror} {RELEASE} main\n"
            f"deb {mirror} {RELEASE}-backports main\n"
            f"deb-src {mirror} {RELEASE}-backports main\n"
        )
        for name in ("lists/partial", "archives/partial", "empty"):
            (work / name).mkdir(parents=True)
        (work / "status").touch()
        settings = {
            "Dir::State": work,
            "Dir::State::status": work / "status",
            "Dir::Cache": work,
            "Dir::Etc::sourcelist": work / "sources.list",
            "Dir::Etc::sourceparts": work / "empty",
            "Dir::Etc::preferencesparts": work / "empty",
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Sandbox::User": "root",
            "Acquire::Languages": "none",
            "Acquire::Retries": 3,
        }
        # The system's hooks would tidy the system's cache.
        lines = ["#clear APT::Update;", *(f'{key} "{value}";' for key, value in settings.items())]
        (work / "apt.conf").write_text("\n".join(lines))
        self.get("update", "--error-on=any")

    def get(self, *arguments: str) -> None:
        run("apt-get", "-qq", "-c", "apt.conf", *arguments, folder=self._work)

    def unpack(self, root: Path, *packages: str, dependencies: bool = True) -> None:
        fetch = ["install", "--download-only", "--no-install-recommends"]
        self.get(*(fetch if dependencies else ["download"]), *packages)
        for archive in [*self._work.glob("*.deb"), *self._work.glob("archives/*.deb")]:
            run("dpkg-deb", "--extract", archive, root, folder=self._work)
            archive.unlink()

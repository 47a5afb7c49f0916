"""Prints the lowest declared version of every dependency, as a requirements file.

With `--check`, it fails unless exactly those versions are installed.
"""

import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

NOT_FOR_USERS = {"all", "benchmarks", "dev", "docs"}


def lowest_versions():
    pyproject = Path(__file__).parent.parent / "pyproject.toml"
    project = tomllib.loads(pyproject.read_text("utf-8"))["project"]
    lines = list(project["dependencies"])
    for extra, requirements in project["optional-dependencies"].items():
        if extra not in NOT_FOR_USERS:
            lines += requirements
    lowest = {}
    for requirement in map(Requirement, lines):
        bounds = [Version(part.version) for part in requirement.specifier if part.operator == ">="]
        assert bounds, f"{requirement} declares no lowest version"
        assert lowest.setdefault(requirement.name, bounds[0]) == bounds[0], requirement
    return lowest


if __name__ == "__main__":
    for name, lowest in lowest_versions().items():
        if "--check" in sys.argv:
            assert Version(Version(version(name)).public) == lowest, f"{name} is {version(name)}"
        else:
            print(f"{name}=={lowest}")

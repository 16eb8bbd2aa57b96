import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


def test_the_images_pins_satisfy_the_projects_dependencies():
    lines = (ROOT / "container" / "requirements.txt").read_text().splitlines()
    pins = {canonicalize_name(name): version for name, version in (line.split("==") for line in lines)}
    for text in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]:
        needed = Requirement(text)
        pin = pins.get(canonicalize_name(needed.name))
        assert pin and pin in needed.specifier, f"{text} is not pinned; see docs/container.md"

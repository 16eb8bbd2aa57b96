#!/usr/bin/env python3
"""Run the demo or the tests from a bare clone, in an environment that this script makes in .venv.

python3 run.py demo [OUTPUT_DIR] [options of `anyway demo`]
python3 run.py test [arguments of pytest]
"""

import hashlib
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / "bin"


def install(extras: str) -> None:
    """Install the project, unless that was done for this very pyproject.toml."""
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + extras.encode()).hexdigest()
    marker = VENV / f"installed-{digest[:16]}"
    if marker.exists():
        return
    print(f"Installing anyway-nipype into {VENV}; this takes a minute or two, once.", flush=True)
    if not (BIN / "pip").exists():
        venv.create(VENV, with_pip=True, symlinks=True)
    if subprocess.call([BIN / "python", "-m", "pip", "install", "--quiet", "--editable", f"{ROOT}{extras}"]):
        sys.exit("The installation failed; pip's message is above.")
    marker.touch()


def main(command: str = "", *arguments: str) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 (this script may be started by any Python)
        sys.exit("anyway-nipype needs Python 3.11 or later.")
    if command == "demo":
        install("")
        folder = [] if arguments and not arguments[0].startswith("-") else [ROOT / "demo"]
        return subprocess.call([BIN / "anyway", "demo", *folder, *arguments])
    if command == "test":
        install("[test]")
        pytest = [BIN / "python", "-m", "pytest", "--numprocesses=2", "--dist=worksteal"]
        return subprocess.call([*pytest, *arguments], cwd=ROOT)
    sys.exit(__doc__)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

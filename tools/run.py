"""Set up a private environment in .venv, then run motiondb or its checks there.

python tools/run.py motiondb demo     any motiondb command
python tools/run.py test              ruff, mypy and pytest; further arguments go to pytest
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def python(*args: str, cwd: Path | None = None) -> None:
    if status := subprocess.call([str(PYTHON), *args], cwd=cwd):
        sys.exit(status)


def install(extras: str) -> None:
    """Install the project, unless that was done for this very pyproject.toml."""
    stamp, wanted = ENVIRONMENT / f"installed{extras}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing motiondb into {ENVIRONMENT}", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    python("-m", "pip", "install", "--quiet", "--editable", f".{extras}", cwd=ROOT)
    stamp.write_bytes(wanted)


def main(command: str = "", *args: str) -> None:
    if command == "motiondb":
        install("")
        python("-m", "motiondb", *args)
    elif command == "test":
        install("[test]")
        for check in (
            ["ruff", "check"],
            ["ruff", "format", "--check"],
            ["mypy"],
            ["pytest", *args],
        ):
            python("-m", *check, cwd=ROOT)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])

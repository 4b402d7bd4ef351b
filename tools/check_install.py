"""Install the last commit as a user would, and run the demo and the app outside the checkout.

python tools/check_install.py

Once from a built wheel and once from a git URL, each in a new environment.
"""

import os
import subprocess
import tempfile
import urllib.request
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
_BIN = "Scripts" if os.name == "nt" else "bin"
_TYPED = "import importlib.resources as r; assert (r.files('motiondb') / 'py.typed').is_file()"


def check(folder: Path, *, from_wheel: bool) -> None:
    def run(program: str, *args: object) -> None:
        command = [folder / "env" / _BIN / program, *args]
        subprocess.run(list(map(str, command)), cwd=folder, check=True, stdout=subprocess.DEVNULL)

    venv.create(folder / "env", with_pip=True)
    source: object = f"git+{ROOT.as_uri()}"
    if from_wheel:
        run("pip", "wheel", "--no-deps", source)
        (source,) = folder.glob("*.whl")
    run("pip", "install", source)
    run("python", "-c", _TYPED)
    run("motiondb", "demo")
    if "requestAnimationFrame" not in (folder / "motiondb-demo/hits.html").read_text("utf-8"):
        raise SystemExit("the demo's page has no viewer in it")
    command = [str(folder / "env" / _BIN / "motiondb"), "ui", "motiondb-demo/demo.mdb"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as app:
        try:
            address = app.stdout.readline().strip()
            for path in "", "app.js", "api/listing":
                urllib.request.urlopen(address + path).close()
        finally:
            app.terminate()


if __name__ == "__main__":
    for wheel in True, False:
        with tempfile.TemporaryDirectory() as scratch:
            check(Path(scratch), from_wheel=wheel)
        print(f"from {'a wheel' if wheel else 'a git URL'}: the demo and the app ran")

"""Install the last commit in a new environment as a user would, and use it outside the checkout.

python tools/check_install.py

pip builds a wheel from the git URL, so this checks the wheel too.
"""

import os
import subprocess
import tempfile
import urllib.request
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
_BIN = "Scripts" if os.name == "nt" else "bin"

# A package that is imported but not declared fails here, even if only a rare command needs it.
_IMPORT_ALL = """
import ast, importlib.util, pathlib, sys
for file in pathlib.Path(sys.argv[1]).rglob("*.py"):
    for node in ast.walk(ast.parse(file.read_bytes())):
        names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
        names += [node.module] if isinstance(node, ast.ImportFrom) else []
        for name in {each.partition(".")[0] for each in names} - sys.stdlib_module_names:
            assert importlib.util.find_spec(name), f"{file} imports {name}, which is not installed"
"""


def check(folder: Path) -> None:
    def command(program: str, *args: object) -> list[str]:
        return [str(folder / "env" / _BIN / program), *map(str, args)]

    def run(*words: object) -> None:
        subprocess.run(command(*words), cwd=folder, check=True, stdout=subprocess.DEVNULL)

    venv.create(folder / "env", with_pip=True)
    run("pip", "install", "--no-compile", f"git+{ROOT.as_uri()}")
    package = next(folder.glob("env/**/site-packages/motiondb"))
    listing = ["git", "ls-tree", "-r", "--name-only", "HEAD:motiondb"]
    files = subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()
    if missing := [name for name in files if not (package / name).is_file()]:
        raise SystemExit(f"the wheel lacks {', '.join(missing)}")
    run("python", "-c", _IMPORT_ALL, package)

    run("motiondb", "demo")
    if "requestAnimationFrame" not in (folder / "motiondb-demo/hits.html").read_text("utf-8"):
        raise SystemExit("the demo's page has no viewer in it")
    ui = command("motiondb", "ui", "motiondb-demo/demo.mdb")
    with subprocess.Popen(ui, cwd=folder, stdout=subprocess.PIPE, text=True) as app:
        try:
            address = app.stdout.readline().strip()
            for path in "", "app.js", "api/listing":
                urllib.request.urlopen(address + path).close()
        finally:
            app.terminate()


if __name__ == "__main__":
    os.environ.pop("PYTHONPATH", None)  # or the checkout could stand in for what is installed
    with tempfile.TemporaryDirectory() as scratch:
        check(Path(scratch))
    print("The wheel is complete, its imports are declared, and the demo and the app ran.")

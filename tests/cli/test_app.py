import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from motiondb.cli import main
from motiondb.cli.app import MODULES
from motiondb.cli.shell import split
from tests.cli.running import COMMAND, imported_by, refusal, run

MANUAL = (Path(__file__).parents[2] / "docs" / "cli.md").read_text("utf-8")


def command(name):
    return main.get_command(click.Context(main), name)


@pytest.mark.parametrize("name", MODULES)
def test_every_command_is_in_the_manual_with_its_options(name):
    assert re.search(rf"^\| `{name} ", MANUAL, re.MULTILINE)
    flags = [each.opts[0] for each in command(name).params if isinstance(each, click.Option)]
    assert not [flag for flag in flags if not re.search(rf"`{flag}[` ]", MANUAL)]


@pytest.mark.parametrize("name", MODULES)
def test_every_command_has_examples_that_parse(name):
    examples = re.findall(rf"^ +motiondb {name}\b(.*)", run(name, "--help").stdout, re.MULTILINE)
    assert examples
    for example in examples:
        command(name).make_context(name, split(re.sub(" [<>|] .*", "", example)))


def test_help_lists_every_command_without_numpy():
    assert set(re.findall(r"^  ([a-z]+)  ", run("--help").stdout, re.MULTILINE)) == set(MODULES)
    assert "numpy" not in imported_by("--help")


def test_help_is_a_command_too():
    assert run("help").stdout == run("--help").stdout
    assert run("help", "search").stdout == run("search", "--help").stdout


def test_no_commands_module_imports_numpy():
    modules = ", ".join(f"motiondb.cli.{module}" for module in sorted(set(MODULES.values())))
    code = f"import sys, {modules}; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("words", [["info"], ["list", "--where", "label=walk"]])
def test_listing_needs_no_numba(stocked, words):
    packages = imported_by(words[0], stocked.path, *words[1:])
    assert "lmdb" in packages
    assert "numba" not in packages


def test_mistakes_of_usage_take_one_line():
    assert "Did you mean search?" in refusal("serch", status=2)
    assert "Did you mean" not in refusal("import", status=2)
    assert "search --help" in refusal("search", status=2)
    assert "--bogus" in refusal("--bogus", status=2)
    assert "empty" in refusal("add", "", "walk.bvh", status=2)


@pytest.mark.parametrize("masked", [False, True])
def test_ctrl_c_takes_one_line_even_where_a_library_masks_it(stocked, masked):
    program = f"""if True:
        import signal, motiondb.cli

        def interrupted(*_, **__):
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                if not {masked}:
                    raise
            raise RuntimeError("no compiled object yet")

        motiondb.MotionDB.clips = interrupted
        signal.signal(signal.SIGINT, signal.default_int_handler)
        motiondb.cli.main()
    """
    ended = subprocess.run(
        [sys.executable, "-c", program, "list", stocked.path], capture_output=True, text=True
    )
    assert (ended.returncode, ended.stderr) == (130, "Interrupted.\n")


def test_a_closed_pipe_takes_one_line(stocked):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "list", stocked.path, "--json"], **pipes) as process:
        process.stdout.close()
        assert len(process.stderr.readlines()) == 1
        assert process.wait() != 0


def test_compiling_is_announced_but_loading_from_the_cache_is_not(tmp_path):
    script = tmp_path / "compiles.py"
    script.write_text(
        "from motiondb.numeric import jit\n"
        "jit.compile_hooks.append(lambda: print('compiling'))\n"
        "@jit.kernel\n"
        "def double(x):\n"
        "    return 2 * x\n"
        "print(double(21))\n"
    )
    first, second = (subprocess.check_output([sys.executable, script]).split() for _ in range(2))
    assert (first, second) == ([b"compiling", b"42"], [b"42"])


def test_the_package_lists_its_names_before_it_loads_them():
    code = "import sys, motiondb; assert 'MotionDB' in dir(motiondb) and 'numpy' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

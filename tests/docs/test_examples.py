"""Every example in the README and the docs, as it stands there, in the order of its page."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from c_contexts import program_for
from common import CACHE, QMILL, ROOT
from pages import PAGES, TORCH_PAGE, blocks_of
from stand_ins import write_stand_ins

BLOCKS = [block for page in PAGES for block in blocks_of(page)]


def run(block, *command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{block}\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
    return done


def run_shell(block, names):
    path = os.pathsep.join([str(QMILL.parent), os.environ["PATH"]])
    run(block, "bash", "-ec", block.text, env=os.environ | {"PATH": path})


def run_c(block, names):
    Path("example.c").write_text(program_for(block.text))
    folders = (
        f"-I{ROOT}/include",
        "-Igenerated",
        f"-L{QMILL.parent}",
        f"-Wl,-rpath,{QMILL.parent}",
    )
    run(
        block,
        "cc",
        "-Wall",
        "-Werror",
        "example.c",
        *folders,
        "-lqmill",
        "-lqmill_ops",
        "-o",
        "example",
    )
    assert run(block, "./example").stderr == ""


def use_yaml(block, names):
    """A target is saved under its name, for the blocks below it."""
    name = re.search(r"^name: (\w+)", block.text, re.M)
    path = Path(f"{name[1] if name else 'recipe'}.yaml")
    path.write_text(block.text)
    flags = ("--target" if name else "--recipe", path, "--calib", "calib.npy", "-o", "used.onnx")
    run(block, QMILL, "quantize", "model.onnx", *flags)


def check_output(block, names):
    """A block without a language is output, or a picture."""
    assert not re.search(r"^(qmill|make|import) ", block.text, re.M), f"{block} needs a language"


RUNNERS = {
    "sh": run_shell,
    "python": lambda block, names: block.run_python(names),
    "c": run_c,
    "yaml": use_yaml,
    "json": lambda block, names: json.loads(block.text),
    "": check_output,
}


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand_ins")
    write_stand_ins(folder)
    return folder


def test_no_block_is_missed():
    fences = sum(page.read_text().count("```") for page in PAGES)
    assert fences == 2 * len(BLOCKS) > 0


@pytest.mark.parametrize(
    "page", [each for each in PAGES if blocks_of(each) and each != TORCH_PAGE], ids=lambda p: p.name
)
def test_page(page, stand_ins, tmp_path, monkeypatch):
    shutil.copytree(stand_ins, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks_of(page):
        if not block.builds:
            RUNNERS[block.language](block, names)


@pytest.fixture(scope="module")
def checkout(stand_ins, tmp_path_factory):
    """A copy of the project after `make`, with a virtual environment and a home of its own."""
    top = tmp_path_factory.mktemp("user")
    folder, home = top / "qmill", top / "home"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".git", ".cache", "build"))
    shutil.copytree(stand_ins, folder, dirs_exist_ok=True)
    (folder / ".cache").symlink_to(CACHE)
    (folder / "protobuf-c-1.4.1").symlink_to(CACHE / "cross/protobuf-c")
    # It has this environment's packages too, as the scripts need.
    subprocess.check_call([sys.executable, "-m", "venv", top / "venv"])
    (packages,) = top.glob("venv/lib/*/site-packages")
    (packages / "tests.pth").write_text(str(Path(pytest.__file__).parents[1]))
    environment = {name: value for name, value in os.environ.items() if "QMILL" not in name}
    environment |= {
        "PATH": os.pathsep.join([str(top / "venv/bin"), os.environ["PATH"]]),
        "CC": os.environ.get("CC", "cc"),
        "CCACHE_BASEDIR": str(top),
        "CMAKE_C_COMPILER_LAUNCHER": "ccache",
        "SKBUILD_BUILD_DIR": "wheel-build",
        "TMPDIR": str(top),
    }
    subprocess.check_call(["make"], cwd=folder, env=environment)
    return folder, environment, home


@pytest.mark.slow
@pytest.mark.parametrize("block", [each for each in BLOCKS if each.builds], ids=str)
def test_block_that_builds(block, checkout):
    folder, environment, home = checkout
    script = re.sub(r"^make test\b.*", "", block.text, flags=re.M)  # that is what CI runs
    run(block, "bash", "-ec", script.replace("$HOME", str(home)), cwd=folder, env=environment)

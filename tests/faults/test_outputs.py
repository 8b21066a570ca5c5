"""What becomes of earlier outputs, and of inputs, when a command that writes goes wrong."""

import copy
import os
import resource
import shutil
import signal
from typing import NamedTuple

import numpy as np
import pytest

import qmill as package
from common import ROOT
from graphs import Graph

STORED = ROOT / "tests/promises/stored"


@pytest.fixture(scope="module")
def inputs(qmill, tmp_path_factory):
    """Two of each kind: `old` gives the earlier outputs, and `new` the ones that replace them."""
    folder = tmp_path_factory.mktemp("inputs")
    for seed, name in enumerate(("old", "new")):
        g, stem = Graph(seed), folder / name
        g.save(f"{stem}.onnx", g.conv(g.input([1, 16, 4, 4]), 16, 8))
        np.save(f"{stem}.npy", g.normal(4, 16, 4, 4))
        stem.with_suffix(".yaml").write_text(
            f"version: 1\noverrides: [{{op: Conv, weight_bits: {7 + seed}}}]"
        )
        qmill(
            "quantize",
            f"{stem}.onnx",
            "--calib",
            f"{stem}.npy",
            "--target",
            "trt_int8",
            "-o",
            f"{stem}.int8",
        )
    return folder


QUANTIZE = "quantize {0}.onnx --calib {0}.npy --effort fast -o out.onnx"
RECIPE = "out.recipe.yaml"
COMMANDS = {
    "quantize": QUANTIZE,
    "external data": f"{QUANTIZE} --external-data",
    "budget": f"{QUANTIZE} --min-sqnr 10 --recipe {{0}}.yaml",
    "calibrate": "calibrate {0}.onnx --calib {0}.npy -o out.stats",
    "run": "run {0}.onnx --input {0}.npy -o out.npz --threads 2",
    "compare": "compare {0}.onnx {0}.int8 --data {0}.npy --html out.html",
    "export": "export {0}.int8 -o .",
    "codegen": "codegen {0}.int8 -o . --name net",
}


def seen(folder):
    """What a reader gets from each file. A model takes its external data along."""
    files = [path for path in folder.glob("[!.]*") if path.exists() and path.suffix != ".data"]
    return {
        path.name: bytes(package.Model(path)) if path.name == "out.onnx" else path.read_bytes()
        for path in files
    }


class Attempt(NamedTuple):
    status: int
    message: str
    files: dict
    drafts: list


class Replacement:
    """Runs a command in a folder that holds the outputs of an earlier run."""

    def __init__(self, qmill, command, inputs, scratch):
        self.qmill, self.template, self.folder = qmill, scratch / "earlier", scratch / "later"
        self.words = [word.format(inputs / "new") for word in command.split()]
        self.template.mkdir()
        earlier = [word.format(inputs / "old") for word in command.split()]
        assert qmill.call(*earlier, cwd=self.template).returncode == 0
        self.old = seen(self.template)
        whole = self.attempt()
        assert (whole.status, whole.drafts) == (0, [])
        self.new, self.steps = whole.files, len(whole.message)
        assert self.new != self.old and self.steps > 1

    def attempt(self, limit=None, **faults):
        """See hooks/file_faults.c for the faults."""
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(self.template, self.folder)
        hook = {
            "LD_PRELOAD": str(self.qmill.binary.parent / "tests/faults/hooks/libfile_faults.so")
        }
        settings = {f"FAULT_{key.upper()}": str(int(value)) for key, value in faults.items()}
        env = os.environ | hook | settings
        done = self.qmill.call(*self.words, cwd=self.folder, env=env, preexec_fn=limit)
        drafts = [
            path for path in self.folder.iterdir() if path.name[0] == "." or path.is_symlink()
        ]
        return Attempt(done.returncode, done.stderr, seen(self.folder), drafts)


@pytest.fixture(scope="module", params=COMMANDS)
def replacement(qmill, inputs, request, tmp_path_factory):
    return Replacement(qmill, COMMANDS[request.param], inputs, tmp_path_factory.mktemp("outputs"))


def test_a_kill_leaves_the_old_or_the_new(replacement):
    old, new = replacement.old, replacement.new
    kills = [replacement.attempt(at=n + 1, signal=signal.SIGKILL) for n in range(replacement.steps)]
    assert {kill.status for kill in kills} == {-signal.SIGKILL}
    changed = [kill.files for kill in kills if kill.files != old]
    if RECIPE in new:  # Just one moment lies between the two renames.
        assert changed.pop(0) == new | {RECIPE: old[RECIPE]} != new
    assert all(files == new for files in changed)


def test_other_signals_leave_no_draft_either(replacement, request):
    # A shell starts its background jobs with Ctrl-C ignored, and nohup does that to hang-ups.
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for number in numbers:
        usual = signal.signal(number, signal.default_int_handler)
        request.addfinalizer(lambda number=number, usual=usual: signal.signal(number, usual))
    for step in range(1, replacement.steps + 1):
        left = replacement.attempt(at=step, signal=numbers[step % 3])
        assert (left.status, left.drafts) == (-numbers[step % 3], []), step
        assert left.files in (replacement.old, replacement.new), step


def test_a_full_disk_leaves_the_old(replacement):
    for step in range(1, replacement.steps + 1):
        left = replacement.attempt(at=step)
        if left.status == 0:  # all that was still to do needed no room
            assert step > 1 and left.files == replacement.new
            break
        assert (left.status, left.files, left.drafts) == (1, replacement.old, []), step
        assert "No space left on device" in left.message


def test_a_file_that_is_cut_short_leaves_the_old(replacement):
    largest = max(path.stat().st_size for path in replacement.template.iterdir())
    for size in (0, largest // 2, largest * 9 // 10):
        left = replacement.attempt(
            lambda size=size: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        )
        assert (left.status, left.files, left.drafts) == (1, replacement.old, []), size
        assert "cannot write" in left.message


def test_a_file_system_without_links_will_do(replacement):
    left = replacement.attempt(no_links=True)
    assert (left.status, left.files, left.drafts) == (0, replacement.new, [])


@pytest.mark.parametrize(
    "words",
    [["--version"], ["targets"], ["targets", "--json"], ["inspect", STORED / "static.onnx"]],
)
def test_a_failed_write_to_standard_output_is_an_error(qmill, words):
    done = qmill.call(*words, preexec_fn=lambda: os.dup2(os.open("/dev/full", os.O_WRONLY), 1))
    assert done.returncode == 1
    assert "cannot write to standard output: No space left" in done.stderr


# ---- Outputs that are inputs ----


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A current folder with an input of every kind. The recipe names a target that has a base."""
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    package.Model("float.onnx").save("split.onnx", external_data=True)
    (tmp_path / "folder").mkdir()
    shutil.copy("samples.npz", "folder/a.npz")
    before = seen_whole(tmp_path)
    yield tmp_path
    assert {
        name: content for name, content in seen_whole(tmp_path).items() if name in before
    } == before


def seen_whole(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def spellings(folder, name):
    (folder / "soft").symlink_to(name)
    (folder / "hard").hardlink_to(name)
    yield from (name, f"folder/../{name}", "soft", "hard")
    for link in ("soft", "hard"):
        (folder / link).unlink()


@pytest.mark.parametrize(
    ("command", "names"),
    [
        (
            "quantize split.onnx --calib folder --recipe recipe.yaml --stats float.stats -o",
            "split.onnx split.onnx.data folder/a.npz recipe.yaml target.yaml base.yaml float.stats",
        ),
        (
            "quantize float.onnx --calib samples.npz --validation folder --labels labels.txt"
            " --max-drop 1 -o",
            "samples.npz folder/a.npz labels.txt",
        ),
        ("calibrate float.onnx --calib folder --target target.yaml -o", "folder/a.npz base.yaml"),
        ("run split.onnx --input folder -o", "split.onnx.data folder/a.npz"),
        (
            "compare float.onnx static.onnx --data folder --labels labels.txt --html",
            "float.onnx static.onnx folder/a.npz labels.txt",
        ),
    ],
)
def test_the_command_overwrites_no_input(qmill, here, command, names):
    for name in names.split():
        for output in spellings(here, name):
            assert "would overwrite the input" in qmill.fails(*command.split(), output), output


def test_nor_do_the_files_that_it_names_itself(qmill, here):
    (here / "a.onnx.data").symlink_to("samples.npz")
    (here / "b.recipe.yaml").symlink_to("recipe.yaml")
    (here / "net.h").symlink_to("one.onnx")
    g = Graph()
    package.quantize(g.model(g.conv(g.input([1, 2, 4, 4]), 2, 2)), g.samples(), output="one.onnx")
    for command in (
        "quantize float.onnx --calib samples.npz -o a.onnx",
        "quantize float.onnx --calib samples.npz --recipe recipe.yaml --min-sqnr 9 -o b.onnx",
        "codegen one.onnx --name net -o .",
    ):
        assert "would overwrite the input" in qmill.fails(*command.split())


def test_outputs_do_not_overwrite_each_other(qmill, here):
    (here / "static.onnx.data").symlink_to("static.onnx")
    words = ["quantize", "float.onnx", "--mode", "dynamic", "-o"]
    assert "would overwrite another" in qmill.fails(*words, "static.onnx")
    with pytest.raises(package.FileError, match="would overwrite another"):
        package.quantize("float.onnx", mode="dynamic", output="static.onnx")
    done = qmill.call(
        *words, "out", preexec_fn=lambda: os.dup2(os.open("out", os.O_WRONLY | os.O_CREAT), 1)
    )
    assert done.returncode == 1 and "the same file as standard output" in done.stderr


def test_python_overwrites_no_input(here):
    merging = {"recipe": "recipe.yaml", "stats": "float.stats"}
    budget = {"validation": "folder", "labels": "labels.txt", "max_drop": 1}
    made = package.quantize(package.Model(package.Model("split.onnx")), "folder", effort="fast")
    calls = {
        "split.onnx.data folder/a.npz recipe.yaml base.yaml float.stats": lambda output: (
            package.quantize("split.onnx", "folder", output=output, **merging)
        ),
        "samples.npz folder/a.npz labels.txt": lambda output: package.quantize(
            "float.onnx", "samples.npz", output=output, **budget
        ),
        "float.onnx folder/a.npz base.yaml": lambda output: package.calibrate(
            "float.onnx", "folder", output, target={"name": "a", "extends": "base.yaml"}
        ),
        "static.onnx folder/a.npz": lambda output: package.Session("static.onnx").run_data(
            "folder", output
        ),
        "split.onnx split.onnx.data folder/a.npz": made.save,
    }
    for names, call in calls.items():
        for name in names.split():
            for output in spellings(here, name):
                with pytest.raises(package.FileError, match="would overwrite the input"):
                    call(output)


@pytest.mark.parametrize("derive", [package.Model, copy.deepcopy, lambda model: model])
@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("model.onnx", package.export),
        ("net.h", lambda model, folder: package.codegen(model, folder, name="net")),
        ("model.onnx", lambda model, folder: model.save(folder / "model.onnx")),
    ],
)
def test_python_remembers_where_a_model_came_from(tmp_path, monkeypatch, derive, name, write):
    source = tmp_path / name
    shutil.copy(STORED / "small.onnx", source)
    monkeypatch.chdir(tmp_path)
    model = derive(package.Model(name))
    monkeypatch.chdir(tmp_path.parent)
    with pytest.raises(package.FileError, match="would overwrite the input"):
        write(model, tmp_path)
    assert seen_whole(tmp_path) == {source: (STORED / "small.onnx").read_bytes()}


def test_python_exports_beside_the_sources_of_a_model(here):
    assert package.export(package.Model(package.Model("small.onnx")), here)
    assert (here / "manifest.json").exists()

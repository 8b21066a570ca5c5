"""The cross builds, which are too slow for `make test`: `make test-cross` runs this file."""

import shutil

import onnx
import pytest

from building import attempt, build_example, call, install, integer_cases, toolchain
from common import CACHE, QMILL, ROOT

LIBRARIES = CACHE / "cross"
SAVE_MODEL = ROOT / "tests/builds/programs/save_model.c"


class System:
    """The runtime, installed for another system, and the way to start its programs here."""

    def __init__(self, prefix, compiler, launcher, suffix="", **environment):
        self.prefix, self.compiler, self.launcher = prefix, compiler, launcher
        self.suffix, self.environment = suffix, environment

    def compile(self, source, library):
        program = self.prefix / (source.stem + self.suffix)
        paths = (f"-I{self.prefix}/include", f"-L{self.prefix}/lib")
        call(*self.compiler, source, *paths, f"-l{library}", "-o", program)
        return program

    def command(self, program):
        if not shutil.which(self.launcher[0]):
            pytest.skip(f"it was built, but {self.launcher[0]} is absent")
        return (*self.launcher, program)


def arm(folder):
    root = LIBRARIES / "armhf"
    options = (toolchain("armhf"), f"-DCMAKE_FIND_ROOT_PATH={root}")
    prefix = install(folder, *options, "-DQMILL_RUNTIME_ONLY=ON")
    libraries = f"{root}/usr/lib/arm-linux-gnueabihf"
    link = f"-Wl,-rpath-link,{libraries}"
    build_example(prefix, *options, f"-DCMAKE_EXE_LINKER_FLAGS={link}")
    launcher = ("qemu-arm", "-L", "/usr/arm-linux-gnueabihf")
    search = f"LD_LIBRARY_PATH={prefix}/lib:{libraries}"
    return System(prefix, ("arm-linux-gnueabihf-gcc", link), (*launcher, "-E", search))


def arm64(folder):
    options = (toolchain("arm64"), f"-DQMILL_PROTOBUF_C_SOURCE={LIBRARIES}/protobuf-c")
    prefix = install(folder, *options, "-DQMILL_RUNTIME_ONLY=ON")
    build_example(prefix, toolchain("arm64"))
    launcher = ("qemu-aarch64", "-cpu", "neoverse-n1", "-L", "/usr/aarch64-linux-gnu")
    search = f"LD_LIBRARY_PATH={prefix}/lib"
    return System(prefix, ("aarch64-linux-gnu-gcc",), (*launcher, "-E", search))


def windows(folder):
    source = f"-DQMILL_PROTOBUF_C_SOURCE={LIBRARIES}/protobuf-c"
    prefix = install(folder, toolchain("mingw-w64"), source, "-DQMILL_THREADS=OFF")
    build_example(prefix, toolchain("mingw-w64"))
    # Wine's folder has a link to the root. Inside the checkout, building an sdist would follow it.
    wine = {"WINEPATH": f"{prefix}/bin", "WINEPREFIX": f"{folder}/wine", "WINEDEBUG": "-all"}
    return System(prefix, ("x86_64-w64-mingw32-gcc",), ("wine",), ".exe", **wine)


@pytest.fixture(scope="module", params=[arm, arm64, windows])
def system(request, tmp_path_factory):
    return request.param(tmp_path_factory.mktemp(request.param.__name__))


@pytest.fixture(scope="module")
def run_model(system):
    return system.command(system.prefix.parent / f"example/run_model{system.suffix}")


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return integer_cases(tmp_path_factory.mktemp("cases"))


def test_it_gives_the_bits_of_the_host(system, run_model, cases):
    for case in cases:
        case.check(*run_model, **system.environment)


def test_it_saves_a_model(system, run_model, cases, tmp_path):
    save_model = system.command(system.compile(SAVE_MODEL, "qmill"))
    call(*save_model, cases[0].model, tmp_path, **system.environment)
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {f"{stem}.onnx{end}" for stem in ("copy", "模型") for end in ("", ".data")}
    cases[0].check(*run_model, model=tmp_path / "copy.onnx", **system.environment)
    cases[0].check(QMILL.parent / "tests/run_model", model=tmp_path / "copy.onnx")


def test_the_operator_library_runs_the_manuals_example(system, tmp_path):
    manual = (ROOT / "docs/operator-library.md").read_text()
    (tmp_path / "example.c").write_text(manual.split("```c\n")[1].split("```")[0])
    program = system.command(system.compile(tmp_path / "example.c", "qmill_ops"))
    assert call(*program, **system.environment) == "-128 -64 -32 127\n"


@pytest.mark.parametrize(
    "nodes",
    [
        "s = Constant<value = int64[4] {1, 1, 2, 4294967298}>() y = Resize(x, , , s)",
        "s = Constant<value = int64[4] {1, 1, 65536, 65536}>() z = ConstantOfShape(s) y = Sin(z)",
    ],
)
def test_a_size_beyond_32_bits_is_not_cut_short(system, run_model, tmp_path, nodes):
    if system.launcher[0] != "qemu-arm":
        pytest.skip("sizes have 64 bits there")
    header = '<ir_version: 8, opset_import: ["": 17]> g (float[1,1,2,2] x) => (float[a,b,c,d] y)'
    onnx.save(onnx.parser.parse_model(f"{header} {{ {nodes} }}"), tmp_path / "m.onnx")
    (tmp_path / "x.bin").write_bytes(bytes(16))
    done = attempt(*run_model, tmp_path / "m.onnx", tmp_path / "x.bin")
    assert done.returncode == 1
    assert "too large" in done.stderr


def test_bad_files_are_refused(system, run_model, tmp_path):
    def refusal(path):
        done = attempt(*run_model, path, "input.bin", **system.environment)
        assert done.returncode == 1
        return done.stderr

    def with_external(**entries):
        weight = onnx.TensorProto(name="w", data_type=1, dims=[1], data_location=1)
        for key, value in entries.items():
            weight.external_data.add(key=key, value=value)
        graph = onnx.helper.make_graph([], "g", [], [], [weight])
        (tmp_path / "m.onnx").write_bytes(onnx.helper.make_model(graph).SerializeToString())
        return tmp_path / "m.onnx"

    assert "No such file" in refusal(tmp_path / "absent.onnx")
    assert "is a folder" in refusal(tmp_path)
    (tmp_path / "w").write_bytes(bytes(4))
    assert str(2**32) in refusal(with_external(location="w", offset=str(2**32)))
    outside = ["../w", "/w"] + (["..\\w", "\\w", "C:w", "C:\\w"] if system.suffix else [])
    for location in outside:
        assert "outside the model's folder" in refusal(with_external(location=location))

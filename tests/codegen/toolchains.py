"""Generating code, and building and running it on this machine and on an emulated Cortex-M4."""

import re
import subprocess
from pathlib import Path

import numpy as np

import graphs

ROOT = Path(__file__).resolve().parents[2]
BOARD = ROOT / "examples/cortex_m/board"
FIRMWARE = Path(__file__).with_name("firmware")

STRICT = ["-std=c99", "-ffreestanding", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]
M4 = ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb"]
M4_BY_CLANG = ["clang", "--target=arm-none-eabi", "-mcpu=cortex-m4", "-munaligned-access"]
M4_BY_CLANG += ["-fshort-enums"]  # as gcc, which links it
FPU = ["-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
INTEGERS = ["--target", "cmsis_nn", "--io", "int8"]


def call(*command, **options):
    """What a command that must succeed prints, on both streams."""
    done = subprocess.run(
        [str(word) for word in command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
        check=False,
        **options,
    )
    assert done.returncode == 0, done.stdout[-4000:]
    return done.stdout


def run_on_board(folder, *arguments):
    """Links sources and objects with the example's board, and runs them there."""
    image = folder / "firmware.elf"
    link = ["-nostdlib", "-T", BOARD / "mps2.ld", f"-I{BOARD}", *BOARD.glob("*.c")]
    link += ["-z", "noexecstack", FIRMWARE / "clang_names.c"]
    call(*M4, "-Os", "-ffreestanding", *link, *arguments, "-lgcc", "-o", image)
    emulator = ["qemu-system-arm", "-machine", "mps2-an386", "-icount", "shift=7"]
    return call(*emulator, "-display", "none", "-semihosting", "-kernel", image)


class Code:
    """The code of a model for the shapes of a sample, and what `qmill run` gives for that."""

    def __init__(self, qmill, model, sample, *run_flags, name="net"):
        self.folder, self.name, self.sample = model.with_suffix(".code"), name, sample
        shapes = [f"--shape={key}={'x'.join(map(str, x.shape))}" for key, x in sample.items()]
        self.report = qmill.json("codegen", model, "-o", self.folder, "--name", name, *shapes)
        self.source = self.folder / f"{name}.c"
        self.self_test = self.folder / f"{name}_self_test.c"
        self.expected = graphs.run_qmill(qmill, model, [sample], *run_flags)[0]

    def compile(self, *compiler):
        call(*compiler, *STRICT, "-c", self.source, "-o", self.source.with_suffix(".o"))
        return self.source.with_suffix(".o")

    def check_on_host(self, compiler="gcc", *flags):
        objects = self.compile(compiler, *flags)
        call(compiler, *flags, *self._driver(), objects, "-o", self.folder / "program")
        self._check(call(self.folder / "program"))

    def check_on_board(self, *flags, compiler=M4):
        """Returns the instructions of the run."""
        objects = self.compile(*compiler, "-Os", *flags)
        return self._check(run_on_board(self.folder, *flags, *self._driver(), objects))

    def _driver(self):
        """Describes the model to firmware/driver.c."""
        inputs = [np.ascontiguousarray(x).tobytes() for x in self.sample.values()]
        sizes = [len(x) for x in inputs] + [y.nbytes for y in self.expected.values()]
        (self.folder / "inputs.bin").write_bytes(b"".join(inputs))
        lines = [
            f'#include "{self.name}.h"',
            f'#define INPUT_FILE "{self.folder / "inputs.bin"}"',
            f"#define INPUTS {len(inputs)}",
            f"#define ARENA_BYTES {self.name.upper()}_ARENA_BYTES",
            f"#define PORTS(X) {' '.join(f'X({i}, {size})' for i, size in enumerate(sizes))}",
            f"#define RUN {self.name}_run",
        ]
        (self.folder / "ports.h").write_text("\n".join(lines) + "\n")
        return [f"-I{self.folder}", FIRMWARE / "driver.c"]

    def _check(self, printed):
        instructions, *lines = printed.split()
        got = {
            name: np.frombuffer(bytes.fromhex(line), y.dtype).reshape(y.shape)
            for (name, y), line in zip(self.expected.items(), lines, strict=True)
        }
        graphs.assert_same([got], [self.expected])
        return int(instructions)


def section_sizes(objects):
    listing = call("arm-none-eabi-size", "-A", objects)
    return {name: int(size) for name, size in re.findall(r"^\.(\S+) +(\d+)", listing, re.M)}


def undefined_symbols(objects):
    return set(call("arm-none-eabi-nm", "--undefined-only", "--just-symbols", objects).split())


def as_inputs(qmill, model, sample):
    """A sample of floats, with codes for the inputs that hold those."""
    result = {}
    for port in qmill.json("inspect", model)["inputs"]:
        x = sample[port["name"]]
        if "scale" in port:
            limits = np.iinfo(port["dtype"])
            x = np.clip(np.rint(x / port["scale"]) + port["zero_point"], limits.min, limits.max)
        result[port["name"]] = x.astype(port["dtype"])
    return result


def generate(qmill, model, samples, *flags, name="net"):
    """Quantizes a float model, and generates its code. Where floats are left, only the reference
    engine defines the last bits."""
    quantized = graphs.quantize(qmill, model, samples, *flags)
    sample = as_inputs(qmill, quantized, samples[0])
    engine = [] if list(flags) == INTEGERS else ["--engine", "reference"]
    return Code(qmill, quantized, sample, *engine, name=name)

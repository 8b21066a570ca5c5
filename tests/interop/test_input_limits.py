"""Past a limit of docs/limits.md, a data or settings file is refused in little time and memory."""

import io
import resource
import struct
import zipfile
import zlib

import numpy as np
import pytest
from onnx import TensorProto
from PIL import Image

from graphs import Graph

MIB = 1 << 20


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (256 * MIB, 256 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (3, 3))


@pytest.fixture
def capped(qmill, tmp_path):
    """Gives a file to a flag of a call that is capped. The model takes images of any width."""
    g = Graph()
    model = g.save(tmp_path / "m.onnx", g("Flatten", g.conv(g.input(["N", 3, 2, "W"]), 3, 2)))
    np.save(tmp_path / "x.npy", g.normal(1, 3, 2, 2))

    def call(flag, content, *flags, name="file"):
        path = tmp_path / name
        with path.open("wb") as file:
            file.truncate(content) if isinstance(content, int) else file.write(content)
        command = ["quantize", model, "--calib", tmp_path / "x.npy", "-o", tmp_path / "out.onnx"]
        if flag == "--labels":
            command = ["compare", model, model, "--data", tmp_path / "x.npy"]
        elif flag == "--input":
            command = ["run", model, "-o", tmp_path / "out.npz"]
        done = qmill.call(*command, flag, path, *flags, preexec_fn=cap)
        path.unlink()
        return done

    return call


def assert_refused(done, words):
    assert done.returncode == 1, done.stderr
    assert "/file" in done.stderr
    assert words in done.stderr


# ---- YAML ----


def listed(item, count):
    return ", ".join(item.replace("#", str(i)) for i in range(count))


def laughs(first):
    """Nine lists, each with nine aliases of the one before."""
    lists = "".join(f", &a{i + 1} [{listed(f'*a{i}', 9)}]" for i in range(9))
    return f"patterns: [&a0 {first}{lists}]"


def offers(formats=1, configs=1, patterns=1):
    return (
        f"formats: {{{listed('f#: {type: uint8}', formats)}}}\n"
        f"configs: {{c: [{listed('{input: f0, output: f0}', configs)}]}}\n"
        f"patterns: [{listed('{match: Relu, configs: c}', patterns)}]\n"
    )


YAML = {
    "brackets": (lambda: "patterns: " + "[" * MIB, "deeper than the limit of 32"),
    "indentation": (lambda: "patterns:\n" + "- " * MIB, "deeper than the limit of 32"),
    "a circle": (lambda: "patterns: &a [*a]", "deeper than the limit of 32"),
    "aliases of aliases": (lambda: laughs("x"), "values than the limit of 250000"),
    "aliases of a long text": (lambda: laughs("x" * MIB), "text than the limit of 16 MiB"),
    "anchors": (lambda: f"patterns: [{listed('&a# x', 100_000)}]", "aliases than the limit of"),
    "values": (lambda: "patterns: [" + "x," * 4 * MIB, "values than the limit of 250000"),
    "tags": (lambda: "...\n%TAG !a! b\n---\n", "remove the %TAG line"),
    "formats": (lambda: offers(formats=257), "formats than the limit of 256"),
    "configs": (lambda: offers(configs=65), "one pattern than the limit of 64"),
    "patterns": (lambda: offers(patterns=4097), "patterns than the limit of 4096"),
}


@pytest.mark.parametrize("case", YAML)
@pytest.mark.parametrize("flag", ["--recipe", "--target"])
def test_yaml(capped, flag, case):
    make, words = YAML[case]
    head = "version: 1\n" + ("name: t\nextends: host_int8\n" if flag == "--target" else "")
    assert_refused(capped(flag, (head + make()).encode()), words)


def test_a_recipe_at_the_limits_is_read(capped):
    done = capped("--recipe", ("version: 1\n" + offers(256, 64, 4096)).encode())
    assert done.returncode == 0, done.stderr


def test_aliases_work(capped):
    text = (
        "version: 1\noverrides: [{op: &layers [Conv], weight_bits: 4}, {op: *layers, observer: kl}]"
    )
    done = capped("--recipe", text.encode())
    assert done.returncode == 0, done.stderr


def test_targets_of_a_recipe(capped):
    entries = ", ".join(f"{{op: Conv, platform: {'0' * i}401}}" for i in range(65))
    done = capped("--recipe", f"version: 1\noverrides: [{entries}]".encode())
    assert_refused(done, "targets than the limit of 64")


# ---- Text of any kind ----


@pytest.mark.parametrize("flag", ["--recipe", "--target"])
def test_size_of_settings(capped, flag):
    assert_refused(capped(flag, 16 * MIB + 1), "is 16 MiB")


def test_size_of_labels(capped):
    assert_refused(capped("--labels", 128 * MIB + 1), "is 128 MiB")


def test_lines_of_labels(capped):
    assert_refused(capped("--labels", b"1\n" * 10_000_001), "lines than the limit of 10000000")


# ---- Arrays ----


def npy(shape):
    header = f"{{'descr': '<f4', 'fortran_order': True, 'shape': {shape}}}".encode()
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header


@pytest.mark.parametrize(
    ("content", "words"),
    [
        pytest.param(b"\x93NUMPY\2\0\xff\xff\xff\xff", "the limit is 10000", id="header"),
        pytest.param(npy((1,) * 13), "more than 12 axes", id="rank"),
        pytest.param(npy((1 << 32, 1 << 32)), "too large", id="a count that wraps to 0"),
        pytest.param(npy((1, 3, 2, 1 << 32)), "truncated", id="absent elements"),
        pytest.param(npy((1 << 24, 1, 3, 2, 0)), "empty rows than the limit", id="empty samples"),
    ],
)
def test_array_headers(capped, content, words):
    assert_refused(capped("--input", content), words)


def test_empty_rows_of_a_tensor_proto(capped):
    tensor = TensorProto(dims=[1 << 24, 3, 2, 0], data_type=TensorProto.FLOAT)
    done = capped("--input", tensor.SerializeToString(), name="file.pb")
    assert_refused(done, "empty rows than the limit")


def test_zip_expansion(capped):
    """Only the directory says what the entry holds, so the test need not pack gigabytes."""
    header, file = npy((1, 3, 2, 1 << 27)), io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x0.npy", header + bytes(MIB))
        archive.filelist[0].file_size = len(header) + (24 << 27)
    assert_refused(capped("--input", file.getvalue()), "the limit is 100 times")


# ---- Images ----

IMAGE_FLAGS = ("--resize", "2x2")


def encoded(form, **options):
    file = io.BytesIO()
    Image.new("L", (8, 8)).save(file, form, **options)
    return file.getvalue()


def chunk(body):
    return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))


def png(width=8, height=8, extra=b""):
    plain = encoded("PNG")
    return (
        plain[:8]
        + chunk(b"IHDR" + struct.pack(">2I", width, height) + plain[24:29])
        + extra
        + plain[33:]
    )


def jpeg(side):
    plain = encoded("JPEG")
    size_at = plain.index(b"\xff\xc0") + 5
    return plain[:size_at] + struct.pack(">2H", side, side) + plain[size_at + 4 :]


def jpeg_of_many_scans():
    plain = encoded("JPEG", progressive=True)
    first = plain.index(b"\xff\xda")
    scan = plain[first : plain.index(b"\xff\xc4", first)]
    exact = scan[:9] + b"\0" + scan[10:]  # it may be repeated, as it leaves no bits for later
    return plain[:first] + exact * 501 + b"\xff\xd9"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        pytest.param(png(2**31 - 1, 2**31 - 1), "more than the limit of 134217728", id="PNG"),
        pytest.param(png(2**20 + 1, 1), "a side past the limit of 1048576", id="a strip"),
        pytest.param(jpeg(60000), "more than the limit of 134217728", id="JPEG"),
        pytest.param(jpeg_of_many_scans(), "more than 500 scans", id="scans"),
    ],
)
def test_images(capped, content, words):
    assert_refused(capped("--input", content, *IMAGE_FLAGS), words)


def test_what_an_image_holds_beside_its_pixels_costs_nothing(capped):
    text = chunk(b"zTXtComment\0\0" + zlib.compress(b"a" * 7 * MIB))
    markers = encoded("JPEG").replace(b"\xff\xdb", b"\xff\xe1\0\2" * MIB + b"\xff\xdb", 1)
    for content in (png(extra=900 * text), markers):
        done = capped("--input", content, *IMAGE_FLAGS)
        assert done.returncode == 0, done.stderr

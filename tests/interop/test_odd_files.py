"""Data and settings files as people really have them, and files that are something else."""

import io
import pickle
import struct
import zipfile

import numpy as np
import pytest
from PIL import Image

from graphs import Graph

RECIPE = "version: 1\noverrides:\n  - {op: Conv, weight_bits: 4}\n"
TARGET = "version: 1\nname: mine\nextends: host_int8\nformats:\n  activation: {type: int8}\n"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with a classifier of 4x6 images, and samples for it."""
    folder = tmp_path_factory.mktemp("odd") / "mes données"
    folder.mkdir()
    g = Graph()
    g.save(folder / "modèle 1.onnx", g("Flatten", g.conv(g.input([1, 3, 4, 6]), 3, 2)))
    np.save(folder / "x.npy", g.normal(3, 3, 4, 6))
    return folder


@pytest.fixture(scope="module")
def model(home):
    return home / "modèle 1.onnx"


# ---- Files that are something else ----


def zip_of(name):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, pickle.dumps({}, protocol=2))
    return file.getvalue()


FOREIGN = {
    "array.pkl": (pickle.dumps(np.zeros(3)), "Python pickle"),
    "pointer": (b"version https://git-lfs.github.com/spec/v1\nsize 12\n", "Git LFS pointer"),
    "new.pt": (zip_of("new/data.pkl"), "PyTorch"),
    "old.pt": (pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2), "PyTorch"),
    "m.tflite": (struct.pack("<I4s", 28, b"TFL3") + bytes(40), "TensorFlow Lite"),
}


@pytest.mark.parametrize("name", FOREIGN)
@pytest.mark.parametrize(
    ("flag", "suffix"),
    [
        ("--calib", ""),
        ("--calib", ".npy"),
        ("--calib", ".pb"),
        ("--labels", ""),
        ("--recipe", ""),
        ("--target", ""),
        ("--stats", ""),
    ],
)
def test_foreign_files_are_named(qmill, home, model, tmp_path, monkeypatch, name, flag, suffix):
    content, kind = FOREIGN[name]
    monkeypatch.chdir(tmp_path)  # a name without a folder could be that of a built-in target
    (tmp_path / (name + suffix)).write_bytes(content)
    command = ["quantize", model, "-o", "out.onnx"]
    if flag == "--labels":
        command = ["compare", model, model, "--data", home / "x.npy"]
    message = qmill.fails(*command, flag, name + suffix)
    assert f"{name}{suffix}: is a" in message
    assert kind in message


@pytest.mark.parametrize(("form", "kind"), [("WEBP", "WebP"), ("GIF", "GIF"), ("TIFF", "TIFF")])
def test_other_images_under_the_name_of_a_jpeg_are_named(qmill, model, tmp_path, form, kind):
    Image.new("RGB", (6, 4)).save(tmp_path / "a.jpg", form)
    flags = ("--input", tmp_path, "--preprocess", "unit", "-o", tmp_path / "out.npz")
    assert f"a.jpg: is a {kind} image" in qmill.fails("run", model, *flags)


# ---- Text ----

MANNERS = {
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: ("\ufeff" + text).encode("utf-16-le"),
    "big-endian UTF-16": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "blank lines": lambda text: ("\n" + text.replace("\n", " \n\n")).encode(),
    "a header": lambda text: ("# réglages\n" + text).encode(),
    "tabs": lambda text: text.replace(": ", ":\t").replace(", ", ",\t").encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize(("flag", "text"), [("--recipe", RECIPE), ("--target", TARGET)])
def test_settings_in_any_manner_give_one_model(qmill, home, model, flag, text):
    def quantized(*flags):
        qmill("quantize", model, "--calib", home / "x.npy", "-o", home / "out.onnx", *flags)
        return (home / "out.onnx").read_bytes()

    path = home / "réglages 1.yaml"
    path.write_text(text)
    want = quantized(flag, path)
    assert want != quantized()
    for manner, encode in MANNERS.items():
        path.write_bytes(encode(text))
        assert quantized(flag, path) == want, manner


def test_an_untidy_folder_of_photos_with_labels_in_any_manner(qmill, model, tmp_path):
    photos, labels, scores = tmp_path / "mes photos", tmp_path / "l.csv", tmp_path / "out.npz"
    names = ["chat noir/IMG 1.JPG", "chat noir/été.jpeg", "zèbre/IMG 1.PNG"]
    pixels = np.random.default_rng(0).integers(0, 256, (3, 4, 6, 3), np.uint8)
    for name, each in zip(names, pixels, strict=True):
        (photos / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(each).save(photos / name)
    for stray in (".DS_Store", "Thumbs.db", "zèbre/._IMG 1.PNG", "zèbre/desktop.ini"):
        (photos / stray).write_bytes(b"\0\5\x16\7")
    qmill("run", model, "--input", photos, "--preprocess", "unit", "-o", scores)
    with np.load(scores) as arrays:
        (outputs,) = arrays.values()
    classes = outputs.argmax(axis=1)
    classes[2] = outputs[2].argmin()

    text = "".join(f"{name}, {each}\n" for name, each in zip(names, classes, strict=True))
    flags = ("--data", photos, "--preprocess", "unit", "--labels", labels)
    for manner, encode in MANNERS.items():
        labels.write_bytes(encode(text))
        top1 = qmill.json("compare", model, model, *flags)["top1_float"]
        assert top1 == pytest.approx(200 / 3), manner
    labels.write_bytes(text.encode("latin-1"))
    assert "accents must be encoded as" in qmill.fails("compare", model, model, *flags)


# ---- Arrays and flags ----


def test_a_second_array_in_a_npy_file_is_not_lost(qmill, home, model, tmp_path):
    (tmp_path / "two.npy").write_bytes(2 * (home / "x.npy").read_bytes())
    message = qmill.fails("run", model, "--input", tmp_path / "two.npy", "-o", tmp_path / "out.npz")
    assert "two.npy: has 992 bytes after its array" in message


@pytest.mark.parametrize(
    "flag",
    [
        "--preprocess=unit",
        "--resize=8",
        "--crop=4",
        "--letterbox",
        "--mean=0",
        "--std=1",
        "--bgr",
    ],
)
def test_image_flags_need_images(qmill, home, model, tmp_path, flag):
    command = ("quantize", model, "--mode", "dynamic", flag, "-o", tmp_path / "out.onnx")
    assert f"{flag.partition('=')[0]} is for images" in qmill.fails(*command, status=2)
    assert "apply only to images" in qmill.fails(*command, "--calib", home / "x.npy")

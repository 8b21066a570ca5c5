"""What `qmill run` feeds a model, seen through an identity model, against NumPy and Pillow."""

import struct
import zipfile
import zlib

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import Image, ImageOps

IMAGENET_MEAN = np.float32([0.485, 0.456, 0.406])
IMAGENET_STD = np.float32([0.229, 0.224, 0.225])
HEIGHT, WIDTH = 37, 53


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, 256, shape).astype(dtype)


def assert_same(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


class Identity:
    """Runs data through a model that gives each input NAME back as output NAME_out."""

    def __init__(self, qmill, folder):
        self.qmill = qmill
        self.model = folder / "identity.onnx"
        self.output = folder / "out.npz"

    def command(self, inputs, data, flags):
        def port(name, shape, dtype=np.float32):
            element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            return helper.make_tensor_value_info(name, element, shape)

        graph = helper.make_graph(
            [helper.make_node("Identity", [name], [f"{name}_out"]) for name in inputs],
            "identity",
            [port(name, *form) for name, form in inputs.items()],
            [port(f"{name}_out", *form) for name, form in inputs.items()],
        )
        opsets = [helper.make_opsetid("", 13)]
        onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), self.model)
        return [
            "run",
            str(self.model),
            "--input",
            str(data),
            "-o",
            str(self.output),
            *flags.split(),
        ]

    def run(self, inputs, data, flags=""):
        """`inputs` maps each name to (shape,) or (shape, dtype)."""
        self.qmill(*self.command(inputs, data, flags))
        with np.load(self.output) as arrays:
            return dict(arrays)

    def __call__(self, shape, data, flags="", dtype=np.float32):
        return self.run({"x": (shape, dtype)}, data, flags)["x_out"]

    def refusal(self, shape, data, flags=""):
        message = self.qmill.fails(*self.command({"x": (shape,)}, data, flags))
        assert not self.output.exists()
        return message


@pytest.fixture
def identity(qmill, tmp_path):
    return Identity(qmill, tmp_path)


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "my données"
    path.mkdir()
    return path


# ---- Arrays ----


def save_version(version):
    def save(file, array):
        np.lib.format.write_array(file, array, version=version)

    return save


def save_zip64(file, array):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 1)
        np.savez(file, x=array)


ARRAY_FORMS = {
    "npy": np.save,
    "version 2": save_version((2, 0)),
    "version 3": save_version((3, 0)),
    "float64": lambda file, array: np.save(file, array.astype("f8")),
    "float16": lambda file, array: np.save(file, array.astype("f2")),
    "big-endian": lambda file, array: np.save(file, array.astype(">f4")),
    "Fortran": lambda file, array: np.save(file, np.asfortranarray(array)),
    "npz": lambda file, array: np.savez(file, x=array, spare=array[0]),
    "deflated": lambda file, array: np.savez_compressed(file, x=array),
    "zip64": save_zip64,
    "all at once": lambda file, array: np.savez_compressed(file, x=array.astype(">f8", order="F")),
}


@pytest.mark.parametrize("form", ARRAY_FORMS)
def test_array_forms(identity, folder, form):
    array = noise(5, 2, 3, 4, dtype=np.float32)
    with (folder / "data").open("wb") as file:
        ARRAY_FORMS[form](file, array)
    assert_same(identity([2, 3, 4], folder / "data"), array)


@pytest.mark.parametrize(
    ("port", "shape"),
    [
        pytest.param([1, 4], (5, 1, 4), id="stack"),
        pytest.param([2, 4], (2, 4), id="one sample"),
        pytest.param([], (), id="scalar"),
        pytest.param([1, 4], (5, 4), id="batch of one"),
        pytest.param([4, 2], (10, 2), id="padded batch"),
        pytest.param(["N", 4], (5, 4), id="small open batch"),
        pytest.param(["N", 100_000], (12, 100_000), id="large open batch"),
        pytest.param(["N", 4], (0, 4), id="empty"),
    ],
)
def test_results_have_the_shape_of_the_data(identity, folder, port, shape):
    array = noise(*shape, dtype=np.float32)
    np.save(folder / "x.npy", array)
    assert_same(identity(port, folder / "x.npy"), array)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f8"])
def test_every_type_comes_back(identity, folder, dtype):
    array = noise(3, 4, dtype=dtype)
    np.save(folder / "x.npy", array)
    assert_same(identity([4], folder / "x.npy", dtype=dtype), array)


def test_several_inputs(identity, folder):
    tokens = noise(3, 1, 8, dtype=np.int32)
    np.savez(folder / "x.npz", **{"rate": np.int64(16000), "a/tokens:0": tokens})
    inputs = {"a/tokens:0": ([1, 8], np.int64), "rate": ([], np.int64)}
    got = identity.run(inputs, folder / "x.npz")
    assert_same(got["a/tokens:0_out"], tokens.astype(np.int64))
    assert_same(got["rate_out"], np.full(3, 16000, np.int64))


def test_samples_of_different_sizes(identity, folder):
    arrays = [noise(1, length, dtype=np.float32) for length in (3, 7)]
    np.save(folder / "a.npy", arrays[0])
    np.savez(folder / "b.npz", x=arrays[1])
    got = identity.run({"x": ([1, "T"],)}, folder)
    assert list(got) == ["x_out/0", "x_out/1"]
    for array, want in zip(got.values(), arrays, strict=True):
        assert_same(array, want)


def test_tensor_protos(identity, folder):
    arrays = noise(2, 3, 4, dtype=np.float32)
    for index, array in enumerate(arrays):
        sample = folder / f"test_data_set_{index}"
        sample.mkdir()
        onnx.save_tensor(numpy_helper.from_array(array), sample / "input_0.pb")
        onnx.save_tensor(numpy_helper.from_array(-array), sample / "output_0.pb")
    assert_same(identity([3, 4], folder), arrays)
    assert_same(identity([3, 4], folder / "test_data_set_1"), arrays[1])


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"x": np.zeros((2, 5), "f4")}, ["[1,4]", "[2,5]"]),
        ({"x": np.zeros((2, 4), "u1")}, ["float32", "uint8"]),
        ({"input": np.zeros((2, 4), "f4")}, ["'x'", "'input'"]),
        ({"x": np.zeros((0, 1, 4), "f4")}, ["no samples"]),
        ({"x": np.array([{}, {}])}, ["pickled"]),
    ],
)
def test_bad_arrays_are_named(identity, folder, arrays, words):
    np.savez(folder / "bad.npz", **arrays)
    message = identity.refusal([1, 4], folder / "bad.npz")
    for word in ["bad.npz", *words]:
        assert word in message


# ---- Decoding images ----


def picture(height=HEIGHT, width=WIDTH):
    return Image.fromarray(noise(height, width, 3))


def decoded(identity, path, shape=(HEIGHT, WIDTH, 3)):
    return identity([1, *shape], path, "--preprocess raw", np.uint8)[0]


def assert_like_pillow(identity, path):
    with Image.open(path) as image:
        upright = ImageOps.exif_transpose(image)
    upright.info.pop("transparency", None)
    for mode in ("RGB", "L"):
        want = np.atleast_3d(upright.convert(mode))
        assert_same(decoded(identity, path, want.shape), want)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.jpg", "RGB", {}),
        ("a.JPEG", "RGB", {"subsampling": 0}),
        ("a.jpg", "RGB", {"progressive": True}),
        ("a.jpg", "L", {}),
        ("a.jpg", "CMYK", {}),
        ("a.jpg", "RGB", {"format": "PNG"}),
        ("a.png", "RGB", {"transparency": (1, 2, 3)}),
        ("a.png", "RGBA", {}),
        ("a.png", "L", {}),
        ("a.png", "LA", {}),
        ("a.png", "1", {}),
        ("a.png", "P", {}),
        ("a.png", "P", {"transparency": 3}),
    ],
)
def test_image_kinds(identity, folder, name, mode, options):
    source = Image.frombytes(
        "CMYK" if mode == "CMYK" else "RGBA", (WIDTH, HEIGHT), noise(HEIGHT, WIDTH, 4).tobytes()
    )
    image = source.convert("RGB").convert(mode) if mode == "P" else source.convert(mode)
    image.save(folder / name, **options)
    assert_like_pillow(identity, folder / name)


def test_ycck(identity, folder):
    """Pillow writes no YCCK, but the last byte of Adobe's marker makes a CMYK file one."""
    path = folder / "a.jpg"
    picture().convert("CMYK").save(path)
    data = bytearray(path.read_bytes())
    data[data.index(b"Adobe") + 11] = 2
    path.write_bytes(data)
    assert_like_pillow(identity, path)


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(identity, folder, name, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    picture().save(folder / name, exif=exif)
    assert_like_pillow(identity, folder / name)


def test_16_bit_grey_is_scaled(identity, folder):
    """Pillow clips these to white, so it is no guide."""
    grey = noise(HEIGHT, WIDTH, dtype=np.uint16)
    Image.fromarray(grey * 257).save(folder / "a.png")
    assert_same(decoded(identity, folder, (HEIGHT, WIDTH, 1))[..., 0], grey.astype(np.uint8))


def test_interlaced_16_bit_colour(identity, folder):
    """Pillow reads this form but does not write it."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    pixels = noise(HEIGHT, WIDTH, 6)
    passes = [
        (0, 0, 8, 8),
        (0, 4, 8, 8),
        (4, 0, 8, 4),
        (0, 2, 4, 4),
        (2, 0, 4, 2),
        (0, 1, 2, 2),
        (1, 0, 2, 1),
    ]
    rows = [b"\0" + row.tobytes() for y, x, dy, dx in passes for row in pixels[y::dy, x::dx]]
    header = b"IHDR" + struct.pack(">2I5B", WIDTH, HEIGHT, 16, 2, 0, 0, 1)
    chunks = [header, b"IDAT" + zlib.compress(b"".join(rows)), b"IEND"]
    (folder / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))
    assert_like_pillow(identity, folder / "a.png")


@pytest.mark.parametrize("name", ["cut.jpg", "cut.png"])
def test_truncated_images_are_named(identity, folder, name):
    picture().save(folder / name)
    (folder / name).write_bytes((folder / name).read_bytes()[:-200])
    message = identity.refusal([1, 3, 8, 8], folder, "--preprocess unit")
    assert name in message
    assert "truncated" in message


# ---- Preprocessing images ----


def stretch(image, height, width):
    is_old = int(Image.__version__.split(".")[0]) < 13
    if is_old and image.height - height > max(2 * (image.width - width), 0):
        # Pillow 13 scales the height first here, which rounds differently.
        image = image.resize((image.width, height), Image.Resampling.BILINEAR)
    return image.resize((width, height), Image.Resampling.BILINEAR)


def shorter_side(image, length):
    shorter = min(image.size)
    return stretch(image, length * image.height // shorter, length * image.width // shorter)


def centre_crop(image, height, width):
    top, left = round((image.height - height) / 2), round((image.width - width) / 2)
    return image.crop((left, top, left + width, top + height))


def letterbox(image, size):
    scale = size / max(image.size)
    inner = stretch(image, round(image.height * scale), round(image.width * scale))
    ground = Image.new("RGB", (size, size), (114, 114, 114))
    ground.paste(inner, ((size - inner.width) // 2, (size - inner.height) // 2))
    return ground


def normalize(image, mean=0, std=1, divisor=255):
    return (np.float32(image) / divisor - np.float32(mean)) / np.float32(std)


def imagenet(image, resize=256, size=224):
    cropped = centre_crop(shorter_side(image, resize), size, size)
    return normalize(cropped, IMAGENET_MEAN, IMAGENET_STD)


def in_batch(paths, prepare):
    def load(path):
        with Image.open(path) as image:
            return prepare(ImageOps.exif_transpose(image).convert("RGB"))

    return np.stack([load(path) for path in paths]).transpose(0, 3, 1, 2)


PREPROCESSING = [
    ((28, 28), "--preprocess imagenet", lambda image: imagenet(image, 32, 28)),
    (("H", "W"), "--preprocess imagenet --crop 28", lambda image: imagenet(image, 32, 28)),
    ((28, 28), "--preprocess imagenet --resize 30", lambda image: imagenet(image, 30, 28)),
    ((20, 70), "--preprocess unit", lambda image: normalize(stretch(image, 20, 70))),
    (("H", "W"), "--resize 20x70", lambda image: normalize(stretch(image, 20, 70))),
    (("H", "W"), "--crop 10x15", lambda image: normalize(centre_crop(image, 10, 15))),
    (
        (10, 15),
        "--resize 20x30 --crop 10x15",
        lambda image: normalize(centre_crop(stretch(image, 20, 30), 10, 15)),
    ),
    ((40, 40), "--letterbox", lambda image: normalize(letterbox(image, 40))),
    ((9, 9), "--preprocess raw --bgr", lambda image: np.float32(stretch(image, 9, 9))[..., ::-1]),
    (
        (9, 9),
        "--mean 0.5,0.4,0.3 --std 0.2,0.3,0.4",
        lambda image: normalize(stretch(image, 9, 9), [0.5, 0.4, 0.3], [0.2, 0.3, 0.4]),
    ),
    (
        (9, 9),
        "--mean 127,127,127 --std 128,128,128",
        lambda image: normalize(stretch(image, 9, 9), 127, 128, divisor=1),
    ),
]


@pytest.mark.parametrize(("size", "flags", "prepare"), PREPROCESSING)
def test_preprocessing(identity, folder, size, flags, prepare):
    sizes = {"a.png": (37, 53), "b/a.png": (301, 122), "b/c.png": (16, 16), "d.png": (33, 32)}
    (folder / "b").mkdir()
    (folder / "labels.txt").write_text("stray")
    for name, (height, width) in sizes.items():
        picture(height, width).save(folder / name)
    want = in_batch([folder / name for name in sizes], prepare)
    assert_same(identity([3, 3, *size], folder, flags), want)


def test_images_need_a_setting(identity, folder):
    picture().save(folder / "a.png")
    message = identity.refusal([1, 3, 8, 8], folder)
    for flag in ("--preprocess", "--resize", "--crop", "--letterbox", "--mean", "--std", "--bgr"):
        assert flag in message


def test_imagenet_photos(identity, shared):
    photos = shared / "data" / "imagenet" / "calib"
    want = in_batch(sorted(photos.glob("*.JPEG")), imagenet)
    assert_same(identity(["N", 3, 224, 224], photos, "--preprocess imagenet"), want)

"""Writes the seeds of fuzz_samples into the folder that it is given."""

import sys
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

folder = Path(sys.argv[1])
rng = np.random.default_rng(0)

for dtype in ("?", "u1", ">i2", "i4", "u8", "f2", "f4", ">f8", "V2"):
    for shape in ((), (0, 3), (5, 3), (2, 4, 3)):
        array = np.zeros(shape, dtype) if dtype == "V2" else rng.integers(0, 9, shape).astype(dtype)
        name = f"{np.dtype(dtype).str[1:]}_{array.size}"
        np.save(folder / f"{name}.npy", array.copy(order="F" if array.ndim == 3 else "C"))
        if dtype[0] not in ">V":
            (folder / f"{name}.pb").write_bytes(numpy_helper.from_array(array).SerializeToString())

for kind in ("FLOAT", "DOUBLE", "INT64", "UINT32", "BFLOAT16", "FLOAT8E5M2", "INT4"):
    tensor = helper.make_tensor("x", getattr(TensorProto, kind), [2, 3], range(6))
    (folder / f"{kind}.pb").write_bytes(tensor.SerializeToString())

for save in (np.savez, np.savez_compressed):
    save(folder / f"{save.__name__}_floats.npz", x=np.ones((5, 3), "f4"))
    save(folder / f"{save.__name__}_stream.npz", x=np.ones((2, 3), "i4"), rate=np.int64(9))

MODES = {"jpg": ("L", "RGB", "CMYK", "RGB"), "png": ("1", "LA", "P", "RGBA", "I;16")}
for extension, modes in MODES.items():
    for index, mode in enumerate(modes):
        for height, width in ((1, 1), (9, 14), (40, 3)):
            exif = Image.Exif()
            exif[0x112] = int(rng.integers(1, 9))
            image = Image.fromarray(rng.integers(0, 4, (height, width), np.uint8) * 60)
            path = folder / f"{index}_{height}.{extension}"
            image.convert(mode).save(path, exif=exif, optimize=True, progressive=index == 3)

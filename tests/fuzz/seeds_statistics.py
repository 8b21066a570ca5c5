"""Writes the seeds of fuzz_statistics into the folder that it is given."""

import struct
import sys
from pathlib import Path

BINS = 4096
# The tensors of subject.c.
SHAPES = dict.fromkeys(["conv", "relu", "depthwise", "skip", "gate"], (1, 4, 4, 4)) | {
    "x": (1, 2, 4, 4),
    "joined": (1, 8, 4, 4),
    "pool": (1, 8, 2, 2),
    "flat": (1, 32),
    "gemm": (1, 4),
    "scores": (1, 5),
}


def counted(code, values):
    """Every count here is below 128, and so is its own LEB128."""
    return struct.pack(f"<B{len(values)}{code}", len(values), *values)


def record(name, shape, has_bins):
    bins = b"\x80\x20" + bytes(i % 300 == 0 for i in range(BINS)) if has_bins else b"\0"
    channels = [1 + i / 8 for i in range(shape[1])]
    parts = [counted("B", name.encode() + b"\0"), struct.pack("<2f", -3, 3.5), bins]
    parts += [counted("f", channels), counted("d", channels), b"\x30", counted("q", shape)]
    return b"".join(parts)


folder = Path(sys.argv[1])
for choice in range(8):
    records = [record(name, shape, choice % 4 == 3) for name, shape in SHAPES.items()]
    (folder / f"{choice}").write_bytes(bytes([choice, 1, 3]) + b"".join(records))
(folder / "whole").write_bytes(b"qmill statistics\n\1" + bytes(16))

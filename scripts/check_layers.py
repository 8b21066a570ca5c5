"""Checks that each folder of src/ includes only itself and the folders that it is built on."""

import argparse
import posixpath
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder may include those before it, except that cli has only the public API, and that oplib is
# a library of its own, which no other folder includes.
LAYERS = (
    "kernels",
    "oplib",
    "base",
    "scheme",
    "graph",
    "onnx",
    "data",
    "ops",
    "passes",
    "engine",
    "target",
    "quant",
    "analyze",
    "export",
    "api",
    "cli",
)

# The headers that C11 promises without a C library, and the compilers' own for SIMD.
FREESTANDING = re.compile(
    r"(float|iso646|limits|stdalign|stdarg|stdbool|stddef|stdint|stdnoreturn"
    r"|\w+intrin|cpuid|sys/auxv|arm_\w+)\.h"
)
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')
C_SUFFIXES = {".c", ".h", ".inc"}


def objection(layer: str, header: str, *, quoted: bool) -> str | None:
    """Why a file of `layer` may not include `header`, or None if it may."""
    folder = posixpath.normpath(header).partition("/")[0]
    if folder == layer:
        return None
    if folder not in LAYERS and (quoted or folder == ".."):
        return 'write "FOLDER/name.h" for a header of src/, and <name.h> for any other'
    if layer == "kernels" and not FREESTANDING.fullmatch(header):
        return "kernels may include only freestanding and intrinsics headers"
    if folder == "oplib":
        return "oplib is a library of its own; share code with it through kernels"
    if folder not in LAYERS:
        if layer == "oplib" and not (FREESTANDING.fullmatch(header) or header == "qmill/ops.h"):
            return "oplib may include only freestanding headers, kernels and <qmill/ops.h>"
        return None
    if layer == "cli":
        return "cli may use the library only through <qmill/...>"
    if LAYERS.index(folder) > LAYERS.index(layer):
        return f"{layer} may not use {folder}, which is built on it"
    return None


def violations(src: Path) -> Iterator[str]:
    """A message for each file or include under `src` that breaks the rules."""
    for path in sorted(path for path in src.rglob("*") if path.suffix in C_SUFFIXES):
        layer = path.relative_to(src).parts[0]
        if layer not in LAYERS:
            yield f"{path}: not in a known folder; LAYERS in {Path(__file__).name} lists them"
            continue
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
            if include := INCLUDE.match(line):
                opening, header = include.groups()
                if reason := objection(layer, header, quoted=opening == '"'):
                    yield f"{path}:{number}: {header}: {reason}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("src", type=Path, help="the source folder")
    src = parser.parse_args().src
    if not src.is_dir():
        parser.error(f"{src} is not a folder")
    if messages := list(violations(src)):
        sys.exit("\n".join(messages))


if __name__ == "__main__":
    main()

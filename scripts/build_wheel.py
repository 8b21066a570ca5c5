"""Builds the sdist and, from that, a wheel that holds the system's libraries that it needs."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def run(tool: str, *arguments: str | Path) -> None:
    # auditwheel looks for patchelf, which pip has put beside this Python.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.check_call([sys.executable, "-m", tool, *arguments], env=os.environ | {"PATH": path})


def only(folder: Path, pattern: str) -> Path:
    (found,) = folder.glob(pattern)
    return found


def add_notices(unpacked: Path) -> None:
    """The licences of the bundled libraries ask that their notices go with them."""
    licenses = only(unpacked, "*.dist-info") / "licenses"
    for library in (unpacked / "qmill.libs").iterdir():
        name = re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name)  # auditwheel adds a digest
        owners = subprocess.check_output(["dpkg-query", "--search", f"*/{name}"], text=True)
        package = owners.partition(":")[0]
        shutil.copy(Path("/usr/share/doc", package, "copyright"), licenses / package)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to put the two")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        built, repaired, unpacked = (Path(scratch, name) for name in ("a", "b", "c"))
        run("build", ROOT, "--outdir", built)
        run("auditwheel", "repair", only(built, "*.whl"), "--wheel-dir", repaired)
        run("wheel", "unpack", only(repaired, "*.whl"), "--dest", unpacked)
        add_notices(only(unpacked, "*"))
        run("wheel", "pack", only(unpacked, "*"), "--dest-dir", folder)
        shutil.copy(only(built, "*.tar.gz"), folder)


if __name__ == "__main__":
    main()

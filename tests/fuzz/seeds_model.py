"""Writes the seeds of fuzz_model into the folder that it is given."""

import shutil
import sys
from pathlib import Path

shutil.copy(Path(__file__).parents[2] / "examples" / "demo" / "model.onnx", sys.argv[1])

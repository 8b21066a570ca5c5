"""Writes the seeds of fuzz_target into the folder that it is given."""

import shutil
import sys
from pathlib import Path

from random_settings import random_target, write_yaml

folder = Path(sys.argv[1])
shutil.copytree(Path(__file__).parents[2] / "targets", folder, dirs_exist_ok=True)
for seed in range(400):
    write_yaml(folder / f"{seed}.yaml", random_target(seed))

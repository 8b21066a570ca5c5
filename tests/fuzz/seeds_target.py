"""Writes the seeds of fuzz_target into the folder that it is given."""

import random
import shutil
import sys
from pathlib import Path

from random_settings import random_offers, some_of, write_yaml

SETTINGS = {
    "policy": ["aggressive", "all-in", "connected"],
    "matching": ["forward"],
    "split_clamps": [True],
    "reciprocal": [True],
    "rounding": ["half_even", "half_up", "half_away"],
    "requantize": ["float", "single_rounding", "double_rounding"],
}

folder = Path(sys.argv[1])
shutil.copytree(Path(__file__).parents[2] / "targets", folder, dirs_exist_ok=True)
for seed in range(400):
    rng = random.Random(seed)
    fields = {"name": "t"} | some_of(rng, SETTINGS, 0.3) | random_offers(rng)
    write_yaml(folder / f"{seed}.yaml", fields)

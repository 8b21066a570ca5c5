"""Writes the seeds of fuzz_recipe into the folder that it is given."""

import random
import sys
from pathlib import Path

from random_settings import random_offers, some_of, write_yaml

TARGETS = sorted(path.stem for path in (Path(__file__).parents[2] / "targets").glob("*.yaml"))
# The nodes of subject.c.
LAYERS = [{"name": "conv"}, {"name": ["depthwise", "gemm"]}, {"op": "MatMul", "glob": "s*"}]
OTHERS = [{"name": name} for name in ("relu", "skip", "gate", "joined", "pool", "flat")]
TUNING = {"activation_bits": [2, 7, 16], "observer": ["minmax", "mse", "percentile", "kl"]}
WITH_ALIASES = """\
# a comment
version: 1
policy: aggressive
patterns: &none []
overrides:
  - &first
    op: &layers
      - Conv
      - "Gemm"
    weight_bits: 4
  - {op: *layers, glob: '[c-g]*', platform: fp16}
  - *first
"""


def random_override(rng):
    return rng.choice(
        [
            rng.choice(LAYERS + OTHERS) | {"platform": rng.choice(TARGETS)},
            rng.choice(LAYERS + OTHERS)
            | {"platform": rng.choice(["fp32", "fp16", "shape_or_index"])},
            rng.choice(LAYERS) | {"weight_bits": rng.randint(2, 8)} | some_of(rng, TUNING),
            rng.choice(OTHERS) | some_of(rng, TUNING, 0.8),
        ]
    )


folder = Path(sys.argv[1])
(folder / "utf-8.yaml").write_text(WITH_ALIASES)
(folder / "utf-16.yaml").write_text(WITH_ALIASES, "utf-16")
for seed in range(400):
    rng = random.Random(seed)
    fields = {"overrides": [random_override(rng) for _ in range(rng.randint(0, 4))]}
    write_yaml(folder / f"{seed}.yaml", fields | (random_offers(rng) if seed % 3 == 0 else {}))

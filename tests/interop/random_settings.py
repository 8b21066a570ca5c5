"""Random sections of targets and recipes. Mutating bytes would seldom combine so many rules."""

import json
import random
import re

PATTERNS = [
    "Conv",
    "Relu(Conv)",
    "Add(Conv(&Relu), &Relu)",
    "Add(Conv, *)",
    "Gemm|MatMul(*, stored)",
    "MatMul(Gemm, const)",
    "Gemm(Flatten)",
    "Add|Concat",
    "Sigmoid|Relu",
    "MaxPool|Flatten",
    "Concat(*, Sigmoid)",
]
SCALES = [
    {},
    {},
    {"power_of_two": True},
    {"min_scale": 0.25},
    {"max_scale": "2^-9"},
]
ACTIVATIONS = [
    {"type": "uint8"},
    {"type": "int8", "symmetric": True, "per": "channel"},
    {"type": "int8", "range": [-4, 3]},
    {"type": "uint8", "scale": "2^-4", "zero_point": 9},
    {"type": "uint4"},
    {"type": "int16", "symmetric": True},
    {"type": "float8_e4m3fn"},
    {"type": "float16"},
]
WEIGHTS = [
    {"type": "int8", "symmetric": True, "per": "channel", "safe_pairs": True},
    {"type": "uint8", "per": "group"},
    {"type": "int4", "symmetric": True},
    {"type": "int16", "range": [-1, 1]},
    {"type": "float8_e5m2", "per": "channel"},
    {"type": "bfloat16"},
]
BIASES = [
    {"type": "int32"},
    {"type": "int32", "range": [-99, 99]},
    {"type": "int32", "significant_bits": 8},
    {"type": "float16"},
]
RULES = {
    "output": ["own_if_needed", "shared"],
    "inputs": ["shared"],
    "side_inputs": ["float"],
    "inside": ["quantized"],
    "when": ["depthwise", "plain_3x3", "plain_pool", "unary", "binary", "at_input"],
}
SETTINGS = {
    "policy": ["aggressive", "all-in", "connected"],
    "matching": ["forward"],
    "split_clamps": [True],
    "reciprocal": [True],
    "rounding": ["half_even", "half_up", "half_away"],
    "requantize": ["float", "single_rounding", "double_rounding"],
}


def some_of(rng, choices, chance=0.15):
    return {key: rng.choice(values) for key, values in choices.items() if rng.random() < chance}


def is_integer(fields):
    return "int" in fields["type"]


def with_scale_rule(rng, fields):
    is_free = "float16" not in fields["type"] and "scale" not in fields
    return fields | rng.choice(SCALES) if is_free else fields


def random_offers(rng):
    formats = {
        "a": with_scale_rule(rng, rng.choice(ACTIVATIONS)),
        "o": rng.choice(ACTIVATIONS),
        "w": with_scale_rule(rng, rng.choice(WEIGHTS)),
        "b": rng.choice(BIASES),
        "k": {"type": rng.choice(["uint4", "int4"]), "per": "block"},
    }
    ends = {"input": "a", "output": rng.choice("aaao")}
    layer = ends | {"weight": "w"}
    if is_integer(formats["a"]) and is_integer(formats["w"]):
        layer |= some_of(rng, {"bias": "b", "accumulator_bits": [12, 24]}, 0.5)
    modes = [
        {"mode": "dynamic", "input": "a", "weight": "w"},
        {"mode": "weight-only", "weight": "k"},
    ]
    patterns = [
        {"match": match, "configs": "c"} | some_of(rng, RULES) for match in rng.sample(PATTERNS, 7)
    ]
    for each in patterns:
        if each.get("output") == "shared" and re.search("Conv|Gemm", each["match"]):
            del each["output"]
    configs = {"c": [layer, ends]}
    if all(each.get("output") != "shared" for each in patterns):
        configs["c"] += modes
    return {"formats": formats, "configs": configs, "patterns": patterns}


def random_target(seed):
    rng = random.Random(seed)
    return {"name": "t"} | some_of(rng, SETTINGS, 0.3) | random_offers(rng)


def write_yaml(path, fields):
    """YAML takes JSON, which here gets a line for each key, to be spliced."""
    lines = [f"{key}: {json.dumps(value)}\n" for key, value in fields.items()]
    path.write_text("version: 1\n" + "".join(lines).replace('"', "'"))

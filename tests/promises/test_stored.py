"""The files of stored/ open, whole, in every release. None of them is ever changed.

float.onnx is a tiny model with a function, a table, an LSTM and a branch. qmill 0.1.0 made the
models below from it, and its reference engine gave results.npz for samples.npz. small.onnx is one
quantized convolution, which every vendor's format can hold."""

import shutil
import struct

import numpy as np
import onnx
import pytest

from graphs import constants
from surface import STORED

MODELS = [
    "static",
    "static_int4",  # --weights int4
    "integer_ports",  # --target cmsis_nn --io int8
    "platforms",  # --recipe recipe.yaml
    "dynamic",
    "per_token",  # --mode dynamic --per-token --standard-ops
    "weights_int4",
    "weights_int8",  # --standard-ops
    "weights_fp16",  # --external-data
]
FLOAT, SAMPLES = STORED / "float.onnx", STORED / "samples.npz"


@pytest.mark.parametrize("engine", ["fast", "reference"])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_its_results(qmill, name, engine):
    with np.load(SAMPLES) as samples, np.load(STORED / "results.npz") as results:
        outputs = qmill.run(STORED / f"{name}.onnx", samples, "--engine", engine)
        assert list(outputs) == ["scores", "state", "chosen"]
        for key, got in outputs.items():  # float steps may differ in their last bits
            np.testing.assert_allclose(got, results[f"{name}.{key}"], 0, 1e-5, strict=True)


def test_a_model_keeps_its_platforms(qmill):
    nodes = qmill.json("inspect", STORED / "platforms.onnx")["nodes"]
    platforms = {node["name"]: node["platform"] for node in nodes}
    assert [platforms[name] for name in ("stem", "depthwise", "head")] == [
        "fp32",
        "stored",
        "host_int8",
    ]


@pytest.fixture
def quantize(qmill, tmp_path):
    def call(*flags):
        report = qmill.json("quantize", FLOAT, "-o", tmp_path / "q.onnx", *flags)
        return onnx.load(tmp_path / "q.onnx"), report

    return call


def codes_of(model, name, place):
    """The operands of the DequantizeLinear before that input of that node."""
    (node,) = (each for each in model.graph.node if each.name == name)
    (decoder,) = (each for each in model.graph.node if node.input[place] in each.output)
    assert decoder.op_type == "DequantizeLinear"
    return [constants(model).get(operand) for operand in decoder.input]


def test_a_target_keeps_its_rules(qmill, quantize):
    (info,) = qmill.json("targets", STORED / "target.yaml")
    assert (info["name"], info["id"], info["definition"]) == ("stored", 9001, "ours")
    model, report = quantize("--calib", SAMPLES, "--target", STORED / "target.yaml")
    assert report["layers_quantized"] == 4
    weights, scale, _ = codes_of(model, "head", 1)
    assert 16 <= np.abs(weights).max() <= 31 and scale.size == 1
    _, scale, zero_point = codes_of(model, "head", 0)
    assert np.log2(scale) % 1 == 0 and zero_point == 0 and zero_point.dtype == np.int8
    settings = {word for entry in model.metadata_props for word in entry.value.split()}
    assert {"rounding=half_away", "requantize=double_rounding", "multiplier_bits=16"} < settings
    assert {"add=shift_up", "reciprocal=true"} < settings


def test_a_target_still_amends_a_built_in_one(quantize):
    model, _ = quantize("--calib", SAMPLES, "--target", STORED / "variant.yaml")
    assert 8 <= np.abs(codes_of(model, "head", 1)[0]).max() <= 15


def test_a_recipe_keeps_its_choices(qmill, quantize):
    recipe = ("--recipe", STORED / "recipe.yaml")
    nodes = {node["name"]: node for node in qmill.json("inspect", FLOAT, *recipe)["nodes"]}
    assert [nodes[name]["platform"] for name in ("stem", "depthwise", "sequence")] == [
        "fp32",
        "stored",
        "host_int8",
    ]
    assert "pooling" in nodes["pool"]["reason"]
    model, _ = quantize("--calib", SAMPLES, *recipe)
    assert np.ptp(codes_of(model, "head", 1)[0].astype(int)) < 8


# ---- Statistics ----


def sqnr(qmill, tmp_path):
    return qmill.json("compare", FLOAT, tmp_path / "q.onnx", "--data", SAMPLES)["outputs"][0][
        "sqnr_db"
    ]


@pytest.mark.parametrize("effort", ["fast", "default"])
def test_statistics_serve_without_their_samples(qmill, quantize, tmp_path, effort):
    _, report = quantize("--stats", STORED / "float.stats", "--effort", effort)
    assert report["layers_quantized"] == 4 and sqnr(qmill, tmp_path) > 20


def test_statistics_give_the_scales_that_their_samples_do(quantize):
    sources = (("--stats", STORED / "float.stats"), ("--calib", SAMPLES))
    models = [quantize(*source, "--effort", "fast")[0] for source in sources]
    for name in ("stem", "depthwise", "head"):
        stored, fresh = (codes_of(model, name, 0)[1] for model in models)
        assert stored == pytest.approx(fresh, rel=1e-5)


def digest(content):
    """As src/quant/digest.c has it."""
    padded, state = content + bytes(-len(content) % 8), 0
    for word in (*struct.unpack(f"<{len(padded) // 8}Q", padded), len(content)):
        state = ((state ^ word) * 0x9E3779B97F4A7C15 + 1) % 2**64
        state ^= state >> 29
    return struct.pack("<Q", state)


def test_statistics_of_a_release_that_watched_other_tensors(qmill, quantize, tmp_path):
    content = bytearray((STORED / "float.stats").read_bytes()[:-8].replace(b"image\0", b"other\0"))
    ends = [at for at in range(len(b"qmill statistics\n"), 64) if content[at] < 128]
    content[ends[2] + 1] ^= 1  # the digest of the tensors follows three numbers
    (path := tmp_path / "other.stats").write_bytes(content + digest(content))

    _, report = quantize("--stats", path)
    reasons = {entry["node"]: entry["reason"] for entry in report["left_float"]}
    assert "the statistics lack" in reasons["stem"]
    assert report["layers_quantized"] == 3 and sqnr(qmill, tmp_path) > 20
    assert quantize("--stats", path, "--calib", SAMPLES)[1]["layers_quantized"] == 4


# ---- Newer versions ----


@pytest.mark.parametrize("name", MODELS)
def test_a_newer_model_is_refused_as_such(qmill, tmp_path, name):
    model = onnx.load(STORED / f"{name}.onnx")
    (version,) = (entry for entry in model.metadata_props if entry.key == "qmill.format")
    version.value = "999"
    model.metadata_props[-1].value += " unheard=of"
    model.graph.node[-1].op_type = "Unheard"
    onnx.save(model, tmp_path / "newer.onnx")
    assert "format 999 by a newer qmill" in qmill.fails("inspect", tmp_path / "newer.onnx")


@pytest.mark.parametrize(
    ("flag", "name", "changed"),
    [
        ("--target", "target.yaml", "target.yaml"),
        ("--target", "target.yaml", "base.yaml"),
        ("--recipe", "recipe.yaml", "recipe.yaml"),
        ("--recipe", "recipe.yaml", "base.yaml"),
        ("--stats", "float.stats", "float.stats"),
    ],
)
def test_a_newer_file_is_refused_as_such(qmill, tmp_path, flag, name, changed):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    content = (STORED / changed).read_bytes().replace(b"version: 1", b"unheard: of\nversion: 99")
    (tmp_path / changed).write_bytes(content.replace(b"statistics\n\1", b"statistics\n\x63"))
    message = qmill.fails("quantize", FLOAT, flag, tmp_path / name, "-o", tmp_path / "q.onnx")
    assert changed in message and "version 99 need" in message and "a newer qmill" in message

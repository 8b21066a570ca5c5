"""quantize, compare, inspect, export, codegen and targets, against the commands of those names."""

import html
import inspect
import re

import numpy as np
import pytest

import qmill


@pytest.fixture
def samples(x, tmp_path):
    np.save(tmp_path / "x.npy", x)
    return tmp_path / "x.npy"


def flags_for(options):
    for name, value in options.items():
        yield from [f"--{name.replace('_', '-')}", *([] if value is True else [value])]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"target": "trt_int8", "policy": "all-in"},
        {"target": 401, "io": "int8", "effort": "fast", "threads": 2},
        {"mode": "dynamic", "per_token": True},
        {"mode": "weight-only", "weights": "int4", "group_size": 16, "standard_ops": True},
    ],
)
def test_quantize(command, model, x, samples, tmp_path, options):
    theirs = tmp_path / "theirs.onnx"
    said = command.json("quantize", model, "--calib", samples, "-o", theirs, *flags_for(options))
    result = qmill.quantize(model, x, **options)
    report = result.report
    assert bytes(result) == theirs.read_bytes()
    assert (report.target, report.bytes_after) == (said["target"], said["bytes_after"])
    assert [node.name for node in report.left_float] == [n["node"] for n in said["left_float"]]
    assert report.check.outputs[0].sqnr_db == pytest.approx(said["outputs"][0]["sqnr_db"], abs=0.01)
    assert f"{report.check.outputs[0].sqnr_db:.1f} dB" in str(report)


@pytest.mark.parametrize("name", ["quantize", "calibrate", "compare", "export", "codegen"])
def test_every_flag_is_an_argument(command, name):
    flags = set(re.findall(r"^  --([\w-]+)", command(name, "--help").stdout, re.M))
    arguments = {
        argument.replace("_", "-")
        for each in (getattr(qmill, name), qmill.Images, qmill.Model.save)
        for argument in inspect.signature(each).parameters
    }
    # Model has the first two, and the results have the others.
    assert flags - arguments <= {"shape", "state", "json", "quiet", "html", "save-recipe"}


def test_targets_and_recipes_may_be_dicts(model, x):
    target = {"name": "mine", "extends": "host_int8", "formats": {"activation": {"type": "int8"}}}
    recipe = {"overrides": [{"name": "conv0", "platform": "fp32"}]}
    report = qmill.quantize(model, x, target=target, recipe=recipe).report
    assert report.target == "mine" and report.left_float[0].name == "conv0"
    with pytest.raises(qmill.DataError, match=r"^(.*: )?recipe:\d+.*nearest is 'conv0'"):
        qmill.quantize(model, x, recipe={"overrides": [{"name": "conv", "platform": "fp32"}]})


def test_doubts_are_warnings(model, x):
    with pytest.warns(UserWarning, match="blank") as caught:
        qmill.quantize(model, np.zeros_like(x))
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"effort": "most"}, "effort is one of 'default', 'fast', 'best', not 'most'"),
        ({"io": "int16"}, "io is one of"),
        ({"target": "host_int"}, "host_int8"),
        ({"per_token": True}, "for the dynamic mode"),
        ({"threads": -1}, "from 1 up"),
        ({"max_drop": 1}, "labels or a metric"),
        ({"metric": len}, "max_drop"),
        ({"min_sqnr": 0}, "above 0"),
        ({"max_bytes": -1}, "from 1 up"),
    ],
)
def test_a_wrong_call(model, x, options, words):
    with pytest.raises(qmill.ArgumentError, match=words):
        qmill.quantize(model, x, **options)


def test_a_bad_output_is_refused_before_the_work(model, samples, tmp_path):
    outputs = {model: "overwrite", samples: "overwrite", tmp_path: "directory"}
    for output, words in (outputs | {tmp_path / "absent/q.onnx": "No such"}).items():
        with pytest.raises(qmill.FileError, match=words):
            qmill.quantize(model, samples, output=output, progress=pytest.fail)


def test_compare(command, model, x, samples, tmp_path):
    quantized, labels = tmp_path / "q.onnx", tmp_path / "labels.txt"
    result = qmill.quantize(model, x, output=quantized)
    classes = qmill.Session(model).run(None, {"x0": x})[0].argmax(1)
    classes[:6] = (classes[:6] + 1) % 10
    np.savetxt(labels, classes, "%d")
    said = command.json("compare", model, quantized, "--data", samples, "--labels", labels)
    loader = iter(zip(np.split(x, 3), np.split(classes, 3), strict=True))
    for data, given in ((samples, labels), (x, classes), (x, classes.tolist()), (loader, True)):
        found = qmill.compare(model, result, data, labels=given)
        assert (found.samples, found.top1_float) == (24, pytest.approx(75))
        assert found.top1_quant == pytest.approx(said["top1_quant"], abs=0.01)
        assert found.outputs[0].sqnr_db == pytest.approx(said["outputs"][0]["sqnr_db"], abs=0.01)
        assert [layer.name for layer in found.layers] == [each["name"] for each in said["layers"]]
    assert "75.0% ->" in str(found)
    for given, words in ((classes[:3], "^labels"), (x, "whole numbers"), (True, "no labels")):
        with pytest.raises(qmill.Error, match=words):
            qmill.compare(model, result, x, labels=given)


def test_a_notebook_shows_names_as_text():
    name = '"><script>alert(1)</script>'
    for page in ("", f"<p>{html.escape(name)}"):
        view = qmill.Comparison(1, (qmill.OutputReport(name, 1),), (), 1, 1, 1, page)._repr_html_()
        assert "alert(1)" in view and "<script>" not in view


def test_inspect(command, model, x):
    said = command.json("inspect", model, "--target", "ncnn_int8")["nodes"]
    nodes = qmill.inspect(model, target="ncnn_int8").nodes
    assert [(n.name, n.platform) for n in nodes] == [(n["name"], n["platform"]) for n in said]
    assert {node.platform for node in qmill.inspect(model).nodes} == {"fp32"}
    assert qmill.inspect(qmill.quantize(model, x), target="trt_int8").broken_rules
    listed = command("inspect", "--ops", model).stdout
    assert list(qmill.operators(model)) == re.findall(r"[\w.]+", listed)


@pytest.mark.parametrize(("name", "target"), [("export", "ncnn_int8"), ("codegen", "cmsis_nn")])
def test_deploying(command, model, x, tmp_path, name, target):
    quantized, ours, theirs = (tmp_path / each for each in ("q.onnx", "ours", "theirs"))
    result = qmill.quantize(model, x, target=target, output=quantized)
    command(name, quantized, "-o", theirs)
    made = getattr(qmill, name)(quantized, ours)
    files = made.files if name == "codegen" else [file for part in made for file in part.files]
    assert files and all((ours / f).read_bytes() == (theirs / f).read_bytes() for f in files)
    assert getattr(qmill, name)(result, tmp_path / "from_memory")
    with pytest.raises(qmill.FileError, match="absent"):
        getattr(qmill, name)(result, tmp_path / "absent/folder")


def test_targets(command):
    targets = qmill.targets()
    said = [(each["name"], each["id"] or 0) for each in command.json("targets")]
    assert [(name, target.id) for name, target in targets.items()] == said
    assert targets["qnnpack"].yaml == command("targets", "qnnpack").stdout

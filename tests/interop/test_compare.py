"""What `compare` says of each layer, and its page."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser

import numpy as np
import onnx
import pytest
from onnxruntime.quantization import quantize_dynamic

import qmill as package
from graphs import Graph, constants, declare, quantize, run_ort, write_samples

MARKUP = "</title></svg></pre><script>document.title='owned'</script><img src=x> &amp; \"é\""


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), {}
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        if self.tags and data.strip():
            self.texts.setdefault(self.tags[-1], []).append(data)


def decibels(wanted, got):
    return 10 * np.log10(np.square(wanted, dtype=float).sum() / np.square(wanted - got).sum())


def values_of(path, name, samples):
    model = onnx.load(path)
    model.graph.output.append(onnx.ValueInfoProto(name=name))
    return np.stack([run[name] for run in run_ort(model, samples)])


def layers_of(qmill, model, quantized):
    report = qmill.json("compare", model, quantized, "--data", model.with_suffix(".calib"))
    return {layer["name"]: layer for layer in report["layers"]}


@pytest.mark.parametrize("target", ["xnnpack", "trt_int8", "ncnn_int8", "ppl_cuda_int4", "trt_fp8"])
def test_signed_narrow_and_float_codes_are_measured_too(qmill, tmp_path, target):
    g = Graph()
    middle = g("Gemm", g.input([50, 16]), np.eye(16))
    model, samples = g.save(tmp_path / "model.onnx", g("Gemm", middle, np.eye(16))), g.samples(2)
    quantized = quantize(qmill, model, samples, "--target", target, "--effort", "fast")
    layers = layers_of(qmill, model, quantized)
    exact, rounded = (
        values_of(model, middle, samples),
        values_of(quantized, "x0_dequantized", samples),
    )
    for name in ("x0", middle):
        figures = layers[name]["sqnr_db"], layers[name]["own_sqnr_db"]
        assert figures == pytest.approx([decibels(exact, rounded)] * 2, abs=0.02)
        assert layers[name]["clipped"] == 0
        assert (
            layers[name]["low"] - 1e-6 < rounded.min() < rounded.max() < layers[name]["high"] + 1e-6
        )


def test_a_format_with_fewer_codes_than_its_type_clips_at_their_end(qmill, tmp_path):
    g = Graph()
    model = g.save(tmp_path / "model.onnx", g("Gemm", g.input([50, 16]), np.eye(16)))
    (recipe := tmp_path / "six.yaml").write_text(
        "version: 1\noverrides: [{op: Gemm, activation_bits: 6}]"
    )
    quantized = quantize(
        qmill, model, samples := g.samples(2), "--recipe", recipe, "--effort", "fast"
    )
    write_samples([{"x0": each["x0"] * 2} for each in samples], model.with_suffix(".calib"))
    layer, x = (
        layers_of(qmill, model, quantized)["x0"],
        2 * np.stack([each["x0"] for each in samples]),
    )
    step = constants(onnx.load(quantized))["x0_scale"]
    assert layer["high"] - layer["low"] == pytest.approx(63 * step)
    beyond = (x < layer["low"] - step / 2) | (x > layer["high"] + step / 2)
    assert layer["clipped"] == pytest.approx(100 * beyond.mean()) and beyond.any()


def test_the_error_is_what_the_next_activation_lets_through(qmill, tmp_path):
    g = Graph()
    x = g("Gemm", g.input([200, 8]), np.eye(8) * 5, np.full(8, -5.0))
    model = g.save(tmp_path / "model.onnx", g("Gemm", g("Mul", x, g("Sigmoid", x)), np.eye(8)))
    quantized = quantize(qmill, model, samples := g.samples(4))
    exact, rounded = (values_of(each, x, samples) for each in (model, quantized))
    wanted = decibels(exact / (1 + np.exp(-exact)), rounded / (1 + np.exp(-rounded)))
    assert wanted > decibels(exact, rounded) + 10
    assert layers_of(qmill, model, quantized)[x]["sqnr_db"] == pytest.approx(wanted, abs=0.1)


def test_each_layers_figures_are_those_of_numpy(qmill, tmp_path):
    g = Graph()
    first = g("Relu", g("Gemm", g.input([50, 16]), g.normal(16, 16), g.normal(16)))
    second = g("Relu", g("Gemm", first, g.normal(16, 16), bias := g.normal(16)))
    model = g.save(tmp_path / "model.onnx", first, second)
    quantized = quantize(qmill, model, g.samples(2), "--effort", "fast")
    samples = [{"x0": each["x0"] * np.float32(1.5)} for each in g.samples(4)]
    report = qmill.json(
        "compare", model, quantized, "--data", write_samples(samples, tmp_path / "data")
    )
    layer, stored = report["layers"][-1], constants(onnx.load(quantized))

    def rounded(x, name):
        return np.clip(np.rint(x / stored[f"{name}_scale"]), 0, 255) * stored[f"{name}_scale"]

    exact = {
        name: np.stack([run[name] for run in run_ort(model, samples)]) for name in (first, second)
    }
    actual = np.stack([run[second] for run in run_ort(quantized, samples)])
    weights = stored["c2_quantized"] * stored["c2_scale"]
    own = rounded(rounded(exact[first], first) @ weights + bias, second)
    top = 255 * stored[f"{second}_scale"]
    clipped = 100 * np.mean(exact[second] > top * 255.5 / 255)
    assert (layer["name"], layer["node"], layer["op"]) == (second, "gemm2", "Gemm") and clipped > 0
    assert layer["sqnr_db"] == pytest.approx(decibels(exact[second], actual), abs=0.02)
    assert layer["own_sqnr_db"] == pytest.approx(decibels(exact[second], own), abs=0.02)
    figures = [layer[key] for key in ("clipped", "min", "max", "low", "high")]
    assert figures == pytest.approx([clipped, 0, exact[second].max(), 0, top], rel=1e-4)


@pytest.fixture(scope="module")
def long_page(qmill, tmp_path_factory):
    """2,000 nodes. One pair of layers, with markup for names, loses the most."""
    folder, g = tmp_path_factory.mktemp("page"), Graph()
    x = g.input([16, 8])
    for block in range(1000):
        offset = {600: 40.0, 601: -40.0}.get(block, 0.0)
        x = g("Gemm", x, np.eye(8)[g.rng.permutation(8)], np.full(8, offset))
        g.nodes[-1].name += MARKUP if offset else ""
        x = g("Relu", x)
    model, samples, page = g.save(folder / "<b>.onnx", x), g.samples(2), folder / "page.html"
    quantized = quantize(qmill, model, samples, "--effort", "fast")
    qmill("compare", model, quantized, "--data", model.with_suffix(".calib"), "--html", page)
    return model, samples, page


def check_page(page):
    assert not {"script", "img", "link", "iframe"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    assert page.texts["title"][0] == "qmill compare" and " dB" in page.texts["h1"][0]
    assert page.texts["h3"][0] == f"1. gemm1202{MARKUP}"
    assert page.tags.count("circle") == page.tags.count("tr") - 1 == 1001
    assert page.tags.count("svg") == 1 + 6


def test_the_page_keeps_names_as_text_and_its_recipe_helps(qmill, long_page):
    model, samples, path = long_page
    check_page(page := Page(path.read_text()))
    assert path.stat().st_size < 400_000
    (recipe := path.with_name("recipe.yaml")).write_text(page.texts["pre"][0])

    def quality(*flags):
        quantized = quantize(qmill, model, samples, "--effort", "fast", *flags)
        report = qmill.json("compare", model, quantized, "--data", model.with_suffix(".calib"))
        return report["outputs"][0]["sqnr_db"]

    assert quality("--recipe", recipe) > quality() + 6


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_in_a_browser(long_page, tmp_path):
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path}", "--dump-dom"]
    command = ["chromium", *flags, long_page[2].as_uri()]
    check_page(Page(subprocess.run(command, capture_output=True, text=True, check=True).stdout))


def test_the_page_never_replaces_an_input(qmill, long_page):
    model = long_page[0]
    quantized, data = model.with_suffix(".int8.onnx"), model.with_suffix(".calib")
    assert "overwrite" in qmill.fails(
        "compare", model, quantized, "--data", data, "--html", quantized
    )


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("--mode", "dynamic"),
        ("--mode", "weight-only"),
        ("--mode", "weight-only", "--weights", "fp16"),
        ("--io", "int8"),
    ],
)
def test_swapped_models_get_a_hint(qmill, tmp_path, flags):
    g = Graph()
    model = g.save(tmp_path / "model.onnx", g("MatMul", g.input([4, 32]), g.normal(32, 32)))
    quantized, data = quantize(qmill, model, g.samples(2), *flags), model.with_suffix(".calib")
    assert (
        "float model goes first" in qmill.call("compare", quantized, model, "--data", data).stderr
    )
    for pair in ((model, quantized), (model, model), (quantized, quantized)):
        assert "goes first" not in qmill.call("compare", *pair, "--data", data).stderr
    if "--io" not in flags:
        with pytest.warns(UserWarning, match="the float one goes first"):
            package.compare(quantized, model, data)


@pytest.mark.parametrize("op", ["Conv", "MatMul"])
def test_another_tools_dynamic_model_counts_as_quantized(qmill, tmp_path, op):
    g = Graph()
    x = g.input([1, 4, 8, 32])
    y = g.conv(x, 4, 4) if op == "Conv" else g(op, x, g.normal(32, 32))
    model, theirs = g.save(tmp_path / "model.onnx", y), tmp_path / "theirs.onnx"
    quantize_dynamic(model, theirs)
    platforms = {node.op: node.platform for node in package.inspect(theirs).nodes}
    assert platforms[f"{op}Integer"] == "qdq"
    with pytest.warns(UserWarning, match="the float one goes first"):
        package.compare(theirs, model, g.samples(2))


@pytest.fixture
def detector(qmill, tmp_path):
    """Both models, their samples, and what to say of the list of scores above a threshold."""
    g = Graph()
    scores = g("Reshape", g.conv(g.input([1, 4, 8, 8]), 4, 4), np.array([-1]))
    found = g("Compress", scores, g("Greater", scores, 0.3))
    model = g.save(tmp_path / "model.onnx", scores, declare(found, np.float32, [None]))
    quantized = quantize(qmill, model, samples := g.samples(16))
    lengths = [[len(run[found]) for run in run_ort(each, samples)] for each in (model, quantized)]
    count = np.not_equal(*lengths).sum()
    assert 0 < count < 16
    words = f"differs in shape from the float model's on {count} of 16 samples"
    return model, quantized, model.with_suffix(".calib"), f"output '{found}' {words}"


def test_an_output_of_another_shape_is_named_as_the_cause(qmill, tmp_path, detector):
    model, quantized, data, cause = detector
    page = tmp_path / "page.html"
    (warning,) = qmill(
        "compare", model, quantized, "--data", data, "--html", page
    ).stderr.splitlines()
    assert cause in warning and cause.replace("'", "", 2) in page.read_text()
    words = "quantize", model, "--calib", data, "-o", quantized
    assert qmill(*words).stderr.splitlines() == [warning]
    assert warning in qmill.fails(*words, "--min-sqnr", 20, status=3)


def test_python_names_that_cause_too(detector):
    model, quantized, data, cause = detector
    with ThreadPoolExecutor(2) as pool:
        for executor in (None, pool):
            with pytest.warns(UserWarning, match=cause):
                comparison = package.compare(model, quantized, data, executor=executor)
            assert comparison.outputs[0].shape_mismatches == 0
    with pytest.warns(UserWarning, match=cause) as warnings:
        package.quantize(model, data)
    assert len(warnings) == 1
    with pytest.raises(package.BudgetError, match=cause):
        package.quantize(model, data, min_sqnr=20)

"""Budgets of noise, of top-1 and of size."""

import json

import numpy as np
import onnx
import pytest

from graphs import FLOAT_PRODUCTS, Graph, lowest_sqnr, ort_operators, run_ort, write_samples

WEIGHT_ONLY = ("--mode", "weight-only")


class Case:
    def __init__(self, qmill, folder, g, output):
        self.qmill, self.model = qmill, g.save(folder / "model.onnx", output)
        self.samples, self.unseen = g.samples(16), g.samples(16)
        self.calib = write_samples(self.samples, folder / "calib")
        self.out, self.recipe = folder / "out.onnx", folder / "out.recipe.yaml"

    def words(self, *flags):
        return "quantize", self.model, "--calib", self.calib, "-o", self.out, *flags

    def meet(self, budget, *flags, base=()):
        """The report, after a check that the recipe gives the same model."""
        report = self.qmill.json(*self.words(*budget, *flags, *base))
        assert report["budget"]["met"] and report["budget"]["recipe_file"] == str(self.recipe)
        written = self.out.read_bytes()
        self.qmill(*self.words("--recipe", self.recipe, *flags))
        assert self.out.read_bytes() == written
        return report

    def quality(self):
        return lowest_sqnr(run_ort(self.out, self.unseen, True), run_ort(self.model, self.unseen))


@pytest.fixture
def fragile(qmill, tmp_path):
    """Between two small layers the signal rides on a large offset, which takes all the codes."""
    g = Graph()
    x = g("Relu", g.conv(g("Relu", g.conv(g.input([1, 8, 12, 12]), 8, 32)), 32, 8))
    mixer = np.linalg.qr(g.normal(8, 8))[0].reshape(8, 8, 1, 1)
    x = g("Conv", x, mixer, np.full(8, 300.0))
    x = g("Conv", x, mixer, -300 * mixer.sum((1, 2, 3)))
    g.nodes[-2].name, g.nodes[-1].name = 'lift: "[up]*"', "lower é"
    return Case(qmill, tmp_path, g, g.conv(g("Relu", g.conv(x, 8, 32)), 32, 10))


@pytest.fixture
def products(qmill, tmp_path):
    """The third of four equal products hardly counts, and the second counts most."""
    g = Graph()
    x = g.input([24, 128])
    parts = [g("MatMul", x, g.normal(128, 128) * size) for size in np.float32([1, 30, 0.01, 1])]
    return Case(qmill, tmp_path, g, g("Sum", *parts))


def test_a_broken_result_names_its_worst_layer_and_the_flag(fragile):
    warnings = fragile.qmill(*fragile.words()).stderr.splitlines()
    assert "keeps only" in warnings[0] and "--min-sqnr" in warnings[0]
    assert "'lower é' keeps" in warnings[1]
    assert warnings[-1].endswith("give about 100, not 16")


@pytest.mark.parametrize(
    "flags", [(), ("--effort", "fast"), ("--effort", "best"), ("--target", "cmsis_nn")]
)
def test_only_the_fragile_layers_are_raised(fragile, flags):
    report = fragile.meet(("--min-sqnr", 25), *flags)
    assert {each["node"] for each in report["left_float"]} == {'lift: "[up]*"', "lower é"}
    assert fragile.quality() > 25
    budget, macs = report["budget"], 9 * 32 * (8 + 8 + 8 + 10)
    assert budget["int8_percent"] == pytest.approx(100 * macs / (macs + 2 * 64))
    assert budget["changed"] == 2 and budget["ms"] > 0 and budget["plain_ms"] > 0
    operators = ort_operators(fragile.out)
    assert sum(operators[op] for op in FLOAT_PRODUCTS) >= 2 and operators["QLinearConv"] <= 4


def test_a_device_with_sixteen_bits_gets_those(fragile, tmp_path):
    target = tmp_path / "chip.yaml"
    target.write_text("version: 1\nextends: host_int8\nname: chip\nexport: encodings\n")
    report = fragile.meet(("--min-sqnr", 25), "--target", target)
    assert fragile.recipe.read_text().count("activation_bits: 16") == 2
    assert report["layers_quantized"] == 6 and fragile.quality() > 25


def test_a_name_that_is_not_unicode_is_found_again(fragile):
    fragile.model.write_bytes(fragile.model.read_bytes().replace(b"lift: ", b"lift\xff "))
    assert fragile.meet(("--min-sqnr", 25))["budget"]["changed"] == 2


@pytest.mark.parametrize("flags", [(), ("--mode", "dynamic")])
def test_nodes_that_share_a_name_are_raised_apart(products, flags):
    model = onnx.load(products.model)
    for node, name in zip(model.graph.node, ["same"] * 4 + ["same_1"], strict=True):
        node.name = name
    wanted = run_ort(products.model, products.unseen)
    onnx.save(model, products.model)
    report = products.meet(("--min-sqnr", 45), *flags)
    assert report["layers_quantized"] == 3 and report["left_float"][0]["node"] == "same_2"
    assert lowest_sqnr(run_ort(products.out, products.unseen), wanted) > 45


def test_the_users_recipe_is_kept_and_its_files_are_found(fragile, tmp_path):
    (folder := tmp_path / "mine").mkdir()
    (folder / "chip.yaml").write_text("version: 1\nextends: host_int8\nname: chip\n")
    (folder / "base.yaml").write_text("version: 1\noverrides: [{name: conv0, platform: chip.yaml}]")
    fragile.meet(("--min-sqnr", 25), base=("--recipe", folder / "base.yaml"))
    assert b"platform=chip" in fragile.out.read_bytes()


def test_a_budget_that_holds_already_changes_nothing(products):
    assert products.meet(("--min-sqnr", 20))["budget"]["changed"] == 0


def test_outputs_without_any_error_are_called_exact(qmill, tmp_path):
    g = Graph()
    case = Case(qmill, tmp_path, g, g("Neg", g.input([4])))
    assert (
        "met with exact outputs, without any change" in qmill(*case.words("--min-sqnr", 20)).stdout
    )


def test_a_budget_out_of_reach_says_how_close_it_came(fragile):
    done = fragile.qmill.call(*fragile.words("--min-sqnr", 90, "--json"))
    budget = json.loads(done.stdout)["budget"]
    assert done.returncode == 3 and not budget["met"] and not fragile.out.exists()
    assert f"the closest is {budget['reached']:.1f} dB" in done.stderr
    fragile.qmill(*fragile.words("--recipe", fragile.recipe))
    assert fragile.quality() == pytest.approx(budget["reached"], abs=2)


def test_a_budget_of_top_1_on_other_data(qmill, fragile, tmp_path):
    model = onnx.load(fragile.model)
    scores = onnx.helper.make_node("Reshape", [model.graph.output[0].name, "flat"], ["scores"])
    model.graph.node.append(scores)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array([1, 1440]), "flat"))
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("scores", 1, [1, 1440]))
    onnx.save(model, fragile.model)
    classes = [run["scores"].argmax() for run in run_ort(fragile.model, fragile.unseen)]
    (labels := tmp_path / "labels.txt").write_text("\n".join(map(str, classes)))
    data = (write_samples(fragile.unseen, tmp_path / "data"), "--labels", labels)
    budget = fragile.meet(("--max-drop", 12.5, "--validation", *data))["budget"]
    right = qmill.json("compare", fragile.model, fragile.out, "--data", *data)["top1_quant"]
    assert (
        budget["changed"] > 0 and budget["reached"] == pytest.approx(100 - right) and right >= 87.5
    )


@pytest.mark.parametrize("flags", [(), WEIGHT_ONLY])
def test_a_size_budget_narrows_the_layers_that_matter_least(products, flags):
    size = products.qmill.json(*products.words(*flags))["bytes_after"]
    for count, narrowed in [(1, ["matmul2"]), (3, ["matmul0", "matmul2", "matmul3"])]:
        limit = size - count * 128 * 128 // 2 + 3000
        products.meet(("--max-bytes", f"{limit / 1000}kB"), *flags)
        assert products.out.stat().st_size <= limit and products.quality() > 30
        assert [
            line.split('"')[1] for line in products.recipe.read_text().splitlines()[2:]
        ] == narrowed
    assert "bytes" in products.qmill.fails(*products.words("--max-bytes", 9000, *flags), status=3)


@pytest.mark.parametrize("flags", [(), WEIGHT_ONLY])
def test_a_size_budget_keeps_the_bits_that_the_recipe_states(products, flags, tmp_path):
    (base := tmp_path / "base.yaml").write_text(
        "version: 1\noverrides: [{name: matmul2, weight_bits: 8}]"
    )
    size = products.qmill.json(*products.words(*flags))["bytes_after"]
    report = products.meet(("--max-bytes", size - 5000), *flags, base=("--recipe", base))
    assert report["budget"]["changed"] == 1 and products.recipe.read_text().count("matmul2") == 1


def test_a_size_budget_spares_a_layer_that_a_larger_one_makes_needless(qmill, tmp_path):
    """The small product loses less for each weight, but does not save enough."""
    g = Graph()
    small = g("MatMul", g.input([24, 64]), g.normal(64, 128) * 0.75)
    large = g("MatMul", g.input([24, 192]), g.normal(192, 128))
    case = Case(qmill, tmp_path, g, g("Sum", small, large))
    narrow = qmill.json(*case.words("--weights", "int4"))["bytes_after"]
    case.meet(("--max-bytes", narrow + 64 * 128 // 2 + 500))
    assert "matmul0" not in case.recipe.read_text()


@pytest.mark.parametrize("target", ["trt_int8", "trt_fp8"])
def test_a_size_budget_says_that_the_target_has_nothing_smaller(products, target):
    words = products.words("--max-bytes", "50kB", "--target", target)
    assert "no layer gets smaller" in products.qmill.fails(*words, status=3)


def test_a_target_without_eight_bits_keeps_a_layer(products):
    report = products.meet(("--min-sqnr", 50), "--target", "ppl_cuda_int4")
    assert report["layers_quantized"] == 1 and "weight_bits" not in products.recipe.read_text()


def test_the_layers_around_a_float_gate_are_raised_together(qmill, tmp_path):
    """The costly first layer would lose its equalization if only the second were raised."""
    g = Graph()
    sizes = np.float32([30] + [0.3] * 15).reshape(16, 1, 1, 1)
    x = g("Conv", g.input([1, 64, 8, 8]), g.weights(16, 64, 3, 3) * sizes)
    x = g("Conv", g("HardSwish", x), np.ones((16, 1, 1, 1)) / sizes, np.full(16, 100.0), group=16)
    x = g("Conv", x, np.eye(16).reshape(16, 16, 1, 1), np.full(16, -100.0))
    case = Case(qmill, tmp_path, g, g.conv(g.conv(x, 16, 16), 16, 16))
    plain = qmill.json(*case.words())
    assert any("differ too much" in each["reason"] for each in plain["left_float"])
    report = case.meet(("--min-sqnr", 25))
    assert {"conv0", "conv2"} <= {each["node"] for each in report["left_float"]}
    assert report["layers_quantized"] == 2


@pytest.mark.parametrize(
    ("flags", "share"), [((), 100), (("--weights", "fp16"), 0), (("--standard-ops",), 0)]
)
def test_products_of_floats_do_not_count_as_int8(products, flags, share):
    assert (
        products.meet(("--min-sqnr", 20), *WEIGHT_ONLY, *flags)["budget"]["int8_percent"] == share
    )


def test_the_summary_has_one_line_for_the_layers_that_were_raised(fragile):
    summary = fragile.qmill(*fragile.words("--min-sqnr", 25)).stdout
    assert "more bits to 2 operators" in summary and "left float   2 Conv" in summary


def test_the_summary_counts_the_float_nodes_that_it_has_no_line_for(qmill, tmp_path):
    g = Graph()
    x = g("MatMul", g.input([4, 8]), g.normal(8, 8))
    for op in ("Sin", "Cos", "Tan", "Atan", "Sinh", "Cosh", "Asinh", "Floor", "Ceil", "Round"):
        x = g(op, x)
    assert "and 2 more; --json lists them all" in qmill(*Case(qmill, tmp_path, g, x).words()).stdout


@pytest.mark.parametrize("flags", [(), WEIGHT_ONLY])
def test_four_bit_weights_are_raised_to_eight_first(products, flags):
    report = products.meet(("--min-sqnr", 30), "--weights", "int4", *flags)
    assert products.recipe.read_text().splitlines()[2:] == ['- {name: ["matmul1"], weight_bits: 8}']
    assert report["layers_quantized"] == 4 and products.quality() > 30


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--min-sqnr", "loud"), "takes DB"),
        (("--min-sqnr", "nan"), "takes DB"),
        (("--max-bytes", "3XB"), "takes BYTES"),
        (("--max-drop", "1"), "go together"),
        (("--min-sqnr", "30", "--max-bytes", "1MB"), "only one budget"),
        (("--min-sqnr", "30", "--stats", "a"), "takes no statistics"),
        (("--max-bytes", "1MB", "--mode", "dynamic"), "starts from int8"),
    ],
)
def test_wrong_budgets_are_refused(products, flags, words):
    assert words in products.qmill.fails(*products.words(*flags), status=2)
    assert not products.out.exists() and not products.recipe.exists()


def test_one_loud_sample_does_not_vouch_for_the_others(qmill, tmp_path):
    g = Graph()
    x, offset = g.input([4, 64]), g.input([4, 64])
    parts = [g("MatMul", x, g.normal(64, 64) * size) for size in np.float32([1, 0.001])]
    case = Case(qmill, tmp_path, g, g("Sum", *parts, offset))
    samples = g.samples(8)
    samples[0]["x1"] *= 1e5
    case.meet(("--min-sqnr", 50, "--validation", write_samples(samples, tmp_path / "validation")))
    assert case.quality() > 50

"""`qmill export` itself: its report, other tools' models, and what it refuses."""

import resource
import signal

import pytest

from exports import Export, export, export_graph, network
from graphs import Graph, assert_same, quantize_in_ort, run_ort, write_samples
from tables import requantized


@pytest.fixture
def made(qmill, tmp_path):
    g = Graph()
    return export_graph(qmill, tmp_path, g, network(g), "qnn_dsp_int8")


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def test_report_lists_the_files(qmill, made):
    before = contents(made.folder)
    (part,) = qmill.json("export", made.quantized, "-o", made.folder)["parts"]
    assert (part["platform"], part["format"]) == ("qnn_dsp_int8", "encodings")
    assert {*part["files"], "manifest.json"} == before.keys()
    assert contents(made.folder) == before


def test_other_files_stay(qmill, made):
    (made.folder / "notes.txt").write_text("mine")
    qmill("export", made.quantized, "-o", made.folder, "--format", "pplnn")
    assert made.part["format"] == "pplnn"
    assert (made.folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["tensorrt", "ncnn", "mnn", "ascend", "nxp"])
def test_codes_that_a_format_cannot_hold_are_refused(qmill, made, tmp_path, name):
    before = contents(made.folder)
    for folder in (made.folder, tmp_path / "new"):
        message = qmill.fails("export", made.quantized, "-o", folder, "--format", name)
        assert f"{made.quantized}: cannot be exported as {name}: node '" in message
    assert contents(made.folder) == before
    assert not (tmp_path / "new").exists()


def test_a_file_that_cannot_be_replaced_leaves_all_others(qmill, made):
    (made.folder / "model.json").mkdir()
    before = contents(made.folder)
    message = qmill.fails("export", made.quantized, "-o", made.folder, "--format", "pplnn")
    assert "model.json: cannot write" in message
    assert contents(made.folder) == before


def test_a_full_disk_leaves_the_folder(qmill, made):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    before = contents(made.folder)
    done = qmill.call("export", made.quantized, "-o", made.folder, preexec_fn=limit)
    assert (done.returncode, "cannot write" in done.stderr) == (1, True)
    assert contents(made.folder) == before


def test_the_input_is_never_overwritten(qmill, made):
    assert "would overwrite the input" in qmill.fails("export", made.file("qdq"), "-o", made.folder)


def test_wrong_calls(qmill, made, tmp_path):
    out = tmp_path / "out"
    assert "nothing in it is quantized" in qmill.fails("export", tmp_path / "model.onnx", "-o", out)
    assert "tengine" in qmill.fails("export", made.quantized, "-o", out, "--format", "x", status=2)
    assert "cannot write" in qmill.fails("export", made.quantized, "-o", made.quantized)
    assert "cannot write" in qmill.fails("export", made.quantized, "-o", out / "deeper")
    assert not out.exists()


def test_open_sizes_need_a_shape_for_ncnn(qmill, tmp_path):
    g = Graph()
    model = g.save(tmp_path / "model.onnx", g.conv(g.input(["N", 4, "H", "H"]), 4, 4))
    samples = g.samples(2, N=1, H=6)
    with pytest.raises(AssertionError, match=r"input 'x0'.*--shape"):
        export(qmill, model, samples, "ncnn_int8")
    made = export(qmill, model, samples, "ncnn_int8", export_flags=["--shape", "x0=1x4x8x9"])
    assert " 0=9 1=8 2=4\n" in made.file("param").read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--io", "uint8"], "integer inputs"), (["--mode", "dynamic"], "fixed scales")],
)
def test_forms_that_only_qdq_holds(qmill, tmp_path, flags, cause):
    g = Graph()
    made = export_graph(qmill, tmp_path, g, network(g), "host_int8", *flags)
    assert_same(made.forecast(made.file("qdq")), made.forecast())
    assert cause in qmill.fails("export", made.quantized, "-o", made.folder, "--format", "pplnn")


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_model_of_another_tool(qmill, tmp_path, form):
    g = Graph()
    x = g("Relu", g.conv(g.input([1, 4, 8, 8]), 4, 8))
    model, samples = g.save(tmp_path / "model.onnx", g.conv(x, 8, 8)), g.samples(4)
    made = Export(qmill, quantize_in_ort(model, samples, form, "uint8"), tmp_path / "out", samples)
    qmill("export", made.quantized, "-o", made.folder)
    assert (made.part["platform"], made.part["format"]) == (None, "qdq")
    assert_same(run_ort(made.file("qdq"), samples), run_ort(made.quantized, samples))
    qmill("export", made.quantized, "-o", made.folder, "--format", "encodings")
    assert_same(run_ort(requantized(made), samples), made.forecast())


def test_names_that_are_no_utf8(qmill, tmp_path):
    g = Graph()
    model = g.save(tmp_path / "model.onnx", network(g))
    model.write_bytes(model.read_bytes().replace(b"relu1", b"re\xffu1"))
    calib, quantized = write_samples(g.samples(2), tmp_path / "calib"), tmp_path / "int8.onnx"
    qmill("quantize", model, "--calib", calib, "--target", "qnn_dsp_int8", "-o", quantized)
    qmill("export", quantized, "-o", tmp_path / "out")
    assert "re_u1_0" in (tmp_path / "out/model.encodings").read_text("utf-8")

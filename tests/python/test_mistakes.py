"""Slips that would otherwise lose a file or some of the data."""

import numpy as np
import pytest

import qmill
from graphs import Graph


def test_results_do_not_replace_their_samples(model, x, tmp_path):
    session, path = qmill.Session(model), tmp_path / "x.npz"
    np.savez(path, **{session.get_inputs()[0].name: x})
    before = path.read_bytes()
    with pytest.raises(qmill.FileError, match="overwrite"):
        session.run_data(path, path)
    assert path.read_bytes() == before


def test_a_model_is_not_named_for_another_format(model, x, tmp_path):
    with pytest.raises(qmill.FileError, match=r"cannot write \.pte files"):
        qmill.quantize(model, x, output=tmp_path / "int8.pte")
    assert not any(tmp_path.iterdir())


def test_fractions_are_not_cut_to_integers(tmp_path):
    g = Graph()
    session = qmill.Session(g.save(tmp_path / "m.onnx", g("Neg", g.input([2], np.int64))))
    assert list(session.run(None, {"x0": [1.0, 2]})[0]) == [-1, -2]
    with pytest.raises(qmill.DataError, match="whole numbers"):
        session.run(None, {"x0": [1.7, 2.9]})


def test_a_list_of_samples_is_not_taken_for_one_with_labels(model, x):
    with pytest.raises(qmill.DataError, match="stack them"):
        qmill.quantize(model, [list(x[:4]), list(x[4:8])])


def test_a_dict_names_files_from_the_current_folder(model, x, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my.yaml").write_text("version: 1\nname: mine\nextends: host_int8\n")
    result = qmill.quantize(model, x, target={"name": "more", "extends": "my.yaml"}, effort="fast")
    assert result.report.target == "more"


def test_an_input_that_stays_float_is_named():
    g = Graph()
    y = g.conv(g.input([1, 3, 8, 8]), 3, 8)
    g.input([2])
    with pytest.warns(UserWarning, match="input 'x1' stays float") as caught:
        qmill.quantize(g.model(y), g.samples(), io="int8", effort="fast")
    assert [each.filename for each in caught] == [__file__]


def test_an_exports_note_is_a_warning(tmp_path):
    g = Graph()
    model = g.model(g("Sin", g("Cos", g.conv(g.input([1, 3, 8, 8]), 3, 8))))
    quantized = qmill.quantize(model, g.samples(), target="tengine_int8", effort="fast")
    with pytest.warns(UserWarning, match="Tengine needs a scale for every tensor"):
        qmill.export(quantized, tmp_path)

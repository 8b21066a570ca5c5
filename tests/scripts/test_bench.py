"""The arithmetic and the file handling that the benchmarks' figures rest on."""

import numpy as np
import onnx
import pytest
from PIL import Image

import accuracy
import common
import peer
import speed
import workload


def test_the_change_of_top_1_is_paired():
    was_right, is_right = np.arange(100) < 60, np.arange(100) < 57
    is_right[99] = True
    change = accuracy.paired_change(was_right, is_right)
    assert change == pytest.approx((-2, 196 * np.sqrt((4 - 2**2 / 100) / 99 / 100)))


def test_race_interleaves_and_drops_slow_files():
    entries = [speed.Entry("a", "fast"), speed.Entry("a", "slow"), speed.Entry("b", "only")]
    timings = iter([3, 9, 30, 2, 8, 10, 1, 20])
    best = speed.race(dict.fromkeys(entries, lambda: next(timings)), rounds=3)
    assert list(best.values()) == [1, 8, 10]


def test_image_is_cropped_to_its_centre_and_normalized(tmp_path):
    image = Image.new("RGB", (120, 40))
    image.paste((255, 0, 51), (40, 0, 80, 40))
    image.save(tmp_path / "image.png")
    how = common.Preprocessing(resize=10, crop=8, mean=(0.5,), std=(0.5,))
    batch = peer.load_image(tmp_path / "image.png", how)
    np.testing.assert_allclose(batch, np.ones((1, 3, 8, 8)) * [[[1]], [[-1]], [[-0.6]]], rtol=1e-6)


def test_workload_counts_what_is_quantized(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 18]>
        g (float[1, 4, 5, 5] x, float[6, 2, 3, 3] w, uint8[7, 3] a, uint8[3, 2] b)
            => (float[1, 6, 3, 3] y, float[7, 2] z) <float s = {0.5}, uint8 o = {1}> {
            y = Conv<group = 2>(x, w)
            p = DequantizeLinear(a, s, o)
            q = DequantizeLinear(b, s, o)
            z = MatMul(p, q)
        }""")
    onnx.save(model, tmp_path / "model.onnx")
    feeds = {"x": np.ones((1, 4, 5, 5), np.float32), "w": np.ones((6, 2, 3, 3), np.float32)}
    feeds |= {"a": np.ones((7, 3), np.uint8), "b": np.ones((3, 2), np.uint8)}
    assert workload.workload(tmp_path / "model.onnx", feeds) == (6 * 9 * 2 * 9 + 42, 42, 42)


def test_failed_write_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), common.staged(tmp_path / "model.onnx") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_missing_calibration_folder_is_named(tmp_path, capsys):
    with pytest.raises(SystemExit):
        common.argument_parser("", []).parse_args(["--calib", str(tmp_path / "absent")])
    assert f"--calib: no images in {tmp_path / 'absent'}" in capsys.readouterr().err

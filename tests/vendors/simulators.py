"""Runs an export in a vendor's simulator. Each needs a Python environment of its own, so the tests
call this file: simulators.py aimet|rknn FOLDER INPUTS.npz OUTPUTS.npz"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx


def aimet(folder, part, feeds):
    from aimet_onnx.quantsim import QuantizationSimModel, load_encodings_to_sim

    sim = QuantizationSimModel(onnx.load(folder / part["files"]["float"]), dummy_input=feeds)
    # Which tensors are quantized, and how, is for the file to say.
    load_encodings_to_sim(sim, str(folder / part["files"]["encodings"]), strict=False)
    return sim.session.run(None, feeds)


def rknn(folder, part, feeds):
    from rknn.api import RKNN

    toolkit = RKNN()
    toolkit.config(target_platform="rk3588")
    sizes = {"inputs": list(feeds), "input_size_list": [list(x.shape) for x in feeds.values()]}
    assert toolkit.load_onnx(str(folder / part["files"]["qdq"]), **sizes) == 0
    assert toolkit.build(do_quantization=False) == 0
    assert toolkit.init_runtime() == 0
    return toolkit.inference(list(feeds.values()), data_format=["nchw"] * len(feeds))


def main():
    name, folder, inputs, outputs = sys.argv[1:]
    (part,) = json.loads(Path(folder, "manifest.json").read_text())["parts"]
    results = {"aimet": aimet, "rknn": rknn}[name](Path(folder), part, dict(np.load(inputs)))
    names = [port["name"] for port in part["outputs"]]
    np.savez(outputs, **dict(zip(names, results, strict=True)))


if __name__ == "__main__":
    main()

"""Small models and data under the names that the examples use."""

import numpy as np
import onnx
from PIL import Image

from graphs import Graph, declare


def renamed(model, **names):
    """Gives values and nodes the names that an example expects."""
    for port in (*model.graph.input, *model.graph.output):
        port.name = names.get(port.name, port.name)
    for node in model.graph.node:
        node.name = names.get(node.name, node.name)
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
    return model


def classifier(side):
    g = Graph(opset=17)
    stem = g("Relu", g.conv(g.input(["N", 3, side, side]), 3, 8, strides=[side // 8] * 2))
    body = g("Relu", g("Add", g.conv(stem, 8, 8), stem))
    features = g("Flatten", g("Relu", g.conv(body, 8, 2)))
    hidden = g("Relu", g("MatMul", features, g.weights(32, 128).T))
    model = g.model(g("Gemm", hidden, g.weights(10, 32), g.normal(10) / 9, transB=1))
    return renamed(model, x0="input", gemm10_0="output", conv0="/stem/Conv", conv5="/head/Conv")


def transformer():
    g = Graph()
    rows = g("Gather", g.weights(100, 64), g.input([1, 8], np.int64))
    return g.model(g("MatMul", rows, g.weights(64, 64)))


def streaming():
    g = Graph()
    state = g("Tanh", g("Add", g("MatMul", g.input([1, 16]), g.weights(16, 16)), g.input([1, 16])))
    return renamed(g.model(state), x0="input", x1="state", tanh2_0="stateN")


def decoder():
    g = Graph()
    cache = g("Concat", g.input([1]), g.input(["T"]), axis=0)
    return g.model(g("ReduceSum", cache), cache)


def fake_quantized():
    g = Graph()

    def rounded(value, scale):
        return g(
            "DequantizeLinear", g("QuantizeLinear", value, scale, np.int8(0)), scale, np.int8(0)
        )

    product = g("MatMul", rounded(g.input([1, 16]), 0.05), rounded(g.weights(16, 16), 0.01))
    return g.model(rounded(product, 0.05))


def cube():
    g = Graph()
    result = declare(g("Cube", g.input([3]), domain="com.example"), np.float32, [3])
    return renamed(g.model(result), x0="x")


MODELS = {
    "model net a b": lambda: classifier(32),
    "resnet18 detector": lambda: classifier(224),
    "mobilenet": lambda: classifier(128),
    "bert gpt2": transformer,
    "silero_vad": streaming,
    "trained": fake_quantized,
    "decoder": decoder,
    "cube": cube,
}
ARRAYS = "calib eval samples shard0 shard1"
PHOTOS = "photos other_photos others"
COUNT = 8


def write_stand_ins(folder):
    rng = np.random.default_rng(0)
    for names, make in MODELS.items():
        for name in names.split():
            onnx.save(make(), folder / f"{name}.onnx")
    for name in ARRAYS.split():  # each as a file, and as a folder
        rows = rng.standard_normal((COUNT, 3, 32, 32), np.float32)
        (folder / name).mkdir()
        np.save(folder / name / "0.npy", rows)
        np.save(folder / f"{name}.npy", rows)
    np.savez(folder / "frames.npz", input=rng.standard_normal((COUNT, 16), np.float32))
    np.savetxt(folder / "labels.txt", rng.integers(10, size=COUNT), "%d")
    for name in PHOTOS.split():
        (folder / name).mkdir()
        for index in range(COUNT):
            pixels = rng.integers(0, 256, (40, 48, 3), np.uint8)
            Image.fromarray(pixels).save(folder / name / f"{index}.png")

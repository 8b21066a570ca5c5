"""GPT-2 in the weight-only mode: its perplexity on WikiText-2, and how fast it decodes."""

import subprocess
import time
from argparse import Namespace
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from tokenizers import Tokenizer

from common import DECODER, QMILL, TRANSFORMERS, print_table, qmill, require
from modes_common import (
    WEIGHT_ONLY,
    Array,
    Feeds,
    converted,
    our_outputs,
    read_text,
    session,
    their_outputs,
)

WINDOW = 256
PROMPT, NEW_TOKENS = "The history of the city begins", 64


def encode(text: str) -> Array:
    tokenizer = Tokenizer.from_file(hf_hub_download(TRANSFORMERS["gpt2"], "tokenizer.json"))
    return np.array(tokenizer.encode(text).ids, np.int64)


def empty_cache() -> Feeds:
    ports = onnx.load(DECODER).graph.input[1:]
    shapes = {port.name: [d.dim_value for d in port.type.tensor_type.shape.dim] for port in ports}
    return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}


def spell_as_matmul(graph: onnx.GraphProto, with_head: bool) -> None:
    """ONNX Runtime's quantizer takes only a MatMul by a constant: no Gemm, and no tied head."""
    stored = {tensor.name: tensor for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        if node.op_type == "Gemm":
            product = f"{node.output[0]}_product"
            nodes.append(helper.make_node("MatMul", node.input[:2], [product], node.name))
            nodes.append(helper.make_node("Add", [product, node.input[2]], node.output))
        elif with_head and node.op_type == "Transpose" and node.input[0] in stored:
            head = numpy_helper.to_array(stored[node.input[0]]).T
            graph.initializer.append(numpy_helper.from_array(head, node.output[0]))
        else:
            nodes.append(node)
    del graph.node[:]
    graph.node.extend(nodes)


def their_int4(arguments: Namespace, folder: Path, with_head: bool) -> Path:
    path = folder / f"their_int4_{with_head}.onnx"
    if not path.exists():
        model = onnx.load(DECODER)
        spell_as_matmul(model.graph, with_head)
        quantizer = MatMulNBitsQuantizer(model, block_size=arguments.group_size, accuracy_level=4)
        quantizer.process()
        onnx.save(quantizer.model.model, path)
    return path


def with_int8_head(folder: Path, *flags: object) -> Path:
    path, recipe = folder / "int8_head.onnx", folder / "head.yaml"
    if not path.exists():
        (head,) = (node for node in onnx.load(DECODER).graph.node if "logits" in node.output)
        recipe.write_text(f"version: 1\noverrides: [{{name: {head.name}, weight_bits: 8}}]\n")
        qmill("quantize", DECODER, "-o", path, "--recipe", recipe, *flags)
    return path


def models(arguments: Namespace, folder: Path) -> dict[str, Path]:
    require([DECODER])
    group = ("--group-size", arguments.group_size)
    return {
        "qmill int8": converted(DECODER, folder, *WEIGHT_ONLY, "int8", *group),
        "qmill int4": converted(DECODER, folder, *WEIGHT_ONLY, "int4", *group),
        "qmill int4, int8 head": with_int8_head(folder, *WEIGHT_ONLY, "int4", *group),
        "ONNX Runtime int4": their_int4(arguments, folder, with_head=True),
        "ONNX Runtime int4, float head": their_int4(arguments, folder, with_head=False),
    }


def mean_loss(logits: Array, tokens: Array) -> float:
    scores = logits[0, :-1] - logits[0, :-1].max(1, keepdims=True)
    chosen = scores[np.arange(len(scores)), tokens[1:]]
    return float(np.mean(np.log(np.exp(scores).sum(1)) - chosen))


def perplexity(arguments: Namespace, folder: Path) -> None:
    """On windows that are spread evenly over the text, each without any earlier context."""
    candidates = {"float": DECODER} | models(arguments, folder)
    tokens = encode(read_text(arguments.data / "wikitext2" / "test.txt"))
    starts = np.linspace(0, len(tokens) - WINDOW, arguments.windows).astype(int)
    windows, cache = [tokens[start : start + WINDOW] for start in starts], empty_cache()
    at_once, found = 8, {}
    for name, model in candidates.items():
        run = our_outputs if name.startswith("qmill") else their_outputs
        losses: list[float] = []
        for first in range(0, len(windows), at_once):
            part = windows[first : first + at_once]
            samples = [{"tokens": each[None], **cache} for each in part]
            losses += map(mean_loss, run(model, samples, arguments.threads), part)
        found[name] = np.exp(np.mean(losses))
    rows = []
    for name, model in candidates.items():
        size, change = model.stat().st_size / 1e6, found[name] / found["float"] - 1
        rows.append([name, f"{size:.0f}", f"{found[name]:.2f}", f"{change:+.2%}"])
    print_table([f"GPT-2, {len(windows)} windows", "MB", "perplexity", "change"], rows)


def our_rate(model: Path, threads: int) -> float:
    words = [model, DECODER.with_suffix(".tokens"), PROMPT, NEW_TOKENS, threads]
    command = [str(word) for word in (QMILL.with_name("generate"), *words)]
    return float(subprocess.run(command, capture_output=True, check=True).stderr.split()[0])


def their_rate(model: Path, threads: int, cache: Feeds) -> float:
    """As in examples/generate.c, the prompt's run does not count."""
    loaded, tokens, ends = session(model, threads), encode(PROMPT)[None], []
    for _ in range(NEW_TOKENS):
        logits, *longer = loaded.run(None, {"tokens": tokens, **cache})
        tokens, cache = logits[:, -1:].argmax(2), dict(zip(cache, longer, strict=True))
        ends.append(time.perf_counter())
    return (NEW_TOKENS - 1) / (ends[-1] - ends[0])


def decoding(arguments: Namespace, folder: Path) -> None:
    """The fastest of some rounds, in which the models take turns."""
    rounds, cache, forms = 3, empty_cache(), models(arguments, folder)
    best = dict.fromkeys(forms, 0.0)
    for name, model in list(forms.items()) * rounds:
        rate = (
            our_rate(model, arguments.threads)
            if name.startswith("qmill")
            else their_rate(model, arguments.threads, cache)
        )
        best[name] = max(best[name], rate)
    rows = [[name, f"{rate:.1f}"] for name, rate in best.items()]
    print_table([f"GPT-2, {NEW_TOKENS} new tokens", "tokens per second"], rows)

"""DistilBERT and MiniLM in the dynamic and static modes, on single sentences of SST-2."""

from argparse import Namespace
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model
from tokenizers import Tokenizer

from common import MODELS, TRANSFORMERS, print_table, qmill, require
from modes_common import (
    DYNAMIC,
    Array,
    Feeds,
    converted,
    fastest_ms,
    our_outputs,
    our_run,
    read_text,
    saved,
    speed_cells,
    their_outputs,
    their_run,
)

DISTILBERT = MODELS / "distilbert.onnx"
MINILM = MODELS / "minilm.onnx"
LENGTHS = (24, 128)  # about the mean of SST-2, and a paragraph


def read_sentences(arguments: Namespace, name: str) -> tuple[list[list[int]], Array]:
    """Their tokens and their labels. Both models have BERT's uncased vocabulary."""
    tokenizer = Tokenizer.from_file(hf_hub_download(TRANSFORMERS["minilm"], "tokenizer.json"))
    tokenizer.no_padding()
    lines = read_text(arguments.data / "sst2" / f"{name}.tsv").splitlines()[1:]
    rows = [line.split("\t") for line in lines[: arguments.sentences]]
    return [tokenizer.encode(text).ids for text, _ in rows], np.array([int(y) for _, y in rows])


@cache
def input_names(model: Path) -> list[str]:
    return [port.name for port in onnx.load(model).graph.input]


def feeds_for(model: Path, tokens: list[int]) -> Feeds:
    ids = np.array([tokens], np.int64)
    known = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    return {name: known[name] for name in input_names(model)}


def our_static(model: Path, sentences: list[list[int]], folder: Path) -> Path:
    stem = folder / f"{model.stem}_static_{len(sentences)}"
    calib = saved([feeds_for(model, each) for each in sentences], stem)
    qmill("quantize", model, "--calib", calib, "-o", stem.with_suffix(".onnx"))
    return stem.with_suffix(".onnx")


def their_dynamic(model: Path, folder: Path, fused: bool) -> Path:
    """With its defaults, or after its optimizer for transformers has fused what it knows."""
    path = folder / f"{model.stem}_theirs_{fused}.onnx"
    if fused:
        optimize_model(str(model), opt_level=0).save_model_to_file(str(path))
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantize_dynamic(path if fused else model, path, extra_options=options)
    return path


def print_scores(
    model: Path,
    header: list[str],
    score: Callable[[list[Array], list[Array]], str],
    arguments: Namespace,
    folder: Path,
) -> None:
    """`score` takes a form's outputs, and the float ones."""
    threads = arguments.threads
    samples = [feeds_for(model, each) for each in read_sentences(arguments, "dev")[0]]
    ours = {
        "qmill dynamic": converted(model, folder, *DYNAMIC),
        "qmill dynamic, per token": converted(model, folder, *DYNAMIC, "--per-token"),
        "qmill static": our_static(model, read_sentences(arguments, "calib")[0], folder),
    }
    theirs = their_dynamic(model, folder, fused=False)
    outputs = {
        "float": their_outputs(model, samples, threads),
        **{name: our_outputs(form, samples, threads) for name, form in ours.items()},
        "ONNX Runtime dynamic": their_outputs(theirs, samples, threads),
    }
    print_table(header, [[name, score(found, outputs["float"])] for name, found in outputs.items()])


def distilbert(arguments: Namespace, folder: Path) -> None:
    require([DISTILBERT])
    _, labels = read_sentences(arguments, "dev")

    def accuracy(logits: list[Array], _: list[Array]) -> str:
        return f"{100 * np.mean(np.concatenate(logits).argmax(1) == labels):.2f}"

    header = ["DistilBERT", f"% right of {len(labels)}"]
    print_scores(DISTILBERT, header, accuracy, arguments, folder)


def minilm(arguments: Namespace, folder: Path) -> None:
    def embed(states: list[Array]) -> Array:
        means = np.concatenate([each.mean(1) for each in states])
        unit: Array = means / np.linalg.norm(means, axis=1, keepdims=True)
        return unit

    def cosine(states: list[Array], exact: list[Array]) -> str:
        return f"{np.mean(np.sum(embed(states) * embed(exact), axis=1)):.4f}"

    require([MINILM])
    print_scores(MINILM, ["MiniLM", "mean cosine"], cosine, arguments, folder)


def encoders(arguments: Namespace, folder: Path) -> None:
    """On real text, since the time of an integer product depends a little on its inputs."""
    require([DISTILBERT, MINILM])
    sentences, _ = read_sentences(arguments, "calib")
    tokens, rows = np.concatenate(sentences), []
    for name, model in (("DistilBERT", DISTILBERT), ("MiniLM", MINILM)):
        ours = [our_static(model, sentences[:32], folder), converted(model, folder, *DYNAMIC)]
        theirs = [their_dynamic(model, folder, fused) for fused in (False, True)]
        for length in LENGTHS:
            feeds = feeds_for(model, list(np.resize(tokens, length)))
            static, *dynamic = fastest_ms(
                *(our_run(form, feeds, arguments.threads) for form in ours),
                *(their_run(form, feeds, arguments.threads) for form in theirs),
            )
            rows.append([f"{name}, {length} tokens", f"{static:.2f}", *speed_cells(*dynamic)])
    header = ["qmill static", "qmill dynamic", "ONNX Runtime dynamic", "the same, fused"]
    print_table(["ms", *header, "speed of dynamic"], rows)

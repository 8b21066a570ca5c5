"""DistilBERT and MiniLM in the dynamic mode, on the sentences of SST-2, one at a time."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic
from tokenizers import Tokenizer

from common import MODELS, print_table, require
from modes_common import (
    DYNAMIC,
    Array,
    Feeds,
    converted,
    fastest_ms,
    our_outputs,
    read_text,
    session,
    speed_cells,
    their_outputs,
)

MINILM = "Xenova/all-MiniLM-L6-v2"
LENGTHS = (24, 128)  # about the mean of SST-2, and a paragraph


def read_sentences(arguments: Namespace) -> tuple[list[str], Array]:
    lines = read_text(arguments.data / "sst2" / "dev.tsv").splitlines()[1:]
    rows = [line.split("\t") for line in lines[: arguments.sentences]]
    return [text for text, _ in rows], np.array([int(label) for _, label in rows])


def feeds_for(tokens: list[int], names: list[str]) -> Feeds:
    ids = np.array([tokens], np.int64)
    known = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    return {name: known[name] for name in names}


def measure(
    model: Path,
    header: list[str],
    score: Callable[[list[Array], list[Array]], str],
    arguments: Namespace,
    folder: Path,
) -> None:
    """Prints the score of each form's outputs, given the float ones, and then the speeds."""
    threads = arguments.threads
    # Both models have BERT's uncased vocabulary.
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer.no_padding()
    names = [port.name for port in session(model, threads).get_inputs()]
    tokens = [tokenizer.encode(text).ids for text in read_sentences(arguments)[0]]
    samples = [feeds_for(each, names) for each in tokens]
    ours, theirs = converted(model, folder, *DYNAMIC), folder / "theirs.onnx"
    quantize_dynamic(model, theirs)
    exact = their_outputs(model, samples, threads)
    outputs = {
        "float": exact,
        "qmill dynamic": our_outputs(ours, samples, threads),
        "qmill dynamic, per token": our_outputs(
            converted(model, folder, *DYNAMIC, "--per-token"), samples, threads
        ),
        "ONNX Runtime dynamic": their_outputs(theirs, samples, threads),
    }
    print_table(header, [[name, score(found, exact)] for name, found in outputs.items()])
    rows = []
    for length in LENGTHS:
        feeds = feeds_for(list(np.resize(np.concatenate(tokens), length)), names)
        rows.append([f"{length} tokens", *speed_cells(*fastest_ms(ours, theirs, feeds, threads))])
    print_table([header[0], "qmill ms", "ONNX Runtime ms", "speed"], rows)


def distilbert(arguments: Namespace, folder: Path) -> None:
    model = MODELS / "distilbert.onnx"
    require([model])
    _, labels = read_sentences(arguments)

    def accuracy(logits: list[Array], _: list[Array]) -> str:
        return f"{100 * np.mean(np.concatenate(logits).argmax(1) == labels):.2f}"

    measure(model, ["DistilBERT", f"% right of {len(labels)}"], accuracy, arguments, folder)


def minilm(arguments: Namespace, folder: Path) -> None:
    def embed(states: list[Array]) -> Array:
        means = np.concatenate([each.mean(1) for each in states])
        unit: Array = means / np.linalg.norm(means, axis=1, keepdims=True)
        return unit

    def cosine(states: list[Array], exact: list[Array]) -> str:
        return f"{np.mean(np.sum(embed(states) * embed(exact), axis=1)):.4f}"

    model = folder / "minilm.onnx"
    model.write_bytes(Path(hf_hub_download(MINILM, "onnx/model.onnx")).read_bytes())
    measure(model, ["MiniLM", "mean cosine"], cosine, arguments, folder)

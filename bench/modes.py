"""The dynamic and weight-only modes: accuracy against float, and speed against ONNX Runtime."""

import argparse
import logging
from pathlib import Path

import modes_decoder
import modes_layers
import modes_text
from common import DATA, count, require, scratch

ACCURACY = {
    "distilbert": modes_text.distilbert,
    "minilm": modes_text.minilm,
    "perplexity": modes_decoder.perplexity,
    "recurrent-noise": modes_layers.recurrent_noise,
}
SPEED = {
    "encoders": modes_text.encoders,
    "decoding": modes_decoder.decoding,
    "recurrent": modes_layers.recurrent,
    "vector": modes_layers.vector,
}
PARTS = ACCURACY | SPEED
GROUPS = {"accuracy": list(ACCURACY), "speed": list(SPEED)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts",
        nargs="*",
        default=list(GROUPS),
        metavar="PART",
        help="; ".join(f"{name}, which is {', '.join(parts)}" for name, parts in GROUPS.items())
        + " (default: all)",
    )
    parser.add_argument(
        "--data",
        type=Path,
        default=DATA,
        metavar="DIR",
        help="holds the folders sst2 and wikitext2 (default: %(default)s)",
    )
    for flag, default, meaning in (
        ("--threads", 1, "threads to run on"),
        ("--sentences", 872, "sentences of SST-2"),
        ("--windows", 16, f"windows of {modes_decoder.WINDOW} tokens of WikiText-2"),
        ("--group-size", 32, "weights per scale"),
    ):
        parser.add_argument(
            flag, type=count, default=default, metavar="N", help=f"{meaning} (default: {default})"
        )
    arguments = parser.parse_args()
    parts = [part for name in arguments.parts for part in GROUPS.get(name, [name])]
    if unknown := set(parts) - PARTS.keys():
        parser.error(f"there is no part named {', '.join(sorted(unknown))}")
    require([])
    logging.disable(logging.WARNING)  # ONNX Runtime's quantizers log every node
    with scratch() as folder:
        for name in parts:
            PARTS[name](arguments, folder)


if __name__ == "__main__":
    main()

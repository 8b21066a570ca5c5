"""Measures qmill's accuracy: beside its peers, in top-1, with 4-bit weights, and under a budget.

Every quantizer calibrates on the same samples, on one thread, and is measured on others.
"""

import argparse
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import common
import peer
import subjects
import survey
from survey import Result, Trial

Row = Sequence[str]

ORT_SETTINGS = ("MinMax", "Percentile", "layers")
# A peer that leaves more of the multiply-accumulates in float is shown, but is no rival.
LEAST_INT8_SHARE = 0.9
BUDGET_DB = 30
BEST = ("--effort", "best")
WAYS: dict[str, tuple[list[str], tuple[str, ...]]] = {
    "W8A8": (list(subjects.LABELLED), BEST),
    "W8A8, per tensor": (subjects.MOBILENETS, (*BEST, "--target", "ppl_dsp_int8")),
    "W4A8": (["resnet18"], (*BEST, "--weights", "int4")),
}


def sqnr_db(expected: peer.Floats, actual: peer.Floats) -> float:
    return survey.sqnr_db({"": expected}, {"": actual})[""]


class Change(NamedTuple):
    """Of top-1, in points, with the half-width of its paired 95% confidence interval."""

    points: float
    margin: float


def paired_change(was_right: Any, is_right: Any) -> Change:
    differences = 100 * (is_right.astype(float) - was_right)
    error = differences.std(ddof=1) / math.sqrt(len(differences))
    return Change(float(differences.mean()), 1.96 * float(error))


class Made(NamedTuple):
    path: Path
    report: Any
    seconds: float  # of processor time
    megabytes: float  # resident, at the peak


def quantize(trial: Trial, *flags: object) -> Made:
    path, usage = trial.folder / "qmill.onnx", trial.folder / "usage"
    words = ["quantize", trial.model, "--calib", trial.folder / "calib.npz", "-o", path]
    timer = ["/usr/bin/time", "--format=%U %S %M", f"--output={usage}"]
    report = common.qmill(*words, *trial.flags, *flags, launcher=timer)
    user, system, kibibytes = map(float, usage.read_text().split())
    return Made(path, report, user + system, kibibytes * 1024 / 1e6)


def lowest(result: Result) -> float:
    return min(result.sqnr_db.values())


def is_rival(result: Result) -> bool:
    return result.work.written >= LEAST_INT8_SHARE * result.work.total


def cell(result: Result | None) -> str:
    if not result:
        return "fails"
    share = "" if is_rival(result) else f" ({survey.share(result.work.written, result.work)}%)"
    return f"{lowest(result):.1f}{share}"


def peers(names: list[str]) -> Iterator[Row]:
    """Every file runs as it is written, in ONNX Runtime."""
    yield ["model", "samples", "qmill", "ORT", "NNCF", "PPQ", "lead", "qmill s", "NNCF s"]
    leads = []
    for name in names:
        with common.scratch() as folder:
            trial = Trial(name, subjects.SUBJECTS[name], folder)
            ort = max(filter(None, map(trial.cached_peer, ORT_SETTINGS)), key=lowest, default=None)
            others = [ort, nncf := trial.cached_peer("NNCF"), trial.cached_peer("PPQ")]
            made = quantize(trial)
            ours = trial.measure(made.path)
        leads.append(lowest(ours) - max(map(lowest, filter(is_rival, filter(None, others)))))
        times = [f"{made.seconds:.1f}", f"{nncf.seconds:.1f}" if nncf else ""]
        counts = " / ".join(map(str, trial.subject.counts))
        yield [name, counts, *map(cell, [ours, *others]), f"{leads[-1]:+.1f}", *times]
    if leads:
        yield ["median", *[""] * 5, f"{statistics.median(leads):+.1f}", "", ""]


def top1(names: list[str]) -> Iterator[Row]:
    """The quantized files run in qmill, which simulates their target."""
    yield ["model", "way", "samples", "dB", "agree %", "float %", "change", "s", "MB"]
    for name in filter(subjects.LABELLED.__contains__, names):
        subject, classes = subjects.labelled(name)
        with common.scratch() as folder:
            trial = Trial(name, subject, folder)
            (expected,) = trial.expected.values()
            for way in (way for way, (models, _) in WAYS.items() if name in models):
                made = quantize(trial, *WAYS[way][1])
                (actual,) = trial.outputs_in_qmill(made.path).values()
                before, after = (x.reshape(len(classes), -1).argmax(1) for x in (expected, actual))
                change = paired_change(before == classes, after == classes)
                row = [name, way, " / ".join(map(str, subject.counts))]
                row += [f"{sqnr_db(expected, actual):.1f}", f"{100 * np.mean(before == after):.1f}"]
                row += [f"{100 * np.mean(before == classes):.1f}"]
                row += [f"{change.points:+.2f} ± {change.margin:.2f}"]
                yield [*row, f"{made.seconds:.0f}", f"{made.megabytes:.0f}"]


def budgets(names: list[str]) -> Iterator[Row]:
    yield ["model", "dB reached", "dB unseen", "int8 %", "ms", "ms without", "s"]
    shares = []
    for name in filter(subjects.SHARED.__contains__, names):
        with common.scratch() as folder:
            trial = Trial(name, subjects.SUBJECTS[name], folder)
            made = quantize(trial, "--min-sqnr", BUDGET_DB)
            unseen, budget = survey.lowest(trial.run_qmill(made.path)), made.report["budget"]
        shares.append(budget["int8_percent"])
        times = [f"{budget['ms']:.2f}", f"{budget['plain_ms']:.2f}", f"{made.seconds:.0f}"]
        yield [name, f"{budget['reached']:.1f}", unseen, f"{shares[-1]:.0f}", *times]
    if shares:
        yield ["median", "", "", f"{statistics.median(shares):.0f}", "", "", ""]


def perplexity(names: list[str]) -> Iterator[Row]:
    """On windows that are spread evenly over WikiText-2, each without any earlier context."""
    yield ["GPT-2, int4 in groups of 128", "perplexity", "rise"]
    if "gpt2" not in names:
        return
    import modes_common  # The tests run without a tokenizer.
    import modes_decoder

    common.require([common.DECODER])
    size, cache = modes_decoder.WINDOW, modes_decoder.empty_cache()

    def windows(file: str, count: int) -> list[peer.Feeds]:
        tokens = modes_decoder.encode(modes_common.read_text(common.DATA / "wikitext2" / file))
        starts = np.linspace(0, len(tokens) - size, count).astype(int)
        return [{"tokens": tokens[None, start : start + size], **cache} for start in starts]

    held_out, found = windows("test.txt", 16), []
    with common.scratch() as folder:
        calib = modes_common.saved(windows("calib.txt", 32), folder / "calib")
        int4 = (*modes_common.WEIGHT_ONLY, "int4", "--group-size", 128, "--threads", 1)
        ways: dict[str, tuple[object, ...]] = {
            "float": (),
            "plain rounding": (*int4, "--effort", "fast"),
            "without samples": int4,
            "with samples": (*int4, "--calib", calib),
        }
        for way, flags in ways.items():
            model = folder / "int4.onnx" if flags else common.DECODER
            if flags:
                common.qmill("quantize", common.DECODER, "-o", model, *flags)
            logits = modes_common.our_outputs(model, held_out, threads=1)
            texts = (each["tokens"][0] for each in held_out)
            found.append(math.exp(statistics.mean(map(modes_decoder.mean_loss, logits, texts))))
            yield [way, f"{found[-1]:.2f}", f"{found[-1] - found[0]:+.2f}"]


TABLES: dict[str, Callable[[list[str]], Iterator[Row]]] = {
    table.__name__: table for table in (peers, top1, perplexity, budgets)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"of {', '.join(subjects.SUBJECTS)}"
    )
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    args = parser.parse_args()
    names = args.names or list(subjects.SUBJECTS)
    if unknown := set(names) - set(subjects.SUBJECTS):
        parser.error(f"no such model: {', '.join(sorted(unknown))}")
    common.require(map(survey.path_of, names) if args.tables != ["perplexity"] else [])
    for table in args.tables:
        header, *rows = TABLES[table](names)
        if rows:
            common.print_table(header, rows)


if __name__ == "__main__":
    main()

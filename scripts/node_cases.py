"""Runs the node tests of the onnx package through `qmill run`, and writes the operator table."""

import argparse
import enum
import os
import re
import subprocess
import tempfile
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase

PAGE = Path(__file__).resolve().parents[1] / "docs" / "operators.md"
MARK = "<!-- scripts/node_cases.py writes the rest of this page. -->\n"

OUT_OF_SCOPE_DOMAINS = {"ai.onnx.ml", "ai.onnx.preview.training"}
OUT_OF_SCOPE_OPS = re.compile(r".*Sequence(?<!ReverseSequence).*|Optional.*|Random.*|ImageDecoder")
RANDOM_CASES = re.compile(r"test_(bernoulli|multinomial|training_dropout(?!_zero_ratio)).*")

# We miss their expected values, but agree with ONNX Runtime. docs/operators.md gives the reasons.
DISPUTED = re.compile(
    r"test_logsoftmax_small_log_probability_.*_expanded.*"
    r"|test_attention_4d_causal_fp16_expanded"
    r"|test_dft_inverse(_opset19)?"
    r"|test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
)

Array = NDArray[Any]


class Verdict(enum.Enum):
    PASSED = "passed"
    REFUSED = "refused"
    DISPUTED = "disputed"
    WRONG = "wrong"
    CRASHED = "crashed"


@dataclass(frozen=True)
class Outcome:
    case: TestCase
    verdict: Verdict
    message: str = ""
    outputs: Sequence[Array] = ()


def model_of(case: TestCase) -> onnx.ModelProto:
    assert case.model
    return case.model


def as_array(value: Any) -> Array:
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def data_of(case: TestCase) -> tuple[list[Array], list[Array]]:
    """The inputs and the expected outputs."""
    assert case.data_sets
    inputs, outputs = case.data_sets[0]
    return [as_array(value) for value in inputs], [as_array(value) for value in outputs]


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)


def is_in_scope(case: TestCase) -> bool:
    """Leaves out strings, sequences, optionals, randomness, training, images and ai.onnx.ml."""
    graph = model_of(case).graph
    types = [port.type.tensor_type.elem_type for port in (*graph.input, *graph.output)]
    return not (
        {TensorProto.STRING, TensorProto.UNDEFINED}.intersection(types)
        or RANDOM_CASES.fullmatch(case.name)
        or any(
            node.domain in OUT_OF_SCOPE_DOMAINS or OUT_OF_SCOPE_OPS.fullmatch(node.op_type)
            for node in all_nodes(graph)
        )
    )


def collect() -> list[TestCase]:
    # The cases compute their expected values on import, overflows included.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [case for case in collect_testcases() if is_in_scope(case)]


def run_model(
    qmill: Path, model: onnx.ModelProto, inputs: Iterable[Array]
) -> tuple[subprocess.CompletedProcess[str], list[Array]]:
    """The finished process, and the model's outputs if it succeeded."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(model, folder / "model.onnx")
        data = folder
        if not model.graph.input:
            data = folder / "nothing.npz"
            np.savez(data)
        for index, array in enumerate(inputs):
            onnx.save_tensor(numpy_helper.from_array(array), folder / f"input_{index}.pb")
        command = [qmill, "run", folder / "model.onnx", "--input", data, "-o", folder / "out.npz"]
        words = [str(word) for word in command] + ["--threads", "1"]
        process = subprocess.run(words, capture_output=True, text=True, timeout=60, check=False)
        if process.returncode != 0:
            return process, []
        with np.load(folder / "out.npz") as saved:
            return process, [saved[port.name] for port in model.graph.output]


def assert_close(got: Array, want: Array, rtol: float, atol: float) -> None:
    if got.dtype.kind == "V":
        got = got.view(want.dtype)
    if want.dtype.name == "bfloat16":
        # It is saved as float32, and ONNX's own runner allows it two steps.
        got, rtol = got.astype(want.dtype), max(rtol, 2**-6)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind in "biu":
        np.testing.assert_array_equal(got, want)
    else:
        np.testing.assert_allclose(got.astype(float), want.astype(float), rtol=rtol, atol=atol)


def judge(qmill: Path, case: TestCase) -> Outcome:
    inputs, expected = data_of(case)
    process, outputs = run_model(qmill, model_of(case), inputs)
    if process.returncode != 0:
        verdict = Verdict.REFUSED if process.returncode == 1 else Verdict.CRASHED
        return Outcome(case, verdict, process.stderr)
    try:
        for got, want in zip(outputs, expected, strict=True):
            assert_close(got, want, case.rtol, case.atol)
    except AssertionError as error:
        verdict = Verdict.DISPUTED if DISPUTED.fullmatch(case.name) else Verdict.WRONG
        return Outcome(case, verdict, str(error), outputs)
    return Outcome(case, Verdict.PASSED)


def judge_all(qmill: Path) -> list[Outcome]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(partial(judge, qmill), collect()))


def subject(case: TestCase) -> str:
    nodes = model_of(case).graph.node
    if "_expanded" in case.name:
        return "function bodies"
    return str(nodes[-1].op_type) if len(nodes) == 1 else "several operators"


def table(outcomes: Sequence[Outcome]) -> str:
    counts: dict[str, Counter[Verdict]] = defaultdict(Counter)
    for outcome in outcomes:
        counts[subject(outcome.case)][outcome.verdict] += 1
    total = Counter(outcome.verdict for outcome in outcomes)
    columns = [verdict for verdict in Verdict if total[verdict]]
    share = total[Verdict.PASSED] / len(outcomes)
    lines = [
        f"With onnx {onnx.__version__}, {total[Verdict.PASSED]} of {len(outcomes)} cases pass"
        f" ({share:.1%}).",
        "",
        "| operator | " + " | ".join(verdict.value for verdict in columns) + " |",
        "| --- |" + " ---: |" * len(columns),
    ]
    for name, count in sorted(counts.items()):
        cells = (str(count[verdict] or "") for verdict in columns)
        lines.append(f"| {name} | " + " | ".join(cells) + " |")
    return "\n".join(lines) + "\n"


def updated_page(outcomes: Sequence[Outcome]) -> str:
    prose, _ = PAGE.read_text().split(MARK)
    return f"{prose}{MARK}\n{table(outcomes)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("qmill", type=Path, help="the program to test")
    outcomes = judge_all(parser.parse_args().qmill.resolve())
    for outcome in outcomes:
        if outcome.verdict != Verdict.PASSED:
            print(outcome.verdict.value, outcome.case.name, " ".join(outcome.message.split())[:200])
    PAGE.write_text(updated_page(outcomes))


if __name__ == "__main__":
    main()

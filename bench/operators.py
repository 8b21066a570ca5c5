"""The operator library's speed on one thread, against memcpy, PyTorch and ExecuTorch's kernels."""

import argparse
import ctypes
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
import torch.ao.quantization.fx._decomposed  # defines torch.ops.quantized_decomposed

from common import count, print_table
from registry import EXECUTORCH, QMILL_OPS, Registry

Calls = dict[str, Callable[[], object]]
Array = np.typing.NDArray[Any]

ROWS, COLUMNS = 8192, 4096  # 128 MiB of float32, to be well past the caches
CODES = (-128, 127)


def race(calls: Calls, rounds: int) -> dict[str, float]:
    """The least time of each, in seconds. They take turns, so that a disturbance meets them all."""
    best = dict.fromkeys(calls, float("inf"))
    for _ in range(rounds):
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def keep_freed_memory() -> None:
    """PyTorch allocates its outputs. This spares it the page faults of fresh memory each time."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(mmap_max, 0)
    libc.mallopt(trim_threshold, 2**31 - 1)


def pytorch_forms(op: str, source: Array, parameters: tuple[Any, ...], compiled: bool) -> Calls:
    """The ways in which PyTorch does a conversion: decomposed, on quantized tensors, compiled."""
    x, scale, zero_point, *axis = (
        torch.from_numpy(value) if isinstance(value, np.ndarray) else value
        for value in (source, *parameters)
    )
    if axis:
        scale, zero_point = scale.float(), zero_point.int()  # or it works in float64
    operator = getattr(torch.ops.quantized_decomposed, op)

    def decomposed() -> object:
        return operator(x, scale, zero_point, *axis, *CODES, torch.int8)

    forms: Calls = {"decomposed": decomposed}
    if op.startswith("quantize"):
        forms["native"] = lambda: getattr(torch, op)(x, scale, zero_point, *axis, torch.qint8)
    elif axis:
        wrap = torch._make_per_channel_quantized_tensor
        forms["native"] = wrap(x, scale.double(), zero_point.long(), *axis).dequantize
    else:
        forms["native"] = torch._make_per_tensor_quantized_tensor(x, scale, zero_point).dequantize
    if compiled:
        torch.compiler.reset()
        forms["compiled"] = torch.compile(decomposed, dynamic=False)
    return forms


def conversions(ours: Registry, rounds: int, compiled: bool) -> Iterator[list[str]]:
    rng = np.random.default_rng(0)
    reals = rng.standard_normal((ROWS, COLUMNS), np.float32)
    codes = rng.integers(*CODES, reals.shape, np.int8)
    reals_out, codes_out = np.ones_like(reals), np.ones_like(codes)
    granularities: list[tuple[str, str, tuple[Any, ...]]] = [("per_tensor", "", (0.02, 3))]
    for axis, size in enumerate(reals.shape):
        parameters = (rng.uniform(0.01, 0.03, size), rng.integers(-9, 9, size), axis)
        granularities.append(("per_channel", f", axis {axis}", parameters))

    for direction, x, rest in (
        ("quantize", reals, (codes_out,)),
        ("dequantize", codes, (None, reals_out)),
    ):
        for granularity, note, parameters in granularities:
            op = f"{direction}_{granularity}"
            forms = pytorch_forms(op, x, parameters, compiled)
            heats = race(forms, rounds=3)
            form = min(heats, key=heats.__getitem__)
            times = race(
                {
                    "ours": ours.bind(f"{op}.out", x, *parameters, *CODES, np.int8, *rest),
                    "pytorch": forms[form],
                    "memcpy": lambda: ctypes.memmove(
                        reals_out.ctypes.data, reals.ctypes.data, reals.nbytes
                    ),
                },
                rounds,
            )
            traffic = (reals.nbytes + codes.nbytes) / times["ours"]
            copy_traffic = 2 * reals.nbytes / times["memcpy"]
            yield [
                op + note,
                f"{times['ours'] * 1e3:.1f}",
                f"{traffic / 1e9:.1f}",
                f"{copy_traffic / 1e9:.1f}",
                f"{traffic / copy_traffic:.0%}",
                f"{times['pytorch'] * 1e3:.1f} ({form})",
                f"{times['pytorch'] / times['ours']:.2f}x",
            ]


def weight_calls() -> Iterator[tuple[str, str, tuple[Any, ...]]]:
    """The label, the schema and the arguments of each call on quantized weights."""
    rng = np.random.default_rng(0)
    weight = rng.integers(*CODES, (COLUMNS, COLUMNS), np.int8)
    for real, rows, group in (
        (np.float32, 1, COLUMNS),
        (np.float32, 1, 32),
        (np.float32, 16, 128),
        (np.float16, 1, 128),
    ):
        x = rng.standard_normal((rows, COLUMNS)).astype(real)
        scales = rng.uniform(0.001, 0.003, (COLUMNS, COLUMNS // group)).astype(real)
        label = f"mixed_linear, {real.__name__} [{rows}, {COLUMNS}], group {group}"
        yield label, "mixed_linear.out", (x, weight, scales, None, None, np.ones_like(x))

    words, width, indices = 32000, 1024, 512
    for kind, bits, group in (
        ("byte", 8, width),
        ("byte", 8, 32),
        ("4bit", 4, 32),
        ("2bit", 2, 32),
    ):
        table = rng.integers(0, 256, (words, width * bits // 8), np.uint8)
        scales = rng.uniform(0.01, 0.03, (words, width // group)).astype(np.float32)
        limits = (0, 255) if bits == 8 else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
        rest = (rng.integers(0, words, indices), np.ones((indices, width), np.float32))
        label = f"embedding_{kind}, {indices} rows of {width}, group {group}"
        yield label, f"embedding_{kind}.out", (table, scales, None, *limits, *rest)


def weight_operators(ours: Registry, theirs: Registry, rounds: int) -> Iterator[list[str]]:
    for label, name, arguments in weight_calls():
        times = race(
            {"ours": ours.bind(name, *arguments), "theirs": theirs.bind(name, *arguments)}, rounds
        )
        figures = (f"{seconds * 1e3:.3f}" for seconds in times.values())
        yield [label, *figures, f"{times['theirs'] / times['ours']:.1f}x"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rounds", type=count, default=10, metavar="N", help="timings of each call (default: 10)"
    )
    parser.add_argument(
        "--no-compile",
        action="store_true",
        help="leave out torch.compile, which takes most of the time",
    )
    options = parser.parse_args()
    for library in (QMILL_OPS, EXECUTORCH):
        if not library.is_file():
            sys.exit(f"{library} is missing; `make bench` builds it")
    keep_freed_memory()
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", module="torch|__main__")  # quantized tensors are deprecated

    ours = Registry(QMILL_OPS)
    print_table(
        [
            f"float32 and int8 [{ROWS}, {COLUMNS}]",
            "ms",
            "GB/s",
            "memcpy GB/s",
            "of memcpy",
            "PyTorch's best, ms",
            "speed-up",
        ],
        conversions(ours, options.rounds, not options.no_compile),
    )
    print_table(
        ["operator", "ms", "ExecuTorch, ms", "speed-up"],
        weight_operators(ours, Registry(EXECUTORCH), options.rounds),
    )


if __name__ == "__main__":
    main()

"""The Cortex-M kernels, under qemu: their results, and their instructions."""

import numpy as np
import pytest

from graphs import Graph
from toolchains import (
    BOARD,
    FIRMWARE,
    FPU,
    INTEGERS,
    M4,
    M4_BY_CLANG,
    ROOT,
    STRICT,
    call,
    generate,
    run_on_board,
)


# Without optimization, a compiler leaves the assembly the fewest registers.
@pytest.mark.parametrize("compiler", [M4, M4_BY_CLANG], ids=["gcc", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_forms_equal_the_scalar_ones(compiler, level, tmp_path):
    objects, includes = tmp_path / "forms.o", [f"-I{ROOT / 'src'}", f"-I{BOARD}"]
    call(*compiler, *FPU, level, *STRICT, *includes, "-c", FIRMWARE / "dsp_forms.c", "-o", objects)
    trials = run_on_board(tmp_path, *FPU, objects).split()
    assert len(trials) == 4 and min(map(int, trials)) > 200


def test_board_counts_instructions(tmp_path):
    source = tmp_path / "count.c"
    source.write_text(r"""#include "board.h"
        int main(void) {
            int rounds = 500000;
            board_start_counting();
            __asm__ volatile("1: subs %0, #1\nbne 1b" : "+r"(rounds));
            board_print_number(board_instructions());
            return 0;
        }""")
    assert int(run_on_board(tmp_path, source)) == pytest.approx(1_000_000, abs=20)


def convolution(kernel, **attributes):
    return lambda g: g("Relu", g.conv(g.input([1, 32, 12, 12]), 32, 32, kernel, **attributes))


def dense(rows, depth, columns):
    return lambda g: g("Gemm", g.input([rows, depth]), g.weights(columns, depth), transB=1)


LAYERS = {
    "3x3": convolution(3),
    "3x3, stride 2": convolution(3, strides=[2, 2]),
    "pointwise": dense(144, 32, 32),  # a 1x1 convolution, once its input is channels-last
    "one row": dense(1, 32, 32),
}


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("target", ["cmsis_nn", "host_int8"])
def test_at_most_two_instructions_per_multiply_accumulate(qmill, layer, target, tmp_path):
    """The count is that of the whole run, with its changes of sign and of layout."""
    g = Graph()
    model = g.save(tmp_path / "layer.onnx", LAYERS[layer](g))
    io = "int8" if target == "cmsis_nn" else "uint8"
    code = generate(qmill, model, g.samples(), "--target", target, "--io", io)
    instructions = code.check_on_board(*([] if target == "cmsis_nn" else FPU))
    print(f"{instructions / code.report['macs']:.2f} instructions per multiply-accumulate")
    assert np.unique(*code.expected.values()).size > 20
    assert instructions <= 2 * code.report["macs"]


def depthwise(g):
    x = g("Transpose", g.input([1, 12, 12, 32]), perm=[0, 3, 1, 2])
    return g("Transpose", g("Relu", g.conv(x, 32, 32, group=32)), perm=[0, 2, 3, 1])


@pytest.mark.parametrize(
    ("build", "most"), [(dense(1, 33, 33), 2.5), (depthwise, 6)], ids=["odd row", "depthwise"]
)
def test_layers_with_few_products_to_a_result_cost_more(qmill, build, most, tmp_path):
    g = Graph()
    code = generate(qmill, g.save(tmp_path / "layer.onnx", build(g)), g.samples(), *INTEGERS)
    share = code.check_on_board() / code.report["macs"]
    print(f"{share:.2f} instructions per multiply-accumulate")
    assert share <= most

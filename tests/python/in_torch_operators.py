"""qmill.torch's operators. `make test-torch` runs this; `make test` does not install PyTorch."""

import copy
import re
import subprocess
import sys

import pytest
import torch
from torchao.quantization import pt2e
from torchao.quantization.pt2e import quantize_pt2e, quantizer

import qmill
import qmill.torch
from common import CACHE
from qmill.torch import _library, _schemas

OURS = torch.ops.qmill
torch.manual_seed(0)

X = torch.randn(4, 16)
Q = torch.randint(-128, 128, (4, 16), dtype=torch.int8)
CODES = (-128, 127, torch.int8)
ONE = (torch.tensor([0.03125], dtype=torch.float64), torch.tensor([3]))
ROWS = (torch.rand(4) / 16 + 0.01, torch.tensor([0, 2, -4, 6]))
TOKENS = tuple(each[:, None] for each in ROWS)
TABLE = (Q.view(torch.uint8), ROWS[0], None, 0, 3, torch.tensor([[3, 0]]))
ARGUMENTS = {
    "quantize_per_tensor.out": (X, 0.03125, 3, *CODES),
    "quantize_per_tensor.Tensor_out": (X, *ONE, *CODES),
    "quantize_per_channel.out": (X, *ROWS, 0, *CODES),
    "quantize_per_token.out": (X, *TOKENS, *CODES),
    "dequantize_per_tensor.out": (Q, 0.03125, 3, *CODES),
    "dequantize_per_tensor.Tensor_out": (Q, *ONE, *CODES),
    "dequantize_per_channel.out": (Q, ROWS[0], None, 0, *CODES),
    "dequantize_per_token.out": (Q, *TOKENS, *CODES, torch.float32),
    "choose_qparams.Tensor_out": (X, -128, 127, 1e-7, torch.int8),
    "choose_qparams_per_token_asymmetric.out": (X, torch.int8),
    "add.out": (Q, 0.5, 1, -128, 127, Q.flip(0), 0.25, 2, -128, 127, 1.0, 0, -128, 127),
    "mixed_mm.out": (X[:, :4].contiguous(), Q, ROWS[0], None),
    "mixed_linear.out": (X, Q, ROWS[0], None),
    **{f"embedding_{n}.{o}": TABLE for n in ("byte", "4bit", "2bit") for o in ("out", "dtype_out")},
}
each_operator = pytest.mark.parametrize(
    "operator", _schemas.OPERATORS, ids=lambda each: f"{each.name}.{each.out_overload}"
)


def forms(operator, namespace=OURS):
    packet = getattr(namespace, operator.name)
    arguments = ARGUMENTS[f"{operator.name}.{operator.out_overload}"]
    overloads = (operator.overload or "default", operator.out_overload)
    return *(getattr(packet, each, None) for each in overloads), arguments


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def test_every_schema_of_the_registry_is_there():
    names = {_library.lib.qm_ops_name(index) for index in range(99)} - {None}
    assert names == {f"quantized_decomposed::{name}".encode() for name in ARGUMENTS}
    assert len(_schemas.OPERATORS) == len(names)


@each_operator
def test_opcheck(operator):
    functional, out_variant, arguments = forms(operator)
    torch.library.opcheck(functional, arguments)
    outputs = map(torch.zeros_like, as_tuple(functional(*arguments)))
    torch.library.opcheck(out_variant, arguments, dict(zip(operator.outputs, outputs, strict=True)))


@each_operator
def test_results_are_pytorchs_and_out_variants_work_in_place(operator):
    functional, out_variant, arguments = forms(operator)
    results = as_tuple(functional(*arguments))
    if "quantize" in operator.name or "choose" in operator.name:
        theirs, _, _ = forms(operator, torch.ops.quantized_decomposed)
        torch.testing.assert_close(results, as_tuple(theirs(*arguments)))

    def strided(like):
        return torch.stack([like, like], -1).zero_()[..., 0]

    for make in (torch.zeros_like, strided, lambda like: like.new_empty(0)):
        outputs = dict(zip(operator.outputs, map(make, results), strict=True))
        addresses = [each.data_ptr() for each in outputs.values()]
        returned = as_tuple(out_variant(*arguments, **outputs))
        torch.testing.assert_close(tuple(outputs.values()), results, rtol=0, atol=0)
        for got, output, address in zip(returned, outputs.values(), addresses, strict=True):
            assert got is output and address in (0, output.data_ptr())


def test_products_and_tables_against_float_operators():
    weights = Q * ROWS[0][:, None]
    torch.testing.assert_close(OURS.mixed_linear(X, Q, ROWS[0], None), X @ weights.T)
    torch.testing.assert_close(OURS.mixed_mm(X[:, :4], Q, ROWS[0], None), X[:, :4] @ weights)
    rows = OURS.embedding_byte.dtype(Q, ROWS[0], None, -128, 127, TABLE[-1], dtype=torch.bfloat16)
    torch.testing.assert_close(rows, weights[TABLE[-1]].bfloat16())


def test_a_bad_call_is_an_exception():
    with pytest.raises(qmill.ArgumentError, match=r"indices\[1\]: is outside the table"):
        OURS.embedding_byte(*TABLE[:-1], torch.tensor([0, 4]))
    with pytest.raises(qmill.ArgumentError, match="must be the type of out"):
        OURS.quantize_per_tensor.out(X, 1.0, 0, *CODES, out=torch.empty(4, 16, dtype=torch.uint8))
    with pytest.raises(qmill.ArgumentError, match="complex64"):
        OURS.quantize_per_tensor(X.cfloat(), 1.0, 0, *CODES)


class Layers(quantizer.Quantizer):
    """uint8 activations, and int8 weights per channel."""

    def annotate(self, model):
        codes = quantizer.QuantizationSpec(
            torch.uint8, pt2e.MinMaxObserver, 0, 255, torch.per_tensor_affine
        )
        weights = quantizer.QuantizationSpec(
            torch.int8, pt2e.PerChannelMinMaxObserver, -127, 127, torch.per_channel_symmetric, 0
        )
        for node in model.graph.nodes:
            if node.target in (torch.ops.aten.conv2d.default, torch.ops.aten.linear.default):
                inputs = {node.args[0]: codes, node.args[1]: weights}
                node.meta["quantization_annotation"] = quantizer.QuantizationAnnotation(
                    inputs, codes, _annotated=True
                )
        return model

    def validate(self, model):
        pass


def converted(fold):
    nn, x = torch.nn, torch.randn(16, 3, 16, 16)
    layers = nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Conv2d(16, 8, 3), nn.Flatten(), nn.Linear(1152, 10)
    exported = torch.export.export(nn.Sequential(*layers).eval(), (x,)).module()
    prepared = quantize_pt2e.prepare_pt2e(exported, Layers())
    prepared(x)
    return quantize_pt2e.convert_pt2e(prepared, fold_quantize=fold), x


def conversions(module, x):
    interpreter = torch.fx.Interpreter(module, garbage_collect_values=False)
    interpreter.run(x)
    return {
        n.name: value for n, value in interpreter.env.items() if "quantize_per" in str(n.target)
    }


@pytest.mark.parametrize("fold", [True, False])
def test_a_model_from_pt2e_gives_the_same_integers(fold):
    theirs, x = converted(fold)
    ours = copy.deepcopy(theirs)
    wanted = conversions(theirs, 1.5 * x)
    assert qmill.torch.replace_operators(ours) == len(wanted) > 12
    assert "quantized_decomposed" not in ours.code
    torch.testing.assert_close(conversions(ours, 1.5 * x), wanted, rtol=0, atol=0)
    exported = torch.export.export(ours, (x,))
    assert "qmill.quantize_per_tensor" in str(exported.graph)
    assert torch.equal(exported.module()(x), theirs(x))


def test_shapes_stay_symbolic_in_an_export():
    class Dynamic(torch.nn.Module):
        def forward(self, x):
            parameters = OURS.choose_qparams_per_token_asymmetric(x, torch.int8)
            return OURS.quantize_per_token(x, *parameters, *CODES)

    exported = torch.export.export(Dynamic(), (X,), dynamic_shapes=[{0: torch.export.Dim("rows")}])
    assert torch.equal(exported.module()(X[:3]), Dynamic()(X[:3]))


def test_the_out_variants_have_executorchs_schemas():
    def described(schema):
        return [(each.name, str(each.real_type), each.is_out) for each in schema.arguments]

    qmill.torch.register_out_variants()
    (path,) = (CACHE / "executorch").rglob("quantized.yaml")
    schemas = [torch._C.parse_schema(each) for each in re.findall("func: (.*)", path.read_text())]
    theirs = {f"{each.name}.{each.overload_name}": described(each) for each in schemas}
    for operator in _schemas.OPERATORS:
        _, out_variant, arguments = forms(operator, torch.ops.quantized_decomposed)
        assert described(out_variant._schema) == theirs.pop(out_variant.name())
        wanted = as_tuple(forms(operator)[0](*arguments))
        outputs = dict(zip(operator.outputs, map(torch.zeros_like, wanted), strict=True))
        torch.testing.assert_close(as_tuple(out_variant(*arguments, **outputs)), wanted)
    assert not theirs


STAND_IN = """
import sys
sys.path += sys.argv[1:]
import torch, qmill.torch
from executorch import exir

ops = torch.ops.quantized_decomposed

class Round(torch.nn.Module):
    def forward(self, x):
        codes = ops.quantize_per_tensor(x, 0.5, 1, -128, 127, torch.int8)
        return ops.dequantize_per_tensor(codes, 0.5, 1, -128, 127, torch.int8)

def lower():
    return exir.to_edge(torch.export.export(Round(), (torch.ones(4),))).to_executorch()

try:
    lower()
except RuntimeError as error:
    assert "Missing out variants" in str(error), error
else:
    sys.exit("ExecuTorch had the out-variants already")

qmill.torch.register_out_variants()
qmill.torch.register_out_variants()
called = lower().executorch_program.execution_plan[0].operators
assert [(each.name.split("::")[1], each.overload) for each in called] == [
    ("quantize_per_tensor", "out"), ("dequantize_per_tensor", "out")
]
out = torch.empty(2, dtype=torch.int8)
ops.quantize_per_tensor.out(torch.tensor([1.0, -2.0]), 0.5, 1, -128, 127, torch.int8, out=out)
assert out.tolist() == [3, -3]
"""


def test_it_stands_in_for_the_out_variants_in_executorch(children_find_qmill):
    folders = (CACHE / "torchao", CACHE / "executorch")
    subprocess.check_call([sys.executable, "-c", STAND_IN, *folders])

"""Small models that ask for too much, under a cap on memory and on processor time."""

import resource

import numpy as np
import onnx
import pytest
from onnx import TensorProto

HEADER = '<ir_version: 10, opset_import: ["": 18, "my": 1]>'
FUNCTION = '<domain: "my", opset_import: ["": 18, "my": 1]>'
MB = 1 << 20


def capped(qmill, megabytes, *args):
    def set_limits():
        resource.setrlimit(resource.RLIMIT_AS, (megabytes * MB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    return qmill.call(*args, preexec_fn=set_limits)


def parse(text):
    return onnx.parser.parse_model(HEADER + text)


def write(model, folder):
    path = folder / "m.onnx"
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return path


def field(number, payload):
    """For what protobuf's own writer would refuse, or take long over."""
    length, size = bytearray(), len(payload)
    while size >= 0x80:
        length.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + payload


def around(graph):
    return field(8, b"\x10\x12") + field(7, graph)


def nested_ifs(depth):
    text = "y0 = Neg(x)"
    for i in range(depth):
        yes, no = f"a () => (y{i}) {{ {text} }}", "b () => (e) { e = Identity(x) }"
        text = f"y{i + 1} = If(p) <then_branch = {yes}, else_branch = {no}>"
    return f"g () => (y{depth}) <float x = {{1}}, bool p = {{1}}> {{ {text} }}"


def nested_on_the_wire(depth):
    graph = b""
    for _ in range(depth):
        graph = field(1, field(5, field(6, graph)))
    return around(graph)


def calls(depth, body):
    """Each function has `body`, where G is the next one."""
    text = "g () => (y) <float x = {1}> { y = my.F0(x) }"
    for i in range(depth):
        text += f"{FUNCTION} F{i} (x) => (y) {{ {body.replace('G', f'my.F{i + 1}')} }}"
    return parse(text + f"{FUNCTION} F{depth} (x) => (y) {{ y = Neg(x) }}")


def large_function_called_often():
    model = calls(12, "t = G(x) y = G(t)")
    model.functions[-1].doc_string = "." * MB
    return model


def many_attributes():
    attributes = ", ".join(f"a{i} = 1" for i in range(257))
    return parse(f"g () => (y) <float x = {{1}}> {{ y = Neg<{attributes}>(x) }}")


def many_domains():
    model = calls(0, "")
    model.functions[0].opset_import.extend(
        onnx.helper.make_opsetid(f"d{i}", 1) for i in range(1025)
    )
    return model


def filled(*dims):
    sizes = ", ".join(map(str, dims))
    return parse(f"g () => (y) <int64[{len(dims)}] s = {{{sizes}}}> {{ y = ConstantOfShape(s) }}")


def stored(*dims, **contents):
    model = parse("g () => (y) { y = Neg(w) }")
    model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=dims, **contents)
    return model


def loop(trips, body="w = Identity(v)", result="y", start="x"):
    """The body's names end with that of the result, so that loops can nest."""
    i, c, v = (name + result for name in "icv")
    inner = body.replace("(v)", f"({v})").replace(", v)", f", {v})")
    return f"""{result} = Loop({trips}, "", {start})
        <body = b (int64 {i}, bool {c}, float {v}) => ({c}, {"w" if body else v}) {{ {inner} }}>"""


NESTED_LOOPS = f"""g () => (y) <float x = {{1}}, int64 n = {{4000}}> {{
    {loop("n", loop("n", "", result="w", start="v"))}
}}"""
ENDLESS_SCAN = """g () => (y) <int64[2] s = {1000000000, 0}> {
    rows = ConstantOfShape(s)
    y = Scan(s, rows) <num_scan_inputs = 1, body = b (int64[2] a, float[0] row) => (a) {}>
}"""
CYCLE_THROUGH_A_BRANCH = """g () => (y) <bool p = {1}> {
    y = If(p) <then_branch = a () => (t) { t = Neg(y) }, else_branch = b () => (e) { e = Neg(y) }>
}"""

TOO_MUCH = {
    "nodes": (lambda: around(field(1, b"") * (MB + 1)), "more than 1048576 nodes"),
    "nodes from calls": (lambda: calls(30, "t = G(x) y = G(t)"), "functions are inlined"),
    "bytes from calls": (large_function_called_often, "expand to more than 1073741824 bytes"),
    "subgraphs": (lambda: nested_on_the_wire(33), "nest more than 32 deep"),
    "subgraphs past any stack": (lambda: nested_on_the_wire(20_000), "nest more than 32 deep"),
    "calls": (lambda: calls(32, "y = G(x)"), "nest more than 32 deep"),
    "attributes": (many_attributes, "more than 256 attributes"),
    "domains": (many_domains, "more than 1024 domains"),
    "stored rank": (lambda: stored(*[1] * 13), "rank 13"),
    "computed rank": (lambda: filled(*[1] * 13), "rank 13"),
    "elements": (lambda: filled(2**18, 2**18 + 1), "limit is 68719476736 elements"),
    "elements past 64 bits": (lambda: stored(2**32, 2**32), "too large"),
    "extent of an empty tensor": (lambda: filled(2**31, 0), "limit is 1073741824 elements"),
    "memory": (lambda: filled(2**18, 2**18), "out of memory"),
    "nested trips": (lambda: parse(NESTED_LOOPS), "more than 4194304 trips"),
    "trips of a Scan": (lambda: parse(ENDLESS_SCAN), "more than 4194304 trips"),
}
MALFORMED = {
    "cycle": (lambda: parse("g () => (y) { t = Neg(y) y = Neg(t) }"), "on a cycle"),
    "cycle through a branch": (lambda: parse(CYCLE_THROUGH_A_BRANCH), "on a cycle"),
    "dangling input": (lambda: parse("g () => (y) { y = Neg(z) }"), "nothing defines 'z'"),
    "dangling output": (lambda: parse("g (float x) => (z) { y = Neg(x) }"), "nothing defines 'z'"),
    "two producers": (lambda: parse("g (float x) => (y) { y = Neg(x) y = Abs(x) }"), "twice"),
    "short bytes": (lambda: stored(2**30, raw_data=bytes(4)), "has 4 bytes"),
    "long bytes": (lambda: stored(1, raw_data=bytes(8)), "has 8 bytes"),
    "few numbers": (lambda: stored(2**30, float_data=[1]), "has 1 elements"),
    "negative size": (lambda: stored(-1, -1, float_data=[1]), "negative"),
    "two graphs": (lambda: filled(1).SerializeToString() * 2, "two graphs"),
}
for nodes, words in {
    "y = LeakyRelu<alpha = 1>(x)": "'alpha' must be a float",
    "y = Transpose<perm = 0>(x)": "'perm' must be a list of integers",
    "y = Softmax<axis = 0, axis = 1>(x)": "'axis' is given twice",
    "y = MatMul<transB = 1>(x, x)": "no attribute 'transB'",
    "y = Neg<extra = b () => (t) { t = Abs(x) }>(x)": "takes no subgraph",
    "y = qmill.Lookup(x, x)": "internal",
}.items():
    MALFORMED[nodes] = (lambda text=nodes: parse(f"g (float[2, 2] x) => (y) {{ {text} }}"), words)


@pytest.mark.parametrize("name", TOO_MUCH | MALFORMED)
def test_the_refusal_is_cheap_and_names_the_cause(qmill, tmp_path, name):
    make, cause = (TOO_MUCH | MALFORMED)[name]
    done = capped(qmill, 128, "bench", write(make(), tmp_path), "--threads=1", "--runs=1")
    assert done.returncode == 1, done.stderr
    assert "m.onnx: " in done.stderr
    assert cause in done.stderr


def test_what_is_just_within_the_limits_runs(qmill, tmp_path):
    for model in (parse(nested_ifs(30)), calls(31, "y = G(x)")):
        qmill("run", write(model, tmp_path), "-o", tmp_path / "y.npz")
        assert list(np.load(tmp_path / "y.npz").values()) == [-1]


def doubling():
    steps = " ".join(f"c{i + 1} = Concat<axis = 0>(c{i}, c{i})" for i in range(34))
    return parse(f"g (float x) => (y) <float[1] c0 = {{1}}> {{ {steps} y = Add(x, c34) }}")


def long_names_in_calls():
    model = calls(12, "t = G(x) y = G(t)")
    model.graph.node[0].name = "n" * MB
    return model


HUGE_POOL = """g (uint8[1, 1, 262144, 262144] x) => (y) <float s = {1}> {
    d = DequantizeLinear(x, s)
    p = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(d)
    y = QuantizeLinear(p, s)
}"""
HUGE_NORM = """g (float[1, 4000000000] x) => (y) <int64[1] last = {-1}> {
    squares = Mul(x, x)
    mean = ReduceMean(squares, last)
    root = Sqrt(mean)
    y = Div(x, root)
}"""
COSTLY_TO_RUN = {
    "a huge pool": (lambda: parse(HUGE_POOL), 128),
    "a huge norm without a scale": (lambda: parse(HUGE_NORM), 128),
    "a huge constant": (lambda: filled(2**18, 2**18), 128),
    "a huge input": (lambda: parse("g (float[65536, 65536] x) => (y) { y = Relu(x) }"), 128),
    "constant loops": (lambda: parse(NESTED_LOOPS), 128),
    "long names in calls": (long_names_in_calls, 128),
    "constants that double": (doubling, 1280),
}


@pytest.mark.parametrize("name", COSTLY_TO_RUN)
def test_looking_at_a_model_is_cheap(qmill, tmp_path, name):
    make, megabytes = COSTLY_TO_RUN[name]
    done = capped(qmill, megabytes, "inspect", write(make(), tmp_path))
    assert done.returncode == 0, done.stderr
    assert "out of memory" not in done.stdout + done.stderr


@pytest.mark.parametrize("engine", ["fast", "reference"])
def test_what_is_not_computed_ahead_is_computed_in_the_run(qmill, tmp_path, engine):
    text = f"""g () => (y) <float x = {{1}}, int64 n = {{70000}}> {{
        {loop("n", "w = Add(x, v)", result="sum")}
        y = Neg(sum)
    }}"""
    qmill("run", write(parse(text), tmp_path), "-o", tmp_path / "y.npz", "--engine", engine)
    assert np.load(tmp_path / "y.npz")["y"] == -70001


def test_tensors_cannot_multiply_their_external_data(qmill, tmp_path):
    (tmp_path / "data").write_bytes(bytes(MB + 1))
    model = parse("g () => (y) { y = Neg(w0) }")
    for index in range(2000):
        tensor = model.graph.initializer.add(name=f"w{index}", data_type=TensorProto.FLOAT)
        tensor.dims.append(MB // 4)
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="data")
        tensor.external_data.add(key="offset", value="1")  # which has to be copied, to align it
    done = capped(qmill, 768, "inspect", write(model, tmp_path))
    assert "repeat their files' bytes" in done.stderr


def test_a_box_costs_no_more_than_its_part_of_the_image(qmill, tmp_path):
    text = """g () => (y)
    <float[1, 1, 1, 1] x = {1}, float[1, 4] box = {0, 0, 120000, 120000}, int64[1] image = {0}> {
        y = RoiAlign<output_height = 30, output_width = 30, mode = "max">(x, box, image)
    }"""
    done = capped(qmill, 128, "run", write(parse(text), tmp_path), "-o", tmp_path / "y.npz")
    assert done.returncode == 0, done.stderr
    assert np.load(tmp_path / "y.npz")["y"].ravel().tolist() == [1] + [0] * 899


def test_exporting_does_not_compute_a_huge_constant(qmill, tmp_path):
    text = """g (float[1, 4] x) => (y) <float s = {1}, int64[2] sides = {262144, 262144}> {
        zero = Constant<value = int8 {0}>()
        codes = QuantizeLinear(x, s, zero)
        rounded = DequantizeLinear(codes, s, zero)
        zeros = ConstantOfShape(sides)
        most = ReduceMax(zeros)
        y = Add(rounded, most)
    }"""
    model = write(parse(text), tmp_path)
    done = capped(qmill, 128, "export", model, "-o", tmp_path / "out", "--format", "ncnn")
    assert done.returncode == 1
    assert "ConstantOfShape" in done.stderr and "out of memory" not in done.stderr

"""Seeded calls of every operator, with random and edge inputs. Arguments are in schema order."""

import itertools
from dataclasses import dataclass

import numpy as np
from ml_dtypes import bfloat16

SHORT_REALS = (np.float32, np.float16, bfloat16)
REALS = (*SHORT_REALS, np.float64)
CODES = (np.uint8, np.int8, np.uint16, np.int16, np.int32)
LENGTHS = (0, 1, 7, 31, 32, 33, 95, 1000)
# Each axis of these has a long run, a short one, or a period that is longer than the
# 4096 parameters that the library prepares at once.
SHAPES = ((5,), (3, 67), (4, 0, 3), (2, 3, 5, 7), (2, 4200), (2, 600, 7), (1400, 3))
SPECIALS = (np.inf, -np.inf, np.nan, 0.0, -0.0, 1e-42, 3e9, -3e9, 1e30, -1e30, 2.0**24 + 2)
GUARD = 64


@dataclass
class Case:
    name: str
    arguments: tuple
    outputs: list  # the shape and the type of each

    def __str__(self):
        words = [
            f"{a.dtype}{list(a.shape)}" if isinstance(a, np.ndarray) else getattr(a, "__name__", a)
            for a in self.arguments
        ]
        return f"{self.name}({', '.join(map(str, words))})"

    @property
    def op(self):
        return self.name.partition(".")[0]

    def run(self, registry):
        """The outputs, after a check that the bytes around them are untouched."""
        blocks, outputs = [], []
        for shape, dtype in self.outputs:
            size = int(np.prod(shape)) * np.dtype(dtype).itemsize
            blocks.append(np.full(size + 2 * GUARD, 0xA5, np.uint8))
            outputs.append(blocks[-1][GUARD:-GUARD].view(dtype).reshape(shape))
        registry(self.name, *self.arguments, *outputs)
        for block in blocks:
            assert (block[:GUARD] == 0xA5).all() and (block[-GUARD:] == 0xA5).all(), self
        return outputs


def cast(values, dtype):
    with np.errstate(over="ignore"):
        return np.asarray(values).astype(dtype)


def ends(code):
    return int(np.iinfo(code).min), int(np.iinfo(code).max)


def random_codes(rng, shape, code):
    values = rng.integers(*ends(code), shape, code, endpoint=True)
    values.flat[:2] = ends(code)[: values.size]
    return values


def random_scales(rng, shape, dtype=np.float64):
    """They are exact in float32, as scales that come from an observer are."""
    return cast(np.exp(rng.uniform(-7, 1, shape)), np.float32).astype(dtype)


def random_zero_points(rng, shape, code):
    return np.asarray(rng.integers(*ends(code), shape, endpoint=True) // 2)


def reals_to_quantize(rng, shape, scales, real, code):
    """Values a little wider than the codes, then ties, a constant, and values beyond all codes."""
    reach = ends(code)[1] - ends(code)[0]
    yield cast(rng.uniform(-reach, reach, shape) * scales, real)
    yield cast((rng.integers(-100, 100, shape) + 0.5) * scales, real)
    yield cast(np.full(shape, 0.3), real)
    yield cast(rng.choice(SPECIALS, shape), real)


def parameter_sets(rng, code):
    """Yields a shape, an overload, its parameters, and the scale of each element."""
    for length in LENGTHS:
        for scale in (0.25, 0.1, float(random_scales(rng, ()))):
            zero_point = int(random_zero_points(rng, (), code))
            yield (length,), "per_tensor.out", (scale, zero_point), scale
    for shape in ((), (3, 37)):
        scale, zero_point = random_scales(rng, (1,)), random_zero_points(rng, (1,), code)
        yield shape, "per_tensor.Tensor_out", (scale, zero_point), scale[0]
    for shape in SHAPES:
        for axis in (*range(len(shape) - 1), -1):
            scales = random_scales(rng, shape[axis])
            spread = np.expand_dims(scales, tuple(np.delete(range(len(shape)), axis)))
            parameters = (scales, random_zero_points(rng, shape[axis], code), axis)
            yield shape, "per_channel.out", parameters, spread
        scales = random_scales(rng, (*shape[:-1], 1))
        yield shape, "per_token.out", (scales, random_zero_points(rng, scales.shape, code)), scales


def quantize(rng):
    for real, code in itertools.product(REALS, CODES):
        ranges = itertools.cycle([ends(code), ends(code), (ends(code)[0] // 16, 15)])
        for shape, overload, parameters, scales in parameter_sets(rng, code):
            for x in reals_to_quantize(rng, shape, scales, real, code):
                arguments = (x, *parameters, *next(ranges), code)
                yield Case(f"quantize_{overload}", arguments, [(shape, code)])


def dequantize(rng):
    for real, code in itertools.product(REALS, CODES):
        for shape, overload, parameters, _ in parameter_sets(rng, code):
            name, q = f"dequantize_{overload}", random_codes(rng, shape, code)
            for codes in (q, np.asarray(q // 2)):  # halved, no difference passes 32 bits
                yield Case(name, (codes, *parameters, *ends(code), code, real), [(shape, real)])
            if overload == "per_channel.out":
                scales, _, axis = parameters
                arguments = (q, scales.astype(np.float32), None, axis, *ends(code), code, None)
                yield Case(name, arguments, [(shape, real)])


def reals_to_cover(rng, shape, real):
    """Ranges on either side of zero and across it, from far below the smallest scale to huge."""
    for size in (0, 1e-44, 1e-37, 1e-6, 1e-3, 0.0155, 1, 77, 1e4 if real is np.float16 else 1e37):
        for low, high in ((-1, 1), (0.2, 1), (-1, -0.2), (-0.1, 1), (1, 1)):
            yield cast(rng.uniform(low, high, shape) * size, real)
        yield cast(rng.choice([-size, size], shape), real)


def choose_qparams(rng):
    for real, shape in itertools.product(SHORT_REALS, ((0,), (1,), (2, 3, 9), (40, 33), (2, 1100))):
        tokens = (*shape[:-1], 1)
        for x in reals_to_cover(rng, shape, real):
            for code, limits in [(c, ends(c)) for c in CODES] + [(np.int8, (-8, 7))]:
                outputs = [((1,), np.float64), ((1,), np.int64)]
                yield Case("choose_qparams.Tensor_out", (x, *limits, 2.0**-23, code), outputs)
            outputs = [(tokens, np.float64), (tokens, np.int64)]
            yield Case("choose_qparams_per_token_asymmetric.out", (x, np.int8), outputs)


def add(rng):
    every_pair = np.indices((256, 256))
    for code in (*CODES, np.int64):
        whole = ends(np.int32 if code is np.int64 else code)
        operands = [[random_codes(rng, n, code) for _ in "ab"] for n in LENGTHS]
        for (a, b), limits in itertools.product(
            [*operands, every_pair.astype(code)], [(0, 127), (0, min(255, whole[1])), whole]
        ):
            for scales in ((0.5, 0.25, 0.5), rng.uniform(0.01, 0.03, 3).tolist()):
                sides = [(scale, int(rng.integers(100)), *limits) for scale in scales]
                yield Case("add.out", (a, *sides[0], b, *sides[1], *sides[2]), [(a.shape, code)])


def mixed_mm(rng):
    sizes = [(1, 1, 1), (3, 7, 5), (2, 64, 40), (5, 33, 1031), (0, 4, 4), (2, 0, 3), (2, 3, 0)]
    for real, (m, k, n) in itertools.product(SHORT_REALS, sizes):
        x, w = cast(rng.normal(size=(m, k)), real), random_codes(rng, (k, n), np.int8)
        yield Case("mixed_mm.out", (x, w, random_scales(rng, k, real), None), [((m, n), real)])


def mixed_linear(rng):
    sizes = [
        (1, 1, 1),
        (1, 256, 9),
        (3, 7, 5),
        (4, 100, 2),
        (23, 131, 11),
        (0, 8, 4),
        (2, 0, 3),
        (2, 8, 0),
    ]
    for real, out, (m, k, n) in itertools.product(SHORT_REALS, SHORT_REALS, sizes):
        for groups in {-(-k // size) for size in (1, 3, 8, 20, 32, 1000)} - {0} | {-1}:
            x, w = cast(rng.normal(size=(m, k)), real), random_codes(rng, (n, k), np.int8)
            scales = random_scales(rng, (n, groups) if groups > 0 else n, real)
            yield Case("mixed_linear.out", (x, w, scales, None, out), [((m, n), out)])


def embedding(rng):
    tables = [
        ("byte", np.uint8, 8),
        ("byte", np.int8, 8),
        ("4bit", np.uint8, 4),
        ("2bit", np.uint8, 2),
    ]
    layouts = [(4, None), (4, 4), (36, 4), (64, 2), (100, 4), (132, None), (132, 12)]
    lookups = itertools.cycle(
        [((9,), np.int64), ((2, 3), np.int64), ((5,), np.int32), ((0,), np.int64), ((), np.int64)]
    )
    for (kind, code, bits), real, (columns, groups) in itertools.product(
        tables, SHORT_REALS, layouts
    ):
        w = random_codes(rng, (6, columns * bits // 8), code)
        scales = random_scales(rng, (6, groups) if groups else 6, real)
        limits = ends(code) if bits == 8 else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
        for zero_points in (None, cast(rng.uniform(-4, 4, scales.shape), real)):
            for overload, dtype in [("out", ()), *(("dtype_out", (out,)) for out in SHORT_REALS)]:
                shape, index = next(lookups)
                arguments = (
                    w,
                    scales,
                    zero_points,
                    *limits,
                    rng.integers(0, 6, shape, index),
                    *dtype,
                )
                outputs = [((*shape, columns), dtype[0] if dtype else real)]
                yield Case(f"embedding_{kind}.{overload}", arguments, outputs)


FAMILIES = (quantize, dequantize, choose_qparams, add, mixed_mm, mixed_linear, embedding)


def cases_of(family):
    return family(np.random.default_rng(FAMILIES.index(family)))

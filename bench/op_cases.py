"""The op sweep's cases. Each is an expression in wick's functions, without their prefix, which
wick_ops.py turns into C and torch_ops.py runs in PyTorch. Operands are dense, so other layouts are
views in the expression."""

import re
from collections.abc import Iterator
from typing import NamedTuple


class Operand(NamedTuple):
    shape: tuple[int, ...]
    low: float
    high: float
    dtype: str = ""  # if it is not the case's; such an operand gets no gradient
    distinct: bool = False


class Case(NamedTuple):
    family: str
    expression: str
    operands: dict[str, Operand]
    dtype: str
    backward: bool

    @property
    def name(self) -> str:
        shapes = " ".join("x".join(map(str, x.shape)) for x in self.operands.values())
        direction = "backward" if self.backward else "forward"
        return f"{self.family} `{self.expression}` {shapes} {self.dtype} {direction}"


Rows = Iterator[tuple[str, dict[str, Operand], str, bool]]

F32 = "float32"
REAL = "float32 float64"
FLOATS = "float32 float64 float16 bfloat16"
INTEGERS = "uint8 int16 int32 int64"
SIZES = "uint8 bfloat16 float32 float64"  # for ops that only move elements
SQUARE = (512, 512)
IMAGES = (8, 32, 32, 32)
LAST = "permute(x, (0, 3, 1, 2))"  # images with their channels last


def real(*shape: int) -> Operand:
    return Operand(shape, -3, 3)


def unit(*shape: int) -> Operand:
    """Positive, and below 1 if it is floating."""
    return Operand(shape, 0.05, 0.95)


def weights(*shape: int) -> Operand:
    return Operand(shape, -0.1, 0.1)


def mask(*shape: int) -> Operand:
    return Operand(shape, 0, 2, "bool")


def below(limit: int, *shape: int) -> Operand:
    return Operand(shape, 0, limit, "int64")


def distinct(limit: int, count: int) -> Operand:
    return Operand((count,), 0, limit, "int64", distinct=True)


def forward(expressions: str, dtypes: str, **operands: Operand) -> Rows:
    """Each of the expressions, which semicolons part, in each dtype."""
    for expression in map(str.strip, expressions.split(";")):
        used = {k: x for k, x in operands.items() if re.search(rf"\b{k}\b", expression)}
        for dtype in dtypes.split():
            yield expression, used, dtype, False


def both(expressions: str, dtypes: str, **operands: Operand) -> Rows:
    for expression, used, dtype, _ in forward(expressions, dtypes, **operands):
        yield expression, used, dtype, False
        if dtype in ("float32", "float64", "bfloat16"):
            yield expression, used, dtype, True


def each(functions: str, arguments: str) -> str:
    return ";".join(f"{function}({arguments})" for function in functions.split())


def arithmetic() -> Rows:
    pair = {"a": real(*SQUARE), "b": unit(*SQUARE), "c": unit(*SQUARE)}
    yield from both(each("add sub mul div maximum", "a, b"), FLOATS, **pair)
    yield from both(each("neg abs square", "a") + "; mul(a, 2.5)", FLOATS, **pair)
    yield from both("pow(b, a); pow(b, 3); reciprocal(b); lerp(a, b, c)", REAL, **pair)
    yield from both("remainder(a, b); clamp(a, -1.0, 1.0)", REAL, **pair)
    yield from forward("floor_divide(a, b); fmod(a, b); sign(a); add_(a, b)", REAL, **pair)
    binary = each("add sub mul maximum floor_divide remainder", "a, b")
    yield from forward(f"{binary}; add(a, 3); remainder(a, 7)", INTEGERS, **pair)
    yield from forward("neg(a); abs(a); clamp(a, 5, 50); div(a, 255.0)", INTEGERS, **pair)
    yield from forward("add(a, b); mul(a, b)", "bool", **pair)
    yield from both("mul(a, m)", F32, a=real(*SQUARE), m=mask(*SQUARE))
    for shape in [(16,), (4096,), (2048, 2048)]:
        yield from both("add(a, b); mul(a, b)", F32, a=real(*shape), b=real(*shape))


def broadcast() -> Rows:
    for width in [2, 3, 8, 24, 100, 1024]:
        rows = (1 << 17) // width
        dtypes = "float32 float64 bfloat16 uint8 int64" if width in (3, 100) else F32
        for other in [(rows, 1), (width,)]:
            yield from both("mul(a, b)", dtypes, a=real(rows, width), b=real(*other))
    yield from both("sub(a, b)", REAL, a=real(256, 1, 3), b=real(1, 256, 3))
    yield from both("sub(a, b)", F32, a=real(2048, 16, 3), b=real(2048, 1, 3))
    yield from both("add(a, b)", F32, a=real(512, 1), b=real(1, 512))
    yield from both("mul(a, b)", F32, a=real(2048, 2048), b=real(2048))
    for shape in [IMAGES, (16, 256, 7, 7)]:
        yield from both("mul(a, b)", F32, a=real(*shape), b=real(shape[1], 1, 1))
    strided = "add(a, t(b)); add(t(a), t(b)); relu(slice(a, 1, 0, 512, 2))"
    strided += "; mul(narrow(a, 1, 0, 32), narrow(b, 1, 32, 32))"
    yield from both(strided, "float32 float64 uint8", a=real(*SQUARE), b=real(*SQUARE))
    yield from both("mul(select(a, 1, 0), select(a, 1, 2))", F32, a=real(65536, 3))


def compare() -> Rows:
    pair = {"a": real(*SQUARE), "b": real(*SQUARE), "m": mask(*SQUARE)}
    yield from forward("eq(a, b); lt(a, b); gt(a, 1)", f"{FLOATS} {INTEGERS}", **pair)
    yield from both("where(m, a, b); masked_fill(a, m, 0)", f"{FLOATS} {INTEGERS} bool", **pair)
    yield from forward("isnan(a); isfinite(a)", REAL, **pair)
    bits = each("bitwise_and bitwise_xor logical_or", "a, b") + "; bitwise_not(a); logical_not(a)"
    yield from forward(bits, f"bool {INTEGERS}", **pair)
    yield from forward(each("bitwise_left_shift bitwise_right_shift", "a, 2"), INTEGERS, **pair)
    yield from both("masked_fill(a, m, -9)", F32, a=real(16, 128, 128), m=mask(128, 128))


def math() -> Rows:
    yield from both(each("sqrt rsqrt exp log sin erf", "x"), FLOATS, x=unit(256, 256))
    rarer = "expm1 log1p log2 log10 cos tan asin acos atan sinh cosh asinh atanh"
    yield from both(each(rarer, "x") + "; atan2(x, y)", REAL, x=unit(256, 256), y=real(256, 256))
    yield from forward(each("floor ceil round trunc", "x"), REAL, x=real(*SQUARE))


def activation() -> Rows:
    x = real(256, 256)
    yield from both(each("relu gelu silu sigmoid tanh", "x"), FLOATS, x=x)
    rarer = each("relu6 selu gelu_tanh mish log_sigmoid hardsigmoid hardswish softsign", "x")
    rarer += "; leaky_relu(x, 0.1); elu(x, 1.0); softplus(x, 1.0, 20.0); glu(x, 1); prelu(x, w)"
    yield from both(rarer, REAL, x=x, w=unit(256))
    yield from forward("relu(x)", "int8 int32", x=x)
    yield from both("relu(x); gelu(x)", F32, x=real(2048, 2048))


def reduce() -> Rows:
    for dims in ["(0, 1)", "(0,)", "(1,)"]:
        x, along = real(*SQUARE), f"x, {dims}, False"
        yield from both(each("sum amax", along), f"{FLOATS} {INTEGERS} bool", x=x)
        yield from both(each("mean logsumexp", along), F32, x=x)
        yield from both(f"var(x, {dims}, 1, False); norm(x, 2, {dims}, False)", REAL, x=x)
        yield from both(f"norm(x, 1, {dims}, False)", F32, x=x)
        yield from forward(each("any all", along), "bool", x=x)
    for dim in [0, 1]:
        for shape in [SQUARE, (65536, 3), (8192, 20), (2048, 2048)]:
            dtypes = "float32 float64 bfloat16 uint8 int64" if shape == SQUARE else F32
            yield from both(f"max_dim(x, {dim}, False).values", dtypes, x=real(*shape))
            yield from forward(f"argmax(x, {dim}, False)", F32, x=real(*shape))
            if shape != SQUARE:
                yield from both(each("sum amax", f"x, ({dim},), False"), F32, x=real(*shape))
        yield from both(f"prod(x, ({dim},), False)", F32, x=Operand(SQUARE, 0.9, 1.1))
    yield from both("norm(x, 2, (1,), False); std(x, (1,), 1, False)", F32, x=real(65536, 3))
    for dims in ["(2, 3)", "(0, 2, 3)", "(1,)"]:
        means = f"mean(x, {dims}, False); mean({LAST}, {dims}, False)"
        yield from both(means, F32, x=real(*IMAGES))


def scan() -> Rows:
    yield from both("cumsum(x, 0); cumsum(x, 1)", f"{FLOATS} int32 int64 bool", x=unit(256, 512))
    yield from both("cumsum(x, 0); cumsum(x, 1)", F32, x=unit(32768, 4))
    yield from both("cumprod(x, 0); cumprod(x, 1)", F32, x=Operand((256, 256), 0.9, 1.1))


def softmax() -> Rows:
    for dim in [0, 1]:
        yield from both(each("softmax log_softmax", f"x, {dim}"), FLOATS, x=real(256, 512))
    for shape in [(16384, 4), (4096, 10), (8, 32000), IMAGES]:
        yield from both(each("softmax log_softmax", "x, 1"), F32, x=real(*shape))


def sort() -> Rows:
    for shape in [(1, 32768), (64, 512), (512, 64), (4096, 8)]:
        dtypes = "float32 float64 bfloat16 int32 int64" if shape[0] <= 64 else F32
        orders = "sort(x, 1, False).values; topk(x, 5, 1, True).values"
        yield from forward(orders, dtypes, x=real(*shape))
    yield from both("sort(x, 0, True).values; topk(x, 50, 1, True).values", F32, x=real(64, 512))
    yield from forward("unique(x).values", "float32 int64", x=real(32768))


def index() -> Rows:
    for width in [1, 3, 8, 16, 64, 512]:
        items = min(20000, (1 << 19) // width)
        dtypes = "float32 float64 bfloat16 int64" if width in (3, 64) else F32
        table = {"x": real(2000, width), "s": real(items, width)}
        by_row = "index_select(x, 0, i); index_add(x, 0, i, s); embedding(i, x); index(x, [i])"
        yield from both(by_row, dtypes, **table, i=below(2000, items))
        yield from both("index_put(x, [i], s, True)", F32, **table, i=below(2000, items))
        wide = f"expand(i, ({items}, {width}))"
        by_element = f"gather(x, 0, {wide}); scatter_add(x, 0, {wide}, s)"
        yield from both(by_element, dtypes, **table, i=below(2000, items, 1))
        copies = "index_copy(x, 0, i, s); index_put(x, [i], s, False)"
        yield from both(
            copies, F32, x=real(items, width), s=real(999, width), i=distinct(items, 999)
        )
    x, s = real(*SQUARE), real(256, 256)
    for dim in [0, 1]:
        by_element = f"gather(x, {dim}, i); scatter_add(x, {dim}, i, s); scatter(x, {dim}, i, 1)"
        yield from both(by_element, SIZES, x=x, s=s, i=below(512, 256, 256))
    by_column = "index_select(x, 1, i); index_add(x, 1, i, s); index(x, [None, i])"
    yield from both(by_column, REAL, x=x, s=real(512, 256), i=below(512, 256))
    flat = {"x": real(4096), "s": real(65536), "i": below(4096, 65536)}
    writes = "index_add(x, 0, i, s); scatter_add(x, 0, i, s)"
    yield from both(f"index_select(x, 0, i); gather(x, 0, i); {writes}", "float32 int64", **flat)
    yield from both("gather(x, 1, i)", F32, x=real(4096, 10), i=below(10, 4096, 1))
    points = {"x": real(16, 1024, 3), "i": below(1024, 16, 2048, 1)}
    yield from both("gather(x, 1, expand(i, (16, 2048, 3)))", F32, **points)
    pairs = {"x": x, "i": below(512, 32768), "j": below(512, 32768), "s": real(32768)}
    yield from both("index(x, [i, j]); index_put(x, [i, j], s, True)", F32, **pairs)
    masked = {"x": real(256, 256), "m": mask(256, 256)}
    yield from both(
        "masked_select(x, m); index(x, [m]); index_put(x, [m], y, False)", F32, **masked, y=real()
    )
    yield from forward("nonzero(x)", "bool float32", x=real(256, 256))
    yield from forward("one_hot(i, 10)", "int64", i=below(10, 16384))


def copy() -> Rows:
    x, others = unit(*SQUARE), "bool uint8 int32 int64 float16 bfloat16 float64"
    yield from forward("to(x, float32)", others, x=x)
    yield from forward(";".join(f"to(x, {other})" for other in others.split()), F32, x=x)
    yield from forward("to(x, int64)", "bool int32", x=x)
    yield from forward("to(x, int32); to(x, bool)", "int64", x=x)
    for shape in [SQUARE, (1000, 300), (65536, 3), (3, 65536), (2048, 2048)]:
        yield from forward("contiguous(t(x))", SIZES, x=real(*shape))
    for order in ["(0, 2, 3, 1)", "(0, 3, 1, 2)", "(0, 2, 1, 3)"]:
        yield from forward(f"contiguous(permute(x, {order}))", SIZES, x=real(*IMAGES))
        yield from forward(f"contiguous(permute(x, {order}))", F32, x=real(16, 64, 56, 56))
    parts = "clone(x); contiguous(slice(x, 1, 0, 512, 2)); contiguous(narrow(x, 1, 8, 16))"
    yield from both(parts, SIZES, x=real(*SQUARE))
    yield from forward("fill_(x, 3); zeros_like(x); ones_like(x)", SIZES, x=real(*SQUARE))
    yield from forward("arange(0, 65536, 1, dtype=int64); linspace(0, 1, 65536)", F32)


def shape() -> Rows:
    for size in [(256, 512), (32768, 3)]:
        pair = {"a": real(*size), "b": real(*size)}
        joins = "cat([a, b], 0); cat([a, b], 1); stack([a, b], 2)"
        yield from both(joins, "uint8 float32 float64", **pair)
        yield from both("flip(a, (0,)); flip(a, (1,))", "uint8 float32 float64", **pair)
        yield from both("roll(a, (1,), (1,)); repeat(a, (2, 2))", F32, **pair)
        yield from both("repeat_interleave(a, 2, 0); repeat_interleave(a, 2, 1)", F32, **pair)
    yield from both("tril(x, 0); triu(x, 1)", "float32 bool", x=real(*SQUARE))
    yield from both("slice_scatter(x, s, 1, 0, 512, 2)", F32, x=real(*SQUARE), s=real(512, 256))
    yield from both("pixel_shuffle(x, 2); pixel_unshuffle(x, 2)", F32, x=real(*IMAGES))


def pad() -> Rows:
    for mode in ["constant", "reflect", "replicate", "circular"]:
        padded = f"pad(x, (1, 1, 1, 1), mode='{mode}')"
        yield from both(padded, "float32 float64 bfloat16", x=real(*IMAGES))
        yield from both(padded.replace("x", LAST, 1), F32, x=real(*IMAGES))
        yield from both(f"pad(x, (3, 3, 3, 3), mode='{mode}')", F32, x=real(2, 3, 224, 224))
        yield from both(f"pad(x, (7, 7), mode='{mode}')", F32, x=real(8, 32, 1000))


def resample() -> Rows:
    for mode in ["nearest", "bilinear", "bicubic"]:
        for size in ["scale_factor=2.0", "size=(24, 24)"]:
            resized = f"interpolate(x, {size}, mode='{mode}')"
            dtypes = "float32 float64 bfloat16" if mode == "nearest" else F32
            yield from both(resized, dtypes, x=real(2, 32, 32, 32))
            yield from both(resized.replace("x", LAST, 1), F32, x=real(2, 32, 32, 32))
        resized = f"interpolate(x, size=(224, 224), mode='{mode}')"
        yield from both(
            resized, "float32 uint8" if mode == "nearest" else F32, x=real(1, 3, 300, 400)
        )
    lines = "interpolate(x, scale_factor=4.0); interpolate(x, scale_factor=4.0, mode='linear')"
    yield from both(lines, F32, x=real(4, 32, 500))
    yield from both(
        "grid_sample(x, g, align_corners=False)",
        F32,
        x=real(4, 16, 32, 32),
        g=Operand((4, 32, 32, 2), -1, 1),
    )


def loss() -> Rows:
    pair = {"x": unit(256, 512), "y": unit(256, 512)}
    yield from both("mse_loss(x, y); l1_loss(x, y)", FLOATS, **pair)
    others = "smooth_l1_loss huber_loss binary_cross_entropy binary_cross_entropy_with_logits"
    yield from both(each(others, "x, y"), F32, **pair)
    for rows, classes in [(4096, 10), (64, 4000)]:
        labelled = {"x": real(rows, classes), "i": below(classes, rows)}
        yield from both("cross_entropy(x, i); nll_loss(x, i)", "float32 bfloat16", **labelled)
        yield from both("cross_entropy(x, i, label_smoothing=0.1)", F32, **labelled)
    yield from both("cross_entropy(x, i)", F32, x=real(4, 21, 32, 32), i=below(21, 4, 32, 32))
    texts = {"x": real(50, 16, 28), "i": Operand((16, 12), 1, 28, "int64")}
    lengths = {"n": Operand((16,), 40, 51, "int64"), "k": Operand((16,), 5, 13, "int64")}
    yield from both("ctc_loss(log_softmax(x, 2), i, n, k)", F32, **texts, **lengths)


def random() -> Rows:
    x = unit(256, 256)
    yield from forward("rand_like(x); randn_like(x); bernoulli(x)", REAL, x=x)
    yield from both("dropout(x, 0.1, True)", "float32 bfloat16", x=x)
    yield from forward("randint(0, 1000, (65536,)); randperm(65536)", F32)
    yield from forward("multinomial(x, 1, False); multinomial(x, 64, True)", F32, x=x)


def matmul() -> Rows:
    for m, k, n in [(256, 256, 256), (1, 512, 512), (32, 64, 64), (4096, 3, 32), (4096, 32, 1)]:
        layer = {"x": real(m, k), "w": weights(n, k), "b": real(n), "v": weights(k, n)}
        yield from both("linear(x, w, b); matmul(x, v)", REAL, **layer)
    for count, m, k, n in [(4096, 3, 3, 3), (1024, 4, 4, 1), (256, 16, 16, 16), (16, 64, 32, 64)]:
        yield from both("bmm(a, b)", REAL, a=real(count, m, k), b=real(count, k, n))
    yield from both("mv(a, v); dot(v, v); outer(v, v)", F32, a=real(*SQUARE), v=real(512))
    yield from both("einsum('bij,bkj->bik', [a, a])", F32, a=real(32, 32, 64))


def conv() -> Rows:
    x = real(4, 32, 32, 32)
    for source in ["x", LAST]:
        same = f"conv2d({source}, w, None, padding=(1, 1)"
        yield from both(f"{same}); {same}, stride=(2, 2))", F32, x=x, w=weights(32, 32, 3, 3))
        yield from both(f"{same}, groups=32)", F32, x=x, w=weights(32, 1, 3, 3))
        yield from both(f"conv2d({source}, w, None)", F32, x=x, w=weights(64, 32, 1, 1))
    up = "conv_transpose2d(x, w, None, stride=(2, 2))"
    yield from both(up, F32, x=real(4, 32, 16, 16), w=weights(32, 16, 4, 4))
    yield from both("conv2d(x, w, None)", REAL, x=real(4, 3, 32, 32), w=weights(16, 3, 5, 5))
    wave = "conv1d(x, w, None, dilation=(4,))"
    yield from both(wave, F32, x=real(4, 32, 500), w=weights(32, 32, 3))
    yield from both("conv3d(x, w, None)", F32, x=real(2, 8, 12, 12, 12), w=weights(16, 8, 3, 3, 3))


def pool() -> Rows:
    for source in ["x", LAST]:
        pools = each("max_pool2d avg_pool2d adaptive_max_pool2d", f"{source}, (2, 2)")
        pools += f"; max_pool2d({source}, (3, 3), stride=(2, 2), padding=(1, 1))"
        pools += f"; adaptive_avg_pool2d({source}, (1, 1))"
        yield from both(pools, F32, x=real(*IMAGES))
    yield from both(each("max_pool1d avg_pool1d", "x, (4,)"), F32, x=real(8, 32, 1000))


def norm() -> Rows:
    for rows, width in [(256, 512), (8192, 16)]:
        norms = f"layer_norm(x, ({width},), w, b); rms_norm(x, ({width},), w); normalize(x)"
        layer = {"x": real(rows, width), "w": real(width), "b": real(width)}
        yield from both(norms, "float32 float64 bfloat16", **layer)
        yield from both("batch_norm(x, None, None, w, b, training=True)", F32, **layer)
    for source in ["x", LAST]:
        norms = f"batch_norm({source}, None, None, w, b, training=True)"
        norms += f"; group_norm({source}, 8, w, b); instance_norm({source}, None, None, w, b)"
        yield from both(norms, F32, x=real(*IMAGES), w=real(32), b=real(32))


def attention() -> Rows:
    for queries, keys in [(128, 128), (16, 16), (1, 512)]:
        heads = {"q": real(4, 4, queries, 32), "k": real(4, 4, keys, 32), "v": real(4, 4, keys, 32)}
        call = "scaled_dot_product_attention(q, k, v"
        yield from both(f"{call}); {call}, is_causal=True)", F32, **heads)


def recurrent() -> Rows:
    for batch in [1, 32]:
        for gates, layer, cell in [
            (4, "lstm(x, h, c, None, {}).output", "lstm_cell(x, h, c, {}).h"),
            (3, "gru(x, h, None, {}).output", "gru_cell(x, h, {})"),
        ]:
            w, b = weights(gates * 128, 128), weights(gates * 128)
            for call, steps, layers in [(layer, (20,), (1,)), (cell, (), ())]:
                x, h = real(*steps, batch, 128), real(*layers, batch, 128)
                operands = {"x": x, "h": h, "c": h, "w": w, "u": w, "b": b, "d": b}
                yield from both(call.format("[w, u, b, d]"), F32, **operands)


def all_cases() -> list[Case]:
    families = [arithmetic, broadcast, compare, math, activation, reduce, scan, softmax, sort]
    families += [index, copy, shape, pad, resample, loss, random, matmul, conv, pool, norm]
    families += [attention, recurrent]
    return [Case(family.__name__, *row) for family in families for row in family()]

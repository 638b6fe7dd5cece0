"""The importer's operators on plain tensors, in forms that the conformance data lacks."""

from dataclasses import dataclass

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_models import TRACED
from versus_onnxruntime import assert_same_results, load_checked, open_session
from wick_api import WickError, from_numpy, to_numpy, wk

LOWEST, HIGHEST = -(2**63), 2**63 - 1


@dataclass
class Live:
    """An input of the graph, where a plain array is an initializer. "n" is a dynamic size."""

    shape: tuple
    dtype: str = "float32"

    def at(self, n, seed):
        shape = [n if size == "n" else size for size in self.shape]
        values = np.random.default_rng([seed, n]).normal(size=shape) * 3
        if self.dtype == "bool":
            return values > 0
        return (np.abs(values) if self.dtype.startswith("u") else values).astype(self.dtype)


class Case:
    """One node. `before` holds nodes that compute the inputs given by name, from "x0"."""

    def __init__(self, kind, opset, *inputs, outputs=1, before=(), **attributes):
        self.kind, self.opset, self.inputs = kind, opset, inputs
        self.outputs = [f"y{i}" for i in range(outputs)]
        self.before, self.attributes = list(before), attributes
        self.live = {f"x{i}": x for i, x in enumerate(inputs) if isinstance(x, Live)}
        if before:
            self.live.setdefault("x0", X)

    def __str__(self):
        return "-".join([self.kind, str(self.opset), *self.attributes])

    def save(self, path):
        names = [x if isinstance(x, str) else f"x{i}" for i, x in enumerate(self.inputs)]
        inputs = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(np.dtype(x.dtype)), x.shape
            )
            for name, x in self.live.items()
        ]
        constants = [
            numpy_helper.from_array(np.asarray(x), name)
            for name, x in zip(names, self.inputs, strict=True)
            if not isinstance(x, Live | str)
        ]
        nodes = [*self.before, helper.make_node(self.kind, names, self.outputs, **self.attributes)]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.outputs]
        graph = helper.make_graph(nodes, "case", inputs, outputs, constants)
        opsets = [helper.make_opsetid("", self.opset)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
        return str(path)

    def arrays(self, n=4):
        return [x.at(n, seed) for seed, x in enumerate(self.live.values())]

    def tensors(self, n=4):
        return [from_numpy(array) for array in self.arrays(n)]

    def run(self, folder):
        model = wk.import_onnx(self.save(folder / "case.onnx"))
        return [to_numpy(y) for y in wk.forward_multi(model, self.tensors())]


def floats(*values):
    return np.array(values, np.float32)


def ramp(*shape):
    return np.linspace(-2, 3, int(np.prod(shape)), dtype=np.float32).reshape(shape)


X = Live(("n", 4, 6))
INTS = Live(("n", 4, 6), "int32")
IMAGES = Live(("n", 8, 4, 6))
SHAPE = [helper.make_node("Shape", ["x0"], ["shape"])]
FOUND = [
    helper.make_node("Relu", ["x0"], ["positive"]),
    helper.make_node("NonZero", ["positive"], ["found"]),
]
TUPLES = [*FOUND, helper.make_node("Transpose", ["found"], ["tuples"])]
NGRAMS = {
    "pool_int64s": [0, 2, 0, 0, 1, -1, 0, 1, 0],
    "ngram_counts": [0, 2, 6],
    "ngram_indexes": [4, 0, 2, 1, 3],
    "weights": [0.5, 1.5, 2.0, 3.0, 4.0],
    "min_gram_length": 1,
    "max_gram_length": 3,
    "max_skip_count": 2,
}
REPEATED = np.array([[0, -1, 0, 0, 3, 0, 2], [1, 1, 1, 1, 1, 1, 1]])
ROWS = Live((2, 2, "n", 6))
UPPER, LOWER = ({"strides": [2, 2], "auto_pad": f"SAME_{end}"} for end in ("UPPER", "LOWER"))
REDUCTIONS = ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp"]

CASES = [
    Case("Div", 14, INTS, np.int32([3, -3, 2, -2, 1, -5])),
    Case("Mod", 13, INTS, np.int32([3, -3, 2, -2, 1, -5])),
    Case("Mod", 13, X, np.float32(-1.5), fmod=1),
    Case("Pow", 15, INTS, np.float32(2)),
    Case("Pow", 15, X, np.int64(3)),
    Case("Mean", 8, X, ramp(6), ramp(4, 1)),
    Case("Max", 13, INTS, np.int32(1), INTS),
    Case("Clip", 7, X, min=-1.0),
    Case("Clip", 13, X, "", np.float32(1)),
    Case("Clip", 13, X, np.float32(2), np.float32(1)),
    Case("IsInf", 10, X, detect_negative=0, detect_positive=0),
    Case("PRelu", 9, X, ramp(4, 1)),
    Case("PRelu", 9, X, ramp(6)),
    Case("PRelu", 9, IMAGES, ramp(1, 8, 1, 1)),
    Case("Selu", 7, X, alpha=2.0, gamma=0.5),
    Case("HardSigmoid", 7, X, alpha=1 / 6),
    Case("HardSigmoid", 7, X, alpha=-0.4, beta=0.1),
    Case("Shrink", 9, INTS, lambd=1.5, bias=1.0),
    Case("Softplus", 7, X),
    Case("Cast", 13, X, to=onnx.TensorProto.BOOL),
    Case("Cast", 13, INTS, to=onnx.TensorProto.UINT8),
    *(Case(f"Reduce{name}", 11, X, axes=[-1, 0], keepdims=0) for name in REDUCTIONS),
    *(Case(f"Reduce{name}", 18, X, noop_with_empty_axes=1) for name in REDUCTIONS),
    *(Case(f"Reduce{name}", 18, INTS, [1]) for name in REDUCTIONS[:-1]),
    Case("ArgMax", 12, INTS, axis=0, select_last_index=1),
    Case("ArgMin", 7, INTS, axis=2, keepdims=0),
    Case("CumSum", 14, INTS, np.int32(0), exclusive=1, reverse=1),
    Case("TopK", 7, X, k=2, axis=1, outputs=2),
    Case("TopK", 11, INTS, [3], largest=0, outputs=2),
    Case("Unique", 11, Live(("n", 4), "int64"), sorted=0, outputs=4),
    Case("Shape", 15, X, start=-9, end=-1),
    Case("Size", 7, X),
    Case("Reshape", 7, X, [0, -1, 2, 1]),
    Case("Reshape", 14, X, "shape", before=SHAPE),
    Case("Reshape", 14, "found", [0, 1, -1], before=FOUND),
    Case("Flatten", 7, X, axis=3),
    Case("Flatten", 11, IMAGES, axis=-2),
    Case("Flatten", 11, "found", axis=0, before=FOUND),
    Case("Squeeze", 11, Live((1, "n", 1)), axes=[-1]),
    Case("Unsqueeze", 11, X, axes=[-1, 1]),
    Case("Unsqueeze", 13, "found", [1], before=FOUND),
    Case("Gather", 13, "found", [-1, 0], axis=1, before=FOUND),
    Case("Transpose", 7, X),
    Case("Expand", 8, X, [2, 1, 1, 6]),
    Case("ConstantOfShape", 9, "shape", before=SHAPE),
    Case("Slice", 7, X, starts=[1, -3], ends=[HIGHEST, -1], axes=[0, 2]),
    Case("Slice", 13, X, [-1, 4], [LOWEST, 0], [0, -1], [-1, -3]),
    Case("Slice", 13, X, [-99, 99], [-99, -3], [1, 0], [-1, -2]),
    Case("Slice", 13, X, np.int32([0, 1]), np.int32([-1, 9]), "", np.int32([2, 1])),
    Case("Slice", 13, X, [0, 1, 2], "shape", before=SHAPE),
    Case("Concat", 11, X, X, axis=-3),
    Case("Split", 7, X, axis=2, split=[1, 0, 5], outputs=3),
    Case("Split", 18, X, axis=2, num_outputs=2, outputs=2),
    Case("Tile", 7, X, [2, 1, 3]),
    Case("Tile", 13, X, "shape", before=SHAPE),
    Case("Trilu", 14, X, np.int64(-1), upper=0),
    Case("DepthToSpace", 7, IMAGES, blocksize=2),
    Case("DepthToSpace", 11, IMAGES, blocksize=2, mode="CRD"),
    Case("SpaceToDepth", 7, IMAGES, blocksize=2),
    Case("ReverseSequence", 10, Live((5, 3, "n")), [5, 1, 3]),
    Case("Pad", 7, X, pads=[1, 0, -2, 0, 3, 1], value=1.5),
    Case("Pad", 7, X, pads=[0, 2, 3, 0, 1, 0], mode="reflect"),
    Case("Pad", 13, X, [1, 0, 2, 0, 0, -1], Live(())),
    Case("Pad", 13, Live(("n",), "int64"), [1, 2], np.int64(2**60 + 1)),
    Case("Pad", 19, X, [2, 1, 0, 3], "", [-1, 1], mode="wrap"),
    Case("CenterCropPad", 18, X, [3, 9], axes=[0, -1]),
    Case("Gather", 7, X, np.int32([[0, -1], [2, 2]]), axis=1),
    Case("Gather", 13, X, np.int64(-1)),
    Case("GatherElements", 13, Live((2, "n", 6)), REPEATED[:, None], axis=2),
    Case("GatherND", 13, Live((2, 4, "n")), REPEATED[..., None], batch_dims=1),
    Case("Scatter", 9, Live((4, "n")), [[3], [1]], ramp(2, 1)),
    *(
        Case(
            "ScatterElements",
            18,
            Live(("n", 2, 4)),
            REPEATED[None],
            ramp(1, 2, 7),
            axis=2,
            reduction=reduction,
        )
        for reduction in ["add", "mul", "max", "min"]
    ),
    *(
        Case(
            "ScatterND",
            18,
            Live((4, 2, 3, "n")),
            [[0, 1, 2, 0], [-4, 1, 2, 0], [1, 0, 0, 0]],
            floats(9, -2, 0.5),
            reduction=reduction,
        )
        for reduction in ["add", "mul", "max", "min"]
    ),
    Case("Compress", 11, X, [False, True, True], axis=-1),
    Case("NonZero", 13, INTS),
    Case("TfIdfVectorizer", 9, Live(("n", 40), "int32"), mode="TFIDF", **NGRAMS),
    Case("TfIdfVectorizer", 9, Live(("n",), "int64"), mode="IDF", **NGRAMS),
    Case("Split", 13, "found", [1, 2], outputs=2, before=FOUND),
    Case("ReduceMax", 13, "found", axes=[0], before=FOUND),
    Case("Pad", 13, "found", [0, 1, 0, 2], before=FOUND),
    Case("Slice", 13, "found", [-1], [LOWEST], [1], [-2], before=FOUND),
    Case("Tile", 13, "found", [1, 2], before=FOUND),
    Case("GatherND", 13, X, "tuples", before=TUPLES),
    Case("GatherND", 13, "found", [[-1, -1], [0, 0]], before=FOUND),
    Case("ScatterND", 13, "tuples", [[-1]], [[7, 8, 9]], before=TUPLES),
    Case("CumSum", 14, "found", np.int64(1), exclusive=1, before=FOUND),
    Case("ArgMax", 13, "found", axis=1, select_last_index=1, before=FOUND),
    Case("OneHot", 11, "found", [6], [0, 1], before=FOUND),
    Case("OneHot", 11, Live(("n", 3), "int64"), np.int64(3), floats(-1, 2), axis=1),
    Case("Conv", 11, ROWS, ramp(3, 2, 3, 3), **UPPER),
    Case("Conv", 11, ROWS, ramp(3, 2, 2, 3), **LOWER),
    Case("MaxPool", 12, ROWS, kernel_shape=[3, 3], outputs=2, **UPPER),
    Case("AveragePool", 11, ROWS, kernel_shape=[3, 2], count_include_pad=1, **LOWER),
    Case("Resize", 13, ROWS, "", floats(1, 1, 1.3, 0.7)),
    Case("Resize", 13, ROWS, "", floats(1, 1, 1.3, 0.7), mode="linear"),
    Case("Resize", 13, ROWS, "", floats(1, 1, 1, 2), mode="linear"),
    Case("EyeLike", 9, Live(("n", 5)), k=-1, dtype=onnx.TensorProto.INT32),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_matches_onnxruntime(case, tmp_path):
    path = case.save(tmp_path / "case.onnx")
    model, session = wk.import_onnx(path), open_session(path)
    for n in [1, 4, 7]:
        inputs = case.tensors(n)
        assert_same_results(session, inputs, wk.forward_multi(model, inputs))


@pytest.mark.parametrize("way", [{}, TRACED], ids=["copied", "traced"])
@pytest.mark.parametrize("opset", [11, 21])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_is_exported_with_its_dynamic_axis(case, opset, way, quick_path):
    model = wk.import_onnx(case.save(quick_path.with_name("case.onnx")))
    wk.export_onnx(model, case.tensors(), quick_path, opset=opset, **way)
    load_checked(quick_path)
    session = open_session(quick_path)
    for n in [1, 4, 7]:
        inputs = case.tensors(n)
        assert_same_results(session, inputs, wk.forward_multi(model, inputs))


@pytest.mark.parametrize("case", [c for c in CASES if c.before in (FOUND, TUPLES)], ids=str)
def test_sizes_that_depend_on_data_are_not_frozen(case, tmp_path):
    model, path = wk.import_onnx(case.save(tmp_path / "case.onnx")), str(tmp_path / "again.onnx")
    wk.export_onnx(model, case.tensors(), path, inputs="x0[4, 4, 6]", **TRACED)
    other = [from_numpy(case.arrays()[0] + 1)]
    assert_same_results(open_session(path), other, wk.forward_multi(model, other))


def test_a_maximum_that_is_empty_only_for_the_example_is_not_exported(tmp_path):
    model = wk.import_onnx(
        Case("ReduceMax", 13, "found", before=FOUND).save(tmp_path / "case.onnx")
    )
    with pytest.raises(WickError, match="has no element to reduce"):
        wk.export_onnx(
            model, [wk.zeros((4, 4, 6))], tmp_path / "again.onnx", inputs="x0[4, 4, 6]", **TRACED
        )


@pytest.mark.parametrize("kind", ["RandomNormalLike", "RandomUniformLike"])
def test_noise_follows_a_shape_from_data_when_exported(kind, tmp_path):
    case = Case(kind, 13, "found", dtype=onnx.TensorProto.FLOAT, before=FOUND)
    model, path = wk.import_onnx(case.save(tmp_path / "case.onnx")), str(tmp_path / "again.onnx")
    wk.export_onnx(model, case.tensors(), path, **TRACED)
    (x,) = case.arrays(7)
    (noise,) = open_session(path).run(None, {"x0": x})
    assert noise.shape == (3, (x > 0).sum())
    assert noise.std() > 0.2
    (planned,) = wk.plan_forward(wk.plan_module(model, case.tensors()), case.tensors())
    assert wk.size(planned, 1) == (to_numpy(case.tensors()[0]) > 0).sum()


@pytest.mark.parametrize("producer", ["pytorch", "tf2onnx"])
def test_resize_aligns_the_corners_of_its_result(tmp_path, producer):
    corners = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    case = Case("Resize", 20, Live((1, 1, 7, 5)), "", floats(1, 1, 0.5, 1.5), **corners)
    path = case.save(tmp_path / "case.onnx")
    proto = onnx.load(path)
    proto.producer_name = producer
    onnx.save(proto, path)
    inputs = case.tensors()
    assert_same_results(open_session(path), inputs, wk.forward_multi(wk.import_onnx(path), inputs))


# ONNX Runtime runs none of these.
BY_FORMULA = [
    (Case("Add", 6, X, ramp(4), broadcast=1, axis=1), lambda x: x + ramp(4, 1)),
    (Case("Less", 1, X, ramp(6), broadcast=1), lambda x: x < ramp(6)),
    (
        Case("Pow", 1, X, floats(0, 1, 2, 3), broadcast=1, axis=0),
        lambda x: x ** floats(0, 1, 2, 3)[:, None, None],
    ),
    (Case("PRelu", 6, X, ramp(4)), lambda x: np.where(x > 0, x, x * ramp(4, 1))),
    (Case("Cast", 1, X, to="INT16"), lambda x: x.astype(np.int16)),
    (Case("Reshape", 1, X, shape=[0, -1]), lambda x: x.reshape(4, 24)),
    (Case("Concat", 1, X, ramp(4, 1, 6)), lambda x: np.concatenate([x, ramp(4, 1, 6)], 1)),
    (Case("Tile", 1, X, np.float32(2), np.float32(1)), lambda x: np.tile(x, (1, 2, 1))),
    (Case("Pad", 1, X, paddings=[0, 1, 0, 0, 0, 2]), lambda x: np.pad(x, [(0, 0), (1, 0), (0, 2)])),
    (Case("ReduceMin", 18, Live((0, 2), "int64"), [0]), lambda x: np.full((1, 2), HIGHEST)),
    (Case("ReduceMax", 18, Live((0, 2), "int8"), [0]), lambda x: np.full((1, 2), -128, np.int8)),
    (Case("Slice", 13, X, [2], [LOWEST], [1], [LOWEST]), lambda x: x[:, 2:3]),
    (
        Case("OneHot", 9, Live((9,), "int64"), [2], [0, 1]),
        lambda x: (x[:, None] == [0, 1]).astype(np.int64),
    ),
]


@pytest.mark.parametrize(("case", "formula"), BY_FORMULA, ids=[str(case) for case, _ in BY_FORMULA])
def test_matches_the_specification(case, formula, tmp_path):
    (actual,), expected = case.run(tmp_path), formula(*case.arrays())
    np.testing.assert_allclose(actual, expected, rtol=1e-6, strict=True)


def test_random_operators_have_their_distributions(tmp_path):
    wk.seed(1)
    many = Live((20000,), "float64")
    (uniform,) = Case("RandomUniform", 7, shape=[20000], low=2.0, high=5.0).run(tmp_path)
    (normal,) = Case("RandomNormalLike", 7, many, mean=2.0, scale=3.0).run(tmp_path)
    (coins,) = Case("Bernoulli", 15, np.full(20000, 0.2), dtype=onnx.TensorProto.BOOL).run(tmp_path)
    (dice,) = Case("Multinomial", 7, np.log(floats(2, 6))[None], sample_size=20000).run(tmp_path)
    assert [x.dtype.name for x in (uniform, normal, coins, dice)] == [
        "float32",
        "float64",
        "bool",
        "int32",
    ]
    measured = [
        uniform.min(),
        uniform.max(),
        normal.mean(),
        normal.std(),
        coins.mean(),
        dice.mean(),
    ]
    np.testing.assert_allclose(measured, [2, 5, 2, 3, 0.2, 0.75], rtol=0.05)


def test_a_product_of_repeated_updates_has_its_gradient(tmp_path):
    case = Case("ScatterElements", 18, Live((2,)), [1, 0, 1, 1], Live((4,)), reduction="mul")
    model = wk.import_onnx(case.save(tmp_path / "case.onnx"))
    x, updates = (from_numpy(v, requires_grad=True) for v in (floats(2, 3), floats(5, 7, 0, 11)))
    wk.backward(wk.sum(wk.forward_multi(model, [x, updates])[0], (), False))
    np.testing.assert_array_equal(to_numpy(wk.grad(x)), [7, 0])
    np.testing.assert_array_equal(to_numpy(wk.grad(updates)), [0, 2, 165, 0])


INVALID = [
    (Case("Add", 14, X, INTS), "int32"),
    (Case("Add", 6, X, ramp(4, 6), broadcast=1, axis=2), "does not fit"),
    (Case("BitCast", 26, X, to=onnx.TensorProto.INT64), "differ in width"),
    (Case("ReduceSum", 13, X, [3]), "axis"),
    (Case("Reshape", 14, X, [1] * 9), "9"),
    (Case("Reshape", 14, X, [0, 0, 0, 0]), "does not suit"),
    (Case("Flatten", 13, X, axis=HIGHEST), "axis"),
    (Case("Squeeze", 13, X, [1]), "does not have size 1"),
    (Case("Unsqueeze", 13, X, [1, -4]), "twice"),
    (Case("Unsqueeze", 13, X, list(range(7))), "10 dimensions"),
    (Case("Slice", 13, X, [0] * 4, [1] * 4), "too many"),
    (Case("Slice", 13, X, [0, 0], [1, 1], [0]), "1 axes where 2"),
    (Case("Slice", 13, X, [0], [1], [0], [0]), "step 0"),
    (Case("Split", 13, X, [HIGHEST, HIGHEST, 6], outputs=3), "do not add up"),
    (Case("Split", 13, X, outputs=3), "no 3 equal parts"),
    (Case("Tile", 13, X, [2]), "repeats"),
    (Case("Pad", 13, X, [1, 1]), "pads"),
    (Case("DepthToSpace", 13, IMAGES, blocksize=0), "block size 0"),
    (Case("SpaceToDepth", 13, IMAGES, blocksize=3), "does not suit"),
    (Case("SpaceToDepth", 13, X, blocksize=2), "dimensions"),
    (Case("ReverseSequence", 10, X, [1, 2, 3, 5]), "out of range"),
    (Case("Gather", 13, X, [-5]), "index -5"),
    (Case("Gather", 13, X, np.int64(4)), "index 4"),
    (Case("GatherND", 13, X, [[0] * 9]), "do not suit"),
    (Case("GatherND", 13, X, [[0]], batch_dims=HIGHEST), "do not suit"),
    (Case("ScatterND", 18, X, [[4]], ramp(1, 4, 6), reduction="max"), "index 4"),
    (Case("TensorScatter", 24, X, X, [0, 0, 1, 0]), "index 4"),
    (Case("OneHot", 11, INTS, [3], [0, 1, 2]), "pair of values"),
    (
        Case("TfIdfVectorizer", 9, Live((5,), "int32"), **NGRAMS | {"ngram_counts": [0, 12]}),
        "does not suit",
    ),
    (Case("TopK", 11, X, [7], outputs=2), "7"),
]


@pytest.mark.parametrize(("case", "cause"), INVALID, ids=[str(case) for case, _ in INVALID])
def test_an_invalid_node_is_an_error_that_names_the_cause(case, cause, tmp_path):
    with pytest.raises(WickError, match=cause):
        case.run(tmp_path)

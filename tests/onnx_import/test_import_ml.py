"""The operators of ai.onnx.ml, against ONNX Runtime."""

import numpy as np
import pytest
from failing_allocator import fail_each_allocation
from onnx_models import assert_close, input_gradient, load, lone_node, randn, run, run_onnxruntime
from wick_api import WickError

X = randn(5, 3)
WHOLE = np.array([[0, 7, 2], [7, 0, -1]])
GAPS = np.where(X > 0.5, np.nan, X)
WITH_ZEROS = np.concatenate([X, 0 * X[:1], -abs(X[:1])])


def case(op_type, *operands, **attributes):
    proto = lone_node("ai.onnx.ml", op_type, *operands, **attributes)
    proto.opset_import[-1].version = 4
    return pytest.param(proto, operands[0], id=op_type)


def linear(count):
    return {"coefficients": randn(count * 3).tolist(), "intercepts": randn(count).tolist()}


def classifier(x, count, labels, **attributes):
    attributes |= {"classlabels_ints": labels, "outputs": "label,scores"}
    return case("LinearClassifier", x, **linear(count), **attributes)


@pytest.mark.parametrize(
    ("proto", "x"),
    [
        case("Scaler", X, offset=[1.0, 2.0, 3.0], scale=[0.5, 2.0, -1.0]),
        case("Scaler", X.astype(np.float64), offset=[1.0], scale=[0.5]),
        case("Scaler", WHOLE, offset=[0.5], scale=[3.0]),
        case("Imputer", GAPS, imputed_value_floats=[1.0, 2.0, 3.0], replaced_value_float=np.nan),
        case("Imputer", WITH_ZEROS, imputed_value_floats=[4.0], replaced_value_float=0.0),
        case("Imputer", WHOLE, imputed_value_int64s=[4, 5, 6], replaced_value_int64=7),
        *[case("Normalizer", WITH_ZEROS, norm=norm) for norm in ("MAX", "L1", "L2")],
        case("Normalizer", WHOLE[0], norm="L2"),
        case("Binarizer", X, threshold=0.25),
        case("OneHotEncoder", WHOLE, cats_int64s=[7, 0, 2]),
        case("OneHotEncoder", WHOLE.astype(np.float32), cats_int64s=[7, 0, 2, -1], zeros=0),
        case(
            "LabelEncoder", WHOLE, keys_int64s=[7, 0], values_floats=[1.5, 2.0], default_float=9.0
        ),
        case("LabelEncoder", GAPS, keys_floats=[np.nan, float(X.min())], values_int64s=[4, 5]),
        case("ArrayFeatureExtractor", X, np.array([2, 0])),
        case("ArrayFeatureExtractor", WHOLE[0], np.array([[2], [1]])),
        case("LinearRegressor", X, **linear(1)),
        case("LinearRegressor", X[0], coefficients=[1.0, 2.0, 3.0]),
        case("LinearRegressor", X, targets=2, post_transform="LOGISTIC", **linear(2)),
        classifier(X, 3, [5, 6, 9], post_transform="SOFTMAX", multi_class=1),
        classifier(X, 2, [0, 1], post_transform="LOGISTIC"),
        classifier(WHOLE, 3, [1, 2, 3]),
        classifier(X[0], 3, [1, 2, 3]),
        classifier(X, 1, [4, 8]),
    ],
)
def test_against_onnxruntime(proto, x):
    assert_close(run(load(proto), x), run_onnxruntime(proto, x))
    assert fail_each_allocation(lambda: run(load(proto), x)) > 3


def test_a_linear_model_passes_gradients_on():
    proto, _ = case("LinearRegressor", X, targets=2, **linear(2)).values
    gradient = input_gradient(load(proto), X, slopes=randn(5, 2))[1]
    assert_close([gradient], [randn(5, 2) @ randn(6).reshape(2, 3)])


@pytest.mark.parametrize(
    ("example", "message"),
    [
        (case("ZipMap", X), r"unsupported: ai\.onnx\.ml\.ZipMap"),
        (
            case("LinearClassifier", X, classlabels_strings=["a", "b"], **linear(2)),
            "LinearClassifier with the attribute classlabels_strings",
        ),
        (classifier(X, 3, [1, 2, 3], post_transform="PROBIT"), 'unsupported.*"PROBIT"'),
        (classifier(X, 3, [1, 2]), "3 intercepts do not suit 2 labels"),
        (case("Scaler", X, offset=[1.0, 2.0], scale=[1.0]), "offset has 2 items"),
        (case("OneHotEncoder", WHOLE, cats_int64s=[7], zeros=0), "none of the categories"),
    ],
)
def test_refusals(example, message):
    proto, x = example.values
    with pytest.raises(WickError, match=message):
        run(load(proto), x)

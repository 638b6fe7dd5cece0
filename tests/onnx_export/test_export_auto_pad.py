"""An imported window whose padding follows its input's size does so in gradients too."""

import pytest
from export_checks import check
from onnx_models import load, model, node, randn
from python_models import module_of, with_gradients
from wick_api import wk

SIGNATURE = "x[1, 2, height, width]"


@pytest.mark.parametrize(("kernel", "stride", "dilation"), [(3, 2, 1), (2, 3, 1), (3, 2, 2)])
@pytest.mark.parametrize("rule", ["SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize("op_type", ["Conv", "MaxPool", "AveragePool"])
def test_results_and_gradients(path, op_type, rule, kernel, stride, dilation):
    weights = {"w": randn(2, 2, kernel, kernel)} if op_type == "Conv" else {}
    window = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "dilations": [dilation, 1]}
    nodes = [node(op_type, ",".join(["x", *weights]), "y", auto_pad=rule, **window)]
    proto = model(nodes, {"x": [1, 2, 7, 6]}, {"y": [1, 2, None, None]}, weights, opset=19)
    layer = load(proto, inputs=SIGNATURE)
    both = module_of(
        lambda x: with_gradients(lambda y: wk.forward_multi(layer, [y]), [x]), layer=layer
    )
    others = [[(1, 2, *sizes)] for sizes in [(4, 4), (5, 9), (9, 8), (12, 21)]]
    check(both, path, [(1, 2, 7, 6)], others, inputs=SIGNATURE, rewritten_operators="*")

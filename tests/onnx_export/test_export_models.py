"""Whole models, exported once and run in ONNX Runtime at sizes that were never traced."""

import numpy as np
import pytest
from python_models import module_of
from versus_onnxruntime import assert_same_results, load_checked, open_session
from wick_api import to_numpy, wk

OPSETS = [11, 13, 17, 23]


def double_conv(into, out):
    layers = []
    for width in into, out:
        layers += [wk.nn_conv2d(width, out, (3,), padding=(1,)), wk.nn_batch_norm2d(out)]
        layers += [wk.nn_relu()]
    return wk.nn_sequential(layers)


def padded_to(x, skip):
    amounts = []
    for dim in 3, 2:
        missing = wk.sub(wk.size_of(skip, dim), wk.size_of(x, dim))
        before = wk.floor_divide(missing, 2)
        amounts += [before, wk.sub(missing, before)]
    return wk.pad_dynamic(x, wk.sizes(amounts))


def resized_to(x, skip):
    return wk.interpolate_dynamic(
        x, wk.narrow(wk.shape_tensor(skip), 0, 2, 2), mode=wk.INTERPOLATE_BILINEAR
    )


def unet_level(into, width, depth, joining):
    """The level's output has `width` channels, and the sizes of its input."""
    down = double_conv(into, width)
    if depth == 0:
        return down
    inner = unet_level(width, 2 * width, depth - 1, joining)
    up, merge = (
        wk.nn_conv_transpose2d(2 * width, width, (2,), stride=(2,)),
        double_conv(2 * width, width),
    )

    def forward(x):
        skip = wk.forward(down, x)
        pooled = wk.max_pool2d(skip, (2,), ceil_mode=joining is resized_to)
        deep = joining(wk.forward(up, wk.forward(inner, pooled)), skip)
        return wk.forward(merge, wk.cat([skip, deep], 1))

    return module_of(forward, down=down, inner=inner, up=up, merge=merge)


# How the way up meets the skip connection, the image's axes, and other sizes to run at.
UNETS = {
    "multiples": (lambda x, _: x, "height%4, width%4", [(1, 4, 4), (3, 36, 20), (1, 4, 200)]),
    "padded": (padded_to, "height, width", [(1, 4, 5), (3, 37, 22), (1, 7, 203)]),
    "resized": (resized_to, "height, width", [(1, 1, 1), (3, 37, 22), (1, 2, 203)]),
}


@pytest.mark.parametrize("opset", OPSETS)
@pytest.mark.parametrize("name", UNETS)
def test_unet(tmp_path, name, opset):
    joining, axes, sizes = UNETS[name]
    wk.seed(0)
    model = wk.nn_sequential([unet_level(3, 4, 2, joining), wk.nn_conv2d(4, 2, (1,))])
    for _ in range(30):  # without real statistics the deep levels would hardly count
        wk.forward(model, wk.randn((2, 3, 8, 8)))
    path, example = tmp_path / "unet.onnx", wk.randn((2, 3, 16, 12))
    wk.export_onnx(model, [example], path, opset=opset, inputs=f"image[batch, 3, {axes}]")
    output = load_checked(path).graph.output[0].type.tensor_type.shape.dim
    assert [dim.dim_param or dim.dim_value for dim in output] == ["batch", 2, "height", "width"]
    wk.eval(model)
    session = open_session(path)
    for batch, height, width in sizes:
        x = wk.randn((batch, 3, height, width))
        assert_same_results(session, [x], [wk.forward(model, x)], what=f"{height} by {width}")


@pytest.mark.parametrize("opset", OPSETS)
def test_streaming_lstm(tmp_path, opset):
    lstm, head = wk.nn_lstm(1, 32, num_layers=2, batch_first=True), wk.nn_linear(32, 1)

    def forward(x, h, c):
        y, h, c = wk.forward_multi(lstm, [x, h, c])
        return [wk.forward(head, y), h, c]

    model, path, zeros = (
        module_of(forward, lstm=lstm, head=head),
        tmp_path / "m.onnx",
        wk.zeros((2, 2, 32)),
    )
    inputs = "x[batch, time, 1], h[2, batch, 32], c[2, batch, 32]"
    wk.export_onnx(model, [wk.randn((2, 6, 1)), zeros, zeros], path, opset=opset, inputs=inputs)
    load_checked(path)
    session = open_session(path)
    for batch in 1, 19:
        x, start = wk.randn((batch, 80, 1)), wk.randn((2, batch, 32))
        h, c, pieces = to_numpy(start), to_numpy(start), []
        for piece in np.split(to_numpy(x), [1, 2, 13], 1):
            y, h, c = session.run(None, {"x": piece, "h": h, "c": c})
            pieces.append(y)
        whole = wk.forward_multi(model, [x, start, start])
        for actual, expected in zip([np.concatenate(pieces, 1), h, c], whole, strict=True):
            np.testing.assert_allclose(actual, to_numpy(expected), atol=1e-5, strict=True)

"""A U-Net that pads its input to a multiple of 32 and crops back takes images of any size."""

import pytest
from export_checks import axes, check
from python_models import module_of
from wick_api import wk

DEPTH = 5
WIDTH = 4
SHAPES = [(1, 1, 1), (2, 31, 33), (1, 32, 32), (3, 64, 5), (1, 65, 97), (1, 7, 300), (1, 128, 129)]


def block(channels):
    conv = wk.nn_conv2d(channels, WIDTH, (3,), padding=(1,))
    return wk.nn_sequential([conv, wk.nn_batch_norm2d(WIDTH), wk.nn_relu()])


def sizes_of(x):
    return [wk.size_of(x, 2), wk.size_of(x, 3)]


def to_the_size_of(x, skip):
    return wk.interpolate_dynamic(x, wk.sizes(sizes_of(skip)), mode=wk.INTERPOLATE_BILINEAR)


ENLARGERS = {
    "transposed": lambda: wk.nn_conv_transpose2d(WIDTH, WIDTH, (2,), stride=(2,)),
    "nearest": lambda: wk.nn_upsample(scale_factor=2),
    "bilinear": lambda: wk.nn_upsample(scale_factor=2, mode=wk.INTERPOLATE_BILINEAR),
    "like_the_skip": lambda: None,
}


def unet(enlarger):
    layers = {"first": block(3), "last": wk.nn_conv2d(WIDTH, 2, (1,))}
    for level in range(DEPTH):
        layers |= {f"down{level}": block(WIDTH), f"up{level}": block(2 * WIDTH)}
        if layer := enlarger():
            layers[f"enlarge{level}"] = layer

    def forward(x):
        height, width = sizes_of(x)
        below, right = (wk.remainder(wk.neg(size), 2**DEPTH) for size in (height, width))
        x = wk.forward(layers["first"], wk.pad_dynamic(x, wk.sizes([0, right, 0, below])))
        skips = []
        for level in range(DEPTH):
            skips.append(x)
            pool = wk.avg_pool2d if level % 2 else wk.max_pool2d
            x = wk.forward(layers[f"down{level}"], pool(x, (2,)))
        for level, skip in enumerate(reversed(skips)):
            layer = layers.get(f"enlarge{level}")
            x = wk.forward(layer, x) if layer else to_the_size_of(x, skip)
            x = wk.forward(layers[f"up{level}"], wk.cat([skip, x], 1))
        x = wk.forward(layers["last"], x)
        return wk.narrow_dynamic(wk.narrow_dynamic(x, 2, 0, height), 3, 0, width)

    model = module_of(forward, **layers)
    wk.eval(model)
    return model


@pytest.mark.parametrize("opset", [11, 17])
@pytest.mark.parametrize("kind", ENLARGERS)
def test_any_batch_height_and_width(path, kind, opset):
    others = [[(batch, 3, height, width)] for batch, height, width in SHAPES]
    signature = "image[batch, 3, height, width]"
    proto = check(
        unet(ENLARGERS[kind]), path, [(2, 3, 20, 45)], others, inputs=signature, opset=opset
    )
    assert axes(proto.graph.output[0]) == ["batch", 2, "height", "width"]

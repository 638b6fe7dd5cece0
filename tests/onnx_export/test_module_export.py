"""Modules that compute with sizes, exported with dynamic axes and run at other sizes."""

import pytest
from versus_onnxruntime import assert_same_results, load_checked, open_session
from wick_api import wk


def padding_mask(batch, keys):
    return wk.triu(wk.ones((batch, keys), dtype=wk.BOOL), 2)


def decoder():
    layer = wk.nn_transformer_decoder_layer(8, 2, dim_feedforward=6, is_causal=True)
    return wk.nn_transformer_decoder(layer, 2, wk.nn_layer_norm((8,)))


def image_layers():
    return wk.nn_sequential(
        [
            wk.nn_conv2d(2, 4, (3,), padding=(1,), padding_mode=wk.PAD_REPLICATE),
            wk.nn_batch_norm2d(4),
            wk.nn_dropout2d(0.5),
            wk.nn_prelu(4, 0.2),
            wk.nn_upsample(scale_factor=2),
            wk.nn_unflatten(1, (2, -1)),
            wk.nn_flatten(2, -1),
        ]
    )


CASES = {
    "attention": (
        lambda: wk.nn_multihead_attention(
            8,
            2,
            batch_first=True,
            is_causal=True,
            need_weights=True,
            add_bias_kv=True,
            add_zero_attn=True,
        ),
        "query[n, m, _], key[n, m, _], value[n, m, _], padding[n, m]",
        lambda n, m: [*(wk.randn((n, m, 8)) for _ in range(3)), padding_mask(n, m)],
    ),
    "encoder": (
        lambda: wk.nn_transformer_encoder_layer(
            8, 4, dim_feedforward=6, batch_first=True, norm_first=True
        ),
        "source[n, m, _], mask[m, m], padding[n, m]",
        lambda n, m: [wk.randn((n, m, 8)), wk.randn((m, m)), padding_mask(n, m)],
    ),
    "decoder": (
        decoder,
        "target[m, n, _], memory[_, n, _]",
        lambda n, m: [wk.randn((m, n, 8)), wk.randn((3, n, 8))],
    ),
    "image": (image_layers, "image[n, _, m, _]", lambda n, m: [wk.randn((n, 2, m, 3))]),
}


@pytest.mark.parametrize("opset", [11, 17])
@pytest.mark.parametrize("name", CASES)
def test_export(name, opset, tmp_path):
    make, signature, inputs_for = CASES[name]
    module, path = make(), tmp_path / "module.onnx"
    wk.module_set_signature(module, signature, None)
    wk.export_onnx(module, inputs_for(2, 4), path, opset=opset)
    load_checked(path)
    wk.eval(module)
    session = open_session(path)
    for sizes in [(2, 4), (1, 1), (5, 7)]:
        inputs = inputs_for(*sizes)
        assert_same_results(session, inputs, wk.forward_multi(module, inputs))


def test_export_in_training_mode_leaves_the_buffers(tmp_path):
    norm, path, x = wk.nn_batch_norm1d(3), tmp_path / "norm.onnx", wk.randn((4, 3))
    wk.export_onnx(norm, [x], path, mode=wk.TRACE_TRAINING)
    assert wk.item(wk.get_buffer(norm, "num_batches_tracked")) == 0
    assert wk.item(wk.sum(wk.get_buffer(norm, "running_var"), (), False)) == 3
    assert_same_results(open_session(path), [x], [wk.forward(norm, x)])

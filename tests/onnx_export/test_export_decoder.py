"""Language models that compute with their sizes, exported with no bounds from a short example."""

import numpy as np
import pytest
from python_models import module_of
from versus_onnxruntime import assert_same_results, load_checked, open_session, run_session
from wick_api import from_numpy, to_numpy, wk

OPSETS = [11, 17, 23]
VOCABULARY, HEADS, KEY_HEADS, HEAD_WIDTH, LAYERS = 23, 4, 2, 4, 2
WIDTH = HEADS * HEAD_WIDTH
WINDOW = 2048


def projection(into, out):
    return wk.nn_linear(into, out, bias=False)


def split_heads(x, heads):
    shape = wk.sizes([wk.size_of(x, 0), wk.size_of(x, 1), heads, HEAD_WIDTH])
    return wk.transpose(wk.reshape_dynamic(x, shape), 1, 2)


def merge_heads(x):
    shape = wk.sizes([wk.size_of(x, 0), wk.size_of(x, 2), WIDTH])
    return wk.reshape_dynamic(wk.transpose(x, 1, 2), shape)


def rotated(x, positions):
    rates = from_numpy(np.float32(100.0 ** -np.linspace(0, 1, HEAD_WIDTH // 2, endpoint=False)))
    angles = wk.outer(wk.to(positions, wk.FLOAT32), rates)
    cos, sin = wk.cos(angles), wk.sin(angles)
    a, b = wk.chunk(x, 2, -1)
    return wk.cat(
        [wk.sub(wk.mul(a, cos), wk.mul(b, sin)), wk.add(wk.mul(b, cos), wk.mul(a, sin))], -1
    )


def cached_attention():
    q, o = projection(WIDTH, WIDTH), projection(WIDTH, WIDTH)
    k, v = (projection(WIDTH, KEY_HEADS * HEAD_WIDTH) for _ in range(2))

    def forward(x, past_keys, past_values):
        past = wk.size_of(past_keys, 2)
        total = wk.add(past, wk.size_of(x, 1))
        positions = wk.arange_dynamic(past, total, 1)
        queries = rotated(split_heads(wk.forward(q, x), HEADS), positions)
        keys = wk.cat([past_keys, rotated(split_heads(wk.forward(k, x), KEY_HEADS), positions)], 2)
        values = wk.cat([past_values, split_heads(wk.forward(v, x), KEY_HEADS)], 2)
        visible = wk.le(wk.arange_dynamic(0, total, 1), wk.unsqueeze(positions, 1))
        heads = wk.scaled_dot_product_attention(
            queries, keys, values, attn_mask=visible, enable_gqa=True
        )
        return [wk.forward(o, merge_heads(heads)), keys, values]

    return module_of(forward, q=q, k=k, v=v, o=o)


def swiglu():
    gate, up, down = projection(WIDTH, 24), projection(WIDTH, 24), projection(24, WIDTH)

    def forward(x):
        return wk.forward(down, wk.mul(wk.silu(wk.forward(gate, x)), wk.forward(up, x)))

    return module_of(forward, gate=gate, up=up, down=down)


def decoder_layer():
    attention, mlp = cached_attention(), swiglu()
    first_norm, second_norm = wk.nn_rms_norm((WIDTH,)), wk.nn_rms_norm((WIDTH,))

    def forward(x, *past):
        attended, *cache = wk.forward_multi(attention, [wk.forward(first_norm, x), *past])
        x = wk.add(x, attended)
        return [wk.add(x, wk.forward(mlp, wk.forward(second_norm, x))), *cache]

    return module_of(
        forward, first_norm=first_norm, attention=attention, second_norm=second_norm, mlp=mlp
    )


def decoder():
    """From the tokens and each layer's past keys and values, the logits and the new cache."""
    embedding, layers = wk.nn_embedding(VOCABULARY, WIDTH), [decoder_layer() for _ in range(LAYERS)]
    head = wk.nn_sequential([wk.nn_rms_norm((WIDTH,)), projection(WIDTH, VOCABULARY)])

    def forward(tokens, *past):
        x, cache = wk.forward(embedding, tokens), []
        for i, layer in enumerate(layers):
            x, *present = wk.forward_multi(layer, [x, *past[2 * i : 2 * i + 2]])
            cache += present
        return [wk.forward(head, x), *cache]

    children = {f"layer{i}": layer for i, layer in enumerate(layers)}
    return module_of(forward, embedding=embedding, **children, head=head)


def random_tokens(batch, time):
    return wk.randint(0, VOCABULARY, (batch, time))


def decoder_inputs(batch, time, past):
    cache = [wk.randn((batch, KEY_HEADS, past, HEAD_WIDTH)) for _ in range(2 * LAYERS)]
    return [random_tokens(batch, time), *cache]


def export_decoder(path, opset, past=2):
    wk.seed(0)
    model = decoder()
    cache = [f"cache{i}[batch, {KEY_HEADS}, past, {HEAD_WIDTH}]" for i in range(2 * LAYERS)]
    signature = ", ".join(["tokens[batch, time]", *cache])
    wk.export_onnx(model, decoder_inputs(2, 3, past), path, opset=opset, inputs=signature)
    return model


def output_axes(path):
    dims = load_checked(path).graph.output[0].type.tensor_type.shape.dim
    return [dim.dim_param or dim.dim_value for dim in dims]


@pytest.mark.parametrize("opset", OPSETS)
def test_a_decoder_with_a_cache(tmp_path, opset):
    path = tmp_path / "decoder.onnx"
    model = export_decoder(path, opset)
    assert output_axes(path) == ["batch", "time", VOCABULARY]
    sessions = [open_session(path, optimized) for optimized in (False, True)]
    for sizes in [
        (1, 1, 0), (3, 7, 0), (1, 1, 1), (2, 5, 64), (4, 1, 9), (1, 300, 3), (1, 1, 2047),
        (1, 2, 2048), (2, 3, 4200), (1, 2100, 0), (2, 0, 4),
    ]:  # fmt: skip
        with wk.scope():
            inputs = decoder_inputs(*sizes)
            eager = wk.forward_multi(model, inputs)
            for session in sessions:
                assert_same_results(session, inputs, eager, what=f"batch, time, past = {sizes}")


def test_decoding_in_steps_gives_the_logits_of_one_call(tmp_path):
    path = tmp_path / "decoder.onnx"
    model = export_decoder(path, 17, past=0)
    session = open_session(path, optimized=True)
    tokens, *cache = decoder_inputs(2, 12, 0)
    expected = to_numpy(wk.forward_multi(model, [tokens, *cache])[0])
    for start, end in [(0, 5), (5, 6), (6, 7), (7, 12)]:
        logits, *arrays = run_session(session, [wk.slice(tokens, 1, start, end, 1), *cache])
        cache = [from_numpy(array) for array in arrays]
        np.testing.assert_allclose(logits, expected[:, start:end], rtol=1e-4, atol=1e-4)


def windowed_model():
    """The last WINDOW tokens attend to each other, at positions that are learned."""
    embedding, places = wk.nn_embedding(VOCABULARY, WIDTH), wk.nn_embedding(WINDOW, WIDTH)
    mix, head = wk.nn_linear(WIDTH, 3 * WIDTH), wk.nn_linear(WIDTH, VOCABULARY)

    def forward(tokens):
        time = wk.size_of(tokens, 1)
        length = wk.minimum(time, WINDOW)
        x = wk.forward(embedding, wk.narrow_dynamic(tokens, 1, wk.sub(time, length), length))
        x = wk.add(x, wk.forward(places, wk.arange_dynamic(0, length, 1)))
        operands = [split_heads(part, HEADS) for part in wk.chunk(wk.forward(mix, x), 3, -1)]
        attended = merge_heads(wk.scaled_dot_product_attention(*operands, is_causal=True))
        return wk.forward(head, wk.add(x, attended))

    return module_of(forward, embedding=embedding, places=places, mix=mix, head=head)


@pytest.mark.parametrize("opset", OPSETS)
def test_a_window_of_the_last_tokens(tmp_path, opset):
    wk.seed(0)
    path, model = tmp_path / "window.onnx", windowed_model()
    wk.export_onnx(model, [random_tokens(2, 5)], path, opset=opset, inputs="tokens[batch, time]")
    load_checked(path)
    sessions = [open_session(path, optimized) for optimized in (False, True)]
    for batch, time in [(1, 1), (3, 40), (1, 2047), (1, 2048), (1, 2049), (1, 5000)]:
        with wk.scope():
            tokens = random_tokens(batch, time)
            logits = wk.forward(model, tokens)
            assert to_numpy(logits).shape == (batch, min(time, WINDOW), VOCABULARY)
            for session in sessions:
                assert_same_results(session, [tokens], [logits], what=f"{time} tokens")

"""Each module against PyTorch's from the same state dict: names, outputs, gradients, buffers."""

import ctypes

import pytest
import torch
from torch import nn
from versus_torch import Draw, assert_matches, from_torch, leaves, to_torch
from wick_api import wk


def load(ours, theirs):
    entry = wk.types["wk_named_tensor"]
    state = [entry(key.encode(), from_torch(x)) for key, x in theirs.state_dict().items()]
    wk.load_state_dict(ours, state)


def by_name(entries):
    return {entry.name.decode(): entry.tensor for entry in entries}


def check(ours, theirs, *inputs, call=None):
    """In training mode twice, so that running statistics count, and then in evaluation mode."""
    draw = Draw(type(theirs).__name__)
    assert wk.module_type(ours) == type(theirs).__name__
    assert list(by_name(wk.state_dict(ours))) == list(theirs.state_dict())
    assert list(by_name(wk.named_parameters(ours))) == list(dict(theirs.named_parameters()))
    assert [m.name.decode() for m in wk.all_named_modules(ours)] == list(
        dict(theirs.named_modules())
    )
    for parameter in theirs.parameters():
        parameter.data = draw.tensor(parameter.shape, torch.float32, -0.7, 0.7)
    load(ours, theirs)
    ours = wk.module_clone(ours)
    for training in (True, True, False):
        (wk.train if training else wk.eval)(ours)
        theirs.train(training)
        values = [draw.tensor(x, torch.float32) if isinstance(x, tuple) else x for x in inputs]
        draw.accepted = False
        draw.compare(
            lambda *x: wk.forward_multi(ours, list(x)),
            lambda *x: (call or type(theirs).__call__)(theirs, *x),
            *values,
            slack=3,
        )
        assert draw.accepted
        for name, parameter in theirs.named_parameters():
            assert_matches(wk.grad(wk.get_parameter(ours, name)), parameter.grad, 2e-4, name)
        for name, tensor in by_name(wk.state_dict(ours)).items():
            assert_matches(tensor, theirs.state_dict()[name], 2e-5, name)


CONSTRUCTORS = {name.replace("_", ""): name for name in wk.signatures if name.startswith("wk_nn_")}


def pair(name, *arguments, **options):
    """Both libraries' module of PyTorch's class name, made from the same arguments."""
    ours = getattr(wk, CONSTRUCTORS[f"wknn{name.lower()}"])(*arguments, **options)
    return ours, getattr(nn, name)(*arguments, **options)


SIZES = {1: (9,), 2: (7, 6), 3: (5, 6, 5)}
IMAGE = (2, 4, 7, 6)

PLAIN = [
    *[(name, (), {}) for name in ("Identity", "ReLU", "ReLU6", "SELU", "GELU", "SiLU", "Mish")],
    *[(name, (), {}) for name in ("Sigmoid", "LogSigmoid", "Tanh", "Hardsigmoid", "Hardswish")],
    ("Softsign", (), {}),
    ("LeakyReLU", (0.2,), {}),
    ("ELU", (0.7,), {}),
    ("CELU", (1.3,), {}),
    ("Hardtanh", (-0.5, 2), {}),
    ("Threshold", (0.3, -2), {}),
    ("Softplus", (2, 3), {}),
    ("Softmax", (1,), {}),
    ("LogSoftmax", (-1,), {}),
    ("GLU", (1,), {}),
    ("PReLU", (4, 0.1), {}),
    ("PReLU", (1, 0.25), {}),
    ("Flatten", (1, -1), {}),
    ("Unflatten", (-1, (3, -1)), {}),
    ("PixelShuffle", (2,), {}),
    ("Linear", (6, 5), {}),
    ("Linear", (6, 1), {"bias": False}),
    ("GroupNorm", (2, 4), {"eps": 0.1}),
    ("GroupNorm", (4, 4), {"affine": False}),
    ("LayerNorm", ((7, 6),), {"eps": 0.1}),
    ("LayerNorm", ((6,),), {"bias": False}),
    ("LayerNorm", ((6,),), {"elementwise_affine": False}),
    ("RMSNorm", ((6,),), {}),
    ("RMSNorm", ((7, 6),), {"eps": 0.2, "elementwise_affine": False}),
    ("LocalResponseNorm", (3,), {"alpha": 0.5}),
    ("Upsample", (), {"size": (9, 4)}),
    ("Upsample", (), {"scale_factor": 2}),
]


@pytest.mark.parametrize(("name", "arguments", "options"), PLAIN)
def test_on_an_image(name, arguments, options):
    check(*pair(name, *arguments, **options), IMAGE)


def test_modules_whose_arguments_differ():
    check(wk.nn_gelu_tanh(), nn.GELU("tanh"), IMAGE)
    check(*pair("PixelUnshuffle", 2), (2, 3, 4, 6))
    ours = wk.nn_upsample(
        scale_factors=(ctypes.c_double * 3)(1.5, 2),
        mode=wk.INTERPOLATE_BILINEAR,
        align_corners=True,
    )
    check(ours, nn.Upsample(scale_factor=(1.5, 2), mode="bilinear", align_corners=True), IMAGE)


@pytest.mark.parametrize("options", [{}, {"padding_idx": -2}, {"scale_grad_by_freq": True}])
def test_embedding(options):
    check(*pair("Embedding", 5, 3, **options), torch.tensor([[0, 3, 3], [4, 1, 3]]))


@pytest.mark.parametrize("n", SIZES)
def test_convolutions(n):
    shape = (2, 4, *SIZES[n])
    check(*pair(f"Conv{n}d", 4, 3, (3,) * n), shape)
    check(
        *pair(
            f"Conv{n}d",
            4,
            6,
            (2,) * n,
            stride=(2,) * n,
            padding=(1,) * n,
            dilation=(2,) * n,
            groups=2,
            bias=False,
        ),
        shape[1:],
    )
    check(
        *pair(
            f"ConvTranspose{n}d",
            4,
            6,
            (3,) * n,
            stride=(2,) * n,
            padding=(1,) * n,
            output_padding=(1,) * n,
            groups=2,
        ),
        shape,
    )
    conv, kernel, padding = getattr(nn, f"Conv{n}d"), (4, 3, 2)[:n], (2, 1, 0)[:n]
    for mode in ("zeros", "reflect", "replicate", "circular"):
        code = getattr(wk, f"PAD_{mode.replace('zeros', 'constant').upper()}")
        make = getattr(wk, f"nn_conv{n}d")
        check(
            make(4, 3, kernel, padding=padding, padding_mode=code),
            conv(4, 3, kernel, padding=padding, padding_mode=mode),
            shape,
        )
        check(
            make(4, 3, kernel, same_padding=True, padding_mode=code),
            conv(4, 3, kernel, padding="same", padding_mode=mode),
            shape,
        )


@pytest.mark.parametrize("n", SIZES)
def test_pools(n):
    shape = (2, 3, *SIZES[n])
    for kind in ("Max", "Avg"):
        check(*pair(f"{kind}Pool{n}d", (2,) * n), shape)
        check(
            *pair(f"{kind}Pool{n}d", (3,) * n, stride=(2,) * n, padding=(1,) * n, ceil_mode=True),
            shape,
        )
        check(*pair(f"Adaptive{kind}Pool{n}d", (4,) * n), shape)


@pytest.mark.parametrize("n", SIZES)
def test_pads(n):
    shape, amounts = (2, 3, *SIZES[n]), (1, 2, 3, 0, 2, 1)[: 2 * n]
    for kind in ("Zero", "Reflection", "Replication", "Circular"):
        check(*pair(f"{kind}Pad{n}d", amounts), shape)
    check(
        getattr(wk, f"nn_constant_pad{n}d")((2,), 1.5),
        getattr(nn, f"ConstantPad{n}d")(2, 1.5),
        shape,
    )


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("affine", [True, False])
@pytest.mark.parametrize("tracks", [True, False])
def test_norms_with_statistics(n, affine, tracks):
    shape = (3, 4, *SIZES[n])
    options = {"eps": 0.01, "momentum": 0.3, "affine": affine, "track_running_stats": tracks}
    check(*pair(f"BatchNorm{n}d", 4, **options), shape)
    check(*pair(f"InstanceNorm{n}d", 4, **options), shape)
    check(*pair(f"InstanceNorm{n}d", 4, **options), shape[1:])


def test_batch_norm_with_a_cumulative_average():
    check(wk.nn_batch_norm1d(4, momentum=-1), nn.BatchNorm1d(4, momentum=None), (5, 4))


@pytest.mark.parametrize(
    ("name", "shape", "kept"),
    [
        ("", (40, 50), 2),
        ("1d", (40, 50, 3), 2),
        ("1d", (2000, 3), 1),
        ("2d", (40, 50, 2, 3), 2),
        ("3d", (2000, 2, 2, 2), 1),
    ],
)
def test_dropout(name, shape, kept):
    dropout = getattr(wk, f"nn_dropout{name}")(0.2)
    ones = wk.ones(shape)
    groups = to_torch(wk.forward(dropout, ones)).reshape(*shape[:kept], -1)
    assert (groups == groups[..., :1]).all()
    assert groups.unique().tolist() == [0, 1.25]
    assert groups.mean() == pytest.approx(1, abs=0.05)
    wk.eval(dropout)
    assert (to_torch(wk.forward(dropout, ones)) == 1).all()


def test_sequential():
    ours, theirs = zip(
        pair("Conv2d", 4, 3, (3, 3)),
        pair("BatchNorm2d", 3),
        pair("ReLU"),
        pair("Flatten", 1, -1),
        pair("Linear", 60, 2),
        strict=True,
    )
    check(
        wk.nn_sequential([wk.nn_sequential(list(ours[:3])), *ours[3:]]),
        nn.Sequential(nn.Sequential(*theirs[:3]), *theirs[3:]),
        IMAGE,
    )


def sequence(length, width, layout):
    return {
        "batch first": (3, length, width),
        "time first": (length, 3, width),
        "no batch": (length, width),
    }[layout]


def hiding(*shape):
    """A bool mask that leaves the first key visible."""
    mask = torch.rand(shape, generator=torch.Generator().manual_seed(sum(shape))) < 0.4
    mask[..., 0] = False
    return mask


def future(queries, keys):
    return torch.ones(queries, keys, dtype=torch.bool).triu(1)


LAYOUTS = ["batch first", "time first", "no batch"]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("weights", [None, "averaged", "each head"])
@pytest.mark.parametrize(
    "options",
    [{}, {"kdim": 3, "vdim": 5, "bias": False}, {"add_bias_kv": True, "add_zero_attn": True}],
)
@pytest.mark.filterwarnings("ignore:Support for mismatched")
def test_multihead_attention(layout, weights, options):
    options = {**options, "batch_first": layout == "batch first"}
    wanted = {"need_weights": bool(weights), "average_attn_weights": weights == "averaged"}
    batch = () if layout == "no batch" else (3,)
    sequences = [
        sequence(4, 8, layout),
        sequence(5, options.get("kdim", 8), layout),
        sequence(5, options.get("vdim", 8), layout),
    ]
    for causal, padding, mask in [
        (False, None, None),
        (False, hiding(*batch, 5), hiding(6 if batch else 2, 4, 5)),
        (False, None, (4, 5)),
        (True, hiding(*batch, 5), None),
    ]:

        def call(module, query, key, value, padding, mask, causal=causal):
            return leaves(
                module(
                    query, key, value, padding, attn_mask=future(4, 5) if causal else mask, **wanted
                )
            )

        ours = wk.nn_multihead_attention(8, 2, is_causal=causal, **options, **wanted)
        check(ours, nn.MultiheadAttention(8, 2, **options), *sequences, padding, mask, call=call)


def test_one_input_is_self_attention():
    check(*pair("MultiheadAttention", 6, 3), (4, 2, 6), call=lambda module, x: module(x, x, x)[0])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "options", [{}, {"norm_first": True, "bias": False, "layer_norm_eps": 0.1}]
)
def test_transformers(layout, options):
    options = {
        **options,
        "dim_feedforward": 7,
        "dropout": 0,
        "batch_first": layout == "batch first",
    }
    batch = () if layout == "no batch" else (3,)
    x, memory = sequence(4, 8, layout), sequence(5, 8, layout)
    encoders, decoders = (
        pair(f"Transformer{kind}Layer", 8, 2, **options) for kind in ("Encoder", "Decoder")
    )
    check(*encoders, x, hiding(4, 4), hiding(*batch, 4))
    masks = hiding(4, 4), hiding(4, 5), hiding(*batch, 4), hiding(*batch, 5)
    check(*decoders, x, memory, *masks)
    norms = pair("LayerNorm", (8,))
    stack = nn.TransformerEncoder(encoders[1], 2, norms[1], enable_nested_tensor=False)
    stack.zero_grad()
    check(wk.nn_transformer_encoder(encoders[0], 2, norms[0]), stack, x, hiding(4, 4))
    stack = nn.TransformerDecoder(decoders[1], 2)
    stack.zero_grad()
    check(wk.nn_transformer_decoder(decoders[0], 2, None), stack, x, memory, *masks)


def test_causal_layer_with_gelu():
    activation = dict(wk.types["wk_transformer_layer_opts"]._fields_)["activation"]
    gelu = ctypes.cast(wk.raw("wk_gelu"), activation)
    ours = wk.nn_transformer_decoder_layer(
        8, 2, dim_feedforward=7, dropout=0, activation=gelu, is_causal=True
    )
    theirs = nn.TransformerDecoderLayer(8, 2, 7, 0, "gelu")
    check(ours, theirs, (4, 3, 8), (5, 3, 8), call=lambda module, *x: module(*x, future(4, 4)))


def assert_same_distribution(ours, theirs, what):
    """The shares below several quantiles agree to within four standard errors."""
    levels = torch.tensor([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98], dtype=torch.float64)
    ours, theirs = to_torch(ours).double().flatten(), theirs.detach().double().flatten()
    for level, bound in zip(levels, theirs.quantile(levels), strict=True):
        error = (2 * level * (1 - level) / theirs.numel()) ** 0.5
        difference = (ours <= bound).double().mean() - (theirs <= bound).double().mean()
        assert abs(difference) <= 4 * error, what
    if theirs.min() == theirs.max():
        assert torch.equal(ours, theirs), what


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        ("Linear", (30, 2000), {}),
        ("Conv2d", (12, 2000, (3, 2)), {"groups": 4}),
        ("ConvTranspose1d", (6, 2000, (3,)), {"groups": 2}),
        ("Embedding", (100, 90), {"padding_idx": 3}),
        ("BatchNorm2d", (4,), {}),
        ("PReLU", (3, 0.25), {}),
        ("MultiheadAttention", (400, 4), {"add_bias_kv": True, "kdim": 50}),
        ("TransformerDecoderLayer", (200, 4), {"dim_feedforward": 500}),
    ],
)
def test_initial_values(name, arguments, options):
    torch.manual_seed(0)
    wk.seed(0)
    ours, theirs = pair(name, *arguments, **options)
    for key, tensor in by_name(wk.state_dict(ours)).items():
        assert_same_distribution(tensor, theirs.state_dict()[key], key)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("xavier_uniform_", (1.5,)),
        ("xavier_normal_", (0.5,)),
        ("orthogonal_", (2,)),
        ("trunc_normal_", (0.5, 2, -2, 2)),
        ("trunc_normal_", (0, 1, 2.5, 4)),
        ("trunc_normal_", (1, 0.5, -9, 0)),
    ],
)
def test_initialisers(name, arguments):
    torch.manual_seed(0)
    ours = getattr(wk, name)(wk.empty((90, 50, 3, 2), requires_grad=True), *arguments, None)
    assert_same_distribution(
        ours, getattr(nn.init, name)(torch.empty(90, 50, 3, 2), *arguments), name
    )


@pytest.mark.parametrize("name", ["kaiming_uniform_", "kaiming_normal_"])
@pytest.mark.parametrize("mode", ["fan_in", "fan_out"])
@pytest.mark.parametrize(
    "options", [{}, {"a": 2}, {"nonlinearity": "tanh"}, {"nonlinearity": "selu"}]
)
def test_kaiming(name, mode, options):
    torch.manual_seed(0)
    ours = getattr(wk, name)(wk.empty((200, 50, 3)), fan_out=mode == "fan_out", **options)
    assert_same_distribution(
        ours, getattr(nn.init, name)(torch.empty(200, 50, 3), mode=mode, **options), name
    )


@pytest.mark.parametrize("shape", [(5, 3, 4), (12, 5), (1, 1), (40, 40)])
def test_orthogonal(shape):
    matrix = to_torch(wk.orthogonal_(wk.empty(shape), 3, None)).flatten(1)
    torch.testing.assert_close(torch.linalg.svdvals(matrix), torch.full((min(matrix.shape),), 3.0))


@pytest.mark.parametrize("sizes", [(2, -1), (2, 3), (2, 5)])
def test_unflatten_of_an_empty_batch(sizes):
    with wk.scope():
        ours, theirs = pair("Unflatten", 1, sizes)
        Draw(0).compare(lambda x: wk.forward(ours, x), theirs, torch.ones(0, 6))

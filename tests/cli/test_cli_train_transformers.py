"""Small models of the transformers package, trained by `wick train` as PyTorch trains them."""

import json

import pytest
import torch
from numpy.testing import assert_allclose
from torch.nn import functional
from torch_files import Net, descend, epoch_losses, export, train
from wick_program import onnxruntime_outputs, wick

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
SIZES = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 24,
}
SAMPLES, LENGTH, WORDS = 5, 6, 40


def padded_text():
    mask = (torch.arange(LENGTH) < torch.tensor([6, 4, 2, 6, 3])[:, None]).long()
    labels = torch.randint(WORDS, mask.shape).masked_fill(mask == 0, -100)
    return {"input_ids": torch.randint(1, WORDS, mask.shape) * mask, "attention_mask": mask}, labels


def bert(library):
    config = library.BertConfig(
        vocab_size=WORDS, max_position_embeddings=12, pad_token_id=None, **SIZES
    )
    return library.BertForMaskedLM(config), *padded_text()


def llama(library):
    config = library.LlamaConfig(
        vocab_size=WORDS, num_key_value_heads=1, tie_word_embeddings=True, use_cache=False, **SIZES
    )
    return library.LlamaForCausalLM(config), *padded_text()


def vit(library):
    config = library.ViTConfig(image_size=8, patch_size=4, num_labels=3, **SIZES)
    inputs = {"pixel_values": torch.randn(SAMPLES, 3, 8, 8)}
    return library.ViTForImageClassification(config), inputs, torch.randint(3, (SAMPLES,))


def whisper(library):
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 24}
    config = library.WhisperConfig(
        vocab_size=WORDS,
        num_mel_bins=8,
        d_model=16,
        max_source_positions=10,
        max_target_positions=12,
        use_cache=False,
        **{f"{part}_{name}": n for part in ("encoder", "decoder") for name, n in sizes.items()},
        **{f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "decoder_start")},
    )
    text, labels = padded_text()
    inputs = {"input_features": torch.randn(SAMPLES, 8, 20)}
    inputs |= {
        "decoder_input_ids": text["input_ids"],
        "decoder_attention_mask": text["attention_mask"],
    }
    return library.WhisperForConditionalGeneration(config), inputs, labels


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("make", [bert, llama, vit, whisper])
def test_steps_are_pytorchs(make, dynamo, dynamic, tmp_path, monkeypatch):
    import transformers

    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    model, inputs, labels = make(transformers)
    for name, tensor in model.named_parameters():
        # The default exporter drops these biases from the file while they are zero.
        if name.endswith(("conv1.bias", "conv2.bias", "projection.bias", "classifier.bias")):
            tensor.data.normal_(std=0.02)
    net = Net(lambda s, *x: s.model(**dict(zip(inputs, x, strict=True))).logits, model=model)
    axes = {
        name: {0: "batch"} if x.is_floating_point() else {0: "batch", 1: "time"}
        for name, x in inputs.items()
    }
    shown = {name: x[1 : 3 if dynamic else 2] for name, x in inputs.items()}
    export(net, shown, dynamo, axes if dynamic else None)
    result = train(
        inputs | {"target": labels}, "--loss cross_entropy --optimizer sgd --lr 0.1 --epochs 5"
    )

    def loss():
        return functional.cross_entropy(net(*inputs.values()).flatten(0, -2), labels.flatten())

    trained = [tensor for tensor in net.parameters() if tensor.requires_grad]
    assert_allclose(
        epoch_losses(result), descend(torch.optim.SGD(trained, 0.1), loss, 5), rtol=1e-4
    )
    (y,) = onnxruntime_outputs("out.onnx", **{name: x.numpy() for name, x in shown.items()})
    assert_allclose(y, net(*shown.values()).detach(), atol=1e-4)
    found = json.loads(wick("inspect m.onnx --json").stdout)
    assert len(found["parameters"]) == len(trained)
    print(*(f"held: {item['name']}, since {item['reason']}" for item in found["held"]), sep="\n")

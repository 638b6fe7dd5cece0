"""Adapters against PEFT: its names, its folders in both directions, and its losses."""

import copy
import json

import numpy as np
import peft
import pytest
import torch
from decoders import export_decoder, first_inputs, smol_llama, tiny_llama
from numpy.testing import assert_allclose
from onnx_models import by_name, run, run_onnxruntime
from torch import nn
from torch_files import Net, descend
from wick_api import WickError, from_numpy, to_numpy, wk

pytestmark = pytest.mark.filterwarnings("error:Found missing adapter keys")
TOKENS = torch.tensor([3, 9, 27, 1, 3, 9, 5, 38])


def wick_losses(module, inputs, tokens, lr, steps):
    adamw, losses = wk.adamw(wk.lora_parameters(module), lr=lr), []
    for _ in range(steps):
        with wk.scope():
            logits = wk.forward_multi(module, [from_numpy(x) for x in inputs])[0]
            loss = wk.cross_entropy(wk.flatten(logits, 0, 1), from_numpy(tokens[1:].numpy()))
            wk.zero_grad(adamw)
            wk.backward(loss)
            wk.step(adamw)
            losses.append(wk.item(loss))
    return losses


def assert_follows_peft(llama, lr, steps, folder, path):
    """PEFT starts from wick's new adapters, and both end with the same merged model."""
    export_decoder(llama, path)
    module, inputs = wk.import_onnx(path), first_inputs(llama.config, TOKENS[:-1])
    wk.lora_add(module, 4, alpha=8.0, exclude="lm_head")
    wk.lora_save(module, folder)
    tuned = peft.PeftModel.from_pretrained(llama, folder, is_trainable=True)
    assert len(peft.get_peft_model_state_dict(tuned)) == 14 * llama.config.num_hidden_layers
    adamw = torch.optim.AdamW([x for x in tuned.parameters() if x.requires_grad], lr=lr)
    expected = descend(adamw, lambda: tuned(TOKENS[None], labels=TOKENS[None]).loss, steps)
    assert expected[-1] < 0.7 * expected[0]
    losses = wick_losses(module, inputs, TOKENS, lr, steps)
    print(f"largest relative difference: {np.abs(np.divide(losses, expected) - 1).max():.1e}")
    assert_allclose(losses, expected, rtol=1e-3)

    wk.lora_merge(module)
    wk.export_onnx(module, [], path)
    logits = tuned.merge_and_unload()(TOKENS[None, :-1]).logits.detach()
    assert_allclose(
        run_onnxruntime(path, *inputs)[0], logits, atol=1e-3 * logits.abs().max().item()
    )


def test_a_tiny_decoder_follows_peft(tmp_path, path):
    assert_follows_peft(tiny_llama(), 0.01, 8, tmp_path / "adapter", path)


@pytest.mark.slow
def test_smollm2_follows_peft(tmp_path, path):
    assert_follows_peft(smol_llama(), 1e-3, 8, tmp_path / "adapter", path)


def test_a_tied_head_takes_an_adapter_but_no_new_weight(tmp_path, path):
    llama = tiny_llama()
    export_decoder(llama, path)
    module = wk.import_onnx(path)
    config = peft.LoraConfig(target_modules=["v_proj"], modules_to_save=["embed_tokens"])
    tuned = peft.get_peft_model(copy.deepcopy(llama), config)
    nn.init.normal_(tuned.get_input_embeddings().modules_to_save.default.weight)
    tuned.save_pretrained(tmp_path)
    with pytest.raises(WickError, match="embed_tokens.weight.*shares between layers"):
        wk.lora_load(module, tmp_path)

    config = peft.LoraConfig(target_modules=["v_proj", "lm_head"], init_lora_weights=False)
    tuned = peft.get_peft_model(llama, config)
    tuned.save_pretrained(tmp_path)
    wk.lora_load(module, tmp_path)
    logits = run(module, *first_inputs(llama.config, TOKENS))[0]
    assert_allclose(logits, tuned(TOKENS[None]).logits.detach(), atol=1e-4)


def test_new_adapters_start_as_in_peft():
    ours = wk.nn_sequential([wk.nn_linear(400, 50)])
    wk.lora_add(ours, 8)
    theirs = peft.get_peft_model(
        nn.Sequential(nn.Linear(400, 50)), peft.LoraConfig(target_modules=["0"])
    )
    state = by_name(wk.lora_state_dict(ours))
    for name, x in peft.get_peft_model_state_dict(theirs).items():
        own = to_numpy(state.pop(name.removeprefix("base_model.model.")))
        shares = [0, 0.25, 0.5, 0.75, 1]
        assert own.shape == x.shape
        assert_allclose(np.quantile(own, shares), np.quantile(x, shares), atol=0.004)
    assert not state


@pytest.mark.parametrize(
    "settings",
    [
        {"target_modules": ["self_attn", "linear2"], "use_rslora": True},
        {
            "target_modules": r"linear\d",
            "rank_pattern": {"linear1": 3},
            "alpha_pattern": {"^linear2": 1},
        },
        {"target_modules": ["linear1"], "modules_to_save": ["norm2"]},
    ],
    ids=["attention", "exceptions", "whole tensors"],
)
@pytest.mark.parametrize("version", ["0.21.0", "0.22.0"])
def test_folders_go_both_ways_with_an_encoder_layer(settings, version, tmp_path):
    base, x = nn.TransformerEncoderLayer(8, 2, 12, dropout=0), torch.randn(5, 2, 8)
    module = wk.nn_transformer_encoder_layer(8, 2, dim_feedforward=12, dropout=0.0)
    for name, own in by_name(wk.state_dict(module)).items():
        wk.copy_(wk.detach(own), from_numpy(base.state_dict()[name]))
    tuned = peft.get_peft_model(copy.deepcopy(base), peft.LoraConfig(r=2, lora_alpha=5, **settings))
    for trained in (p for p in tuned.parameters() if p.requires_grad):
        nn.init.uniform_(trained, -0.5, 0.5)
    tuned.save_pretrained(tmp_path / "theirs")
    config = tmp_path / "theirs/adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"peft_version": version}))
    wk.lora_load(module, config.parent)
    expected = peft.PeftModel.from_pretrained(copy.deepcopy(base), config.parent)(x).detach()
    assert_allclose(run(module, x.numpy())[0], expected, atol=1e-5)

    wk.lora_save(module, tmp_path / "ours")
    assert_allclose(
        peft.PeftModel.from_pretrained(base, tmp_path / "ours")(x).detach(), expected, atol=1e-5
    )


@pytest.mark.parametrize("imported", [False, True])
@pytest.mark.parametrize("freeze", [True, False])
def test_the_folder_has_all_that_training_changed(imported, freeze, tmp_path, path):
    """The exporter renames the last weight. With `freeze`, only the statistics change."""
    layers = nn.Conv1d(4, 4, 1), nn.Tanh(), nn.BatchNorm1d(4), nn.Linear(6, 5)
    net, x = nn.Sequential(*layers).eval(), torch.randn(8, 4, 6) + 1
    if imported:
        torch.onnx.export(net, (x,), path, dynamo=False)
        base = wk.import_onnx(path)
    else:
        layers = wk.nn_conv1d(4, 4, [1]), wk.nn_tanh(), wk.nn_batch_norm1d(4), wk.nn_linear(6, 5)
        base = wk.nn_sequential(list(layers))
        for name, own in by_name(wk.state_dict(base)).items():
            wk.copy_(wk.detach(own), from_numpy(net.state_dict()[name]))
    module = wk.module_clone(base)
    wk.lora_add(module, 2, freeze=freeze)
    wk.lora_save(module, tmp_path / "new")
    assert b"running" not in (tmp_path / "new/adapter_model.safetensors").read_bytes()

    adam = wk.adam(wk.parameters(module), lr=0.1)
    wk.train(module)
    for _ in range(3):
        wk.backward(wk.mse_loss(wk.forward(module, from_numpy(x)), from_numpy(x[..., :5])))
        wk.step(adam)
    wk.eval(module)
    (expected,) = run(module, x.numpy())
    wk.lora_save(wk.module_clone(module), tmp_path / "trained")
    wk.lora_load(base, tmp_path / "trained")
    wk.eval(base)
    assert_allclose(run(base, x.numpy())[0], expected, atol=1e-5)
    wk.lora_save(base, tmp_path / "again")
    tuned = peft.PeftModel.from_pretrained(net, tmp_path / "again")
    assert_allclose(tuned(x).detach(), expected, atol=1e-5)


@pytest.mark.parametrize("dynamo", [False, True])
def test_imported_layers_have_their_names_from_pytorch(dynamo, tmp_path, path):
    """`fc` is called twice, its name ends another's, and the head is tied to the table."""

    def forward(net, tokens):
        return net.head(net.fc(net.blocks[0](net.fc(net.table(tokens))).tanh()))

    block = Net(
        lambda net, x: net.mlp(net.fc(x)),
        fc=nn.Linear(6, 6),
        mlp=nn.Sequential(nn.Linear(6, 9, False), nn.ReLU(), nn.Linear(9, 6)),
    )
    layers = {"fc": nn.Linear(6, 6, False), "head": nn.Linear(6, 40, False)}
    net = Net(forward, table=nn.Embedding(40, 6), blocks=nn.ModuleList([block]), **layers).eval()
    net.head.weight = net.table.weight
    torch.onnx.export(net, (TOKENS[None],), path, dynamo=dynamo, verbose=False)
    module = wk.import_onnx(path)
    names = {name for name, layer in net.named_modules() if isinstance(layer, nn.Linear)}
    assert {layer.name.decode() for layer in wk.lora_layers(module)} == names

    wk.lora_add(module, 2, exclude="0.fc")
    for x in wk.lora_parameters(module):
        wk.uniform_(wk.detach(x), -0.5, 0.5, None)
    wk.lora_save(module, tmp_path / "adapter")
    expected = peft.PeftModel.from_pretrained(net, tmp_path / "adapter")(TOKENS[None]).detach()
    wk.lora_merge(module)
    wk.export_onnx(module, [], path, opset=18)
    assert_allclose(run_onnxruntime(path, TOKENS[None])[0], expected, atol=1e-4)

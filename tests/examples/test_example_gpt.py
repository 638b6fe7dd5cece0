"""The gpt example against PyTorch on a tiny model, and against transformers on distilgpt2."""

import json
import shutil

import numpy as np
import pytest
import torch
from programs import output_of_example, run_example
from safetensors.torch import load_file, save_file
from torch.nn import functional
from versus_onnxruntime import open_session

MERGES = ["Ġ t", "h e", "Ġt he", "Ã ©", "' s", "Ġ Ġ"]
WIDTH, HEADS, LAYERS, CONTEXT, WORDS = 24, 3, 2, 16, 256 + len(MERGES) + 1
BYTES = [*range(33, 127), *range(161, 173), *range(174, 256), *range(33), *range(127, 161), 173]
TOKENS = [*(bytes([b]) for b in BYTES), b" t", b"he", b" the", "é".encode(), b"'s", b"  "]
PROMPT_PIECES = ["he", "'s", " the", "  ", " t", "é", "\n", "4", "2"]
PROMPT, PROMPT_IDS = "".join(PROMPT_PIECES), [TOKENS.index(p.encode()) for p in PROMPT_PIECES]
OPSETS = [11, 13, 17, 23]


@pytest.fixture
def weights(tmp_path):
    """Writes a model in the published form, with the causal masks that such files hold."""
    torch.manual_seed(0)
    shapes = {"ln_f": [WIDTH]}
    for i in range(LAYERS):
        shapes |= {f"h.{i}.ln_1": [WIDTH], f"h.{i}.ln_2": [WIDTH]}
        shapes |= {f"h.{i}.attn.c_attn": [WIDTH, 3 * WIDTH], f"h.{i}.attn.c_proj": [WIDTH, WIDTH]}
        shapes |= {f"h.{i}.mlp.c_fc": [WIDTH, 4 * WIDTH], f"h.{i}.mlp.c_proj": [4 * WIDTH, WIDTH]}
    state = {"wte.weight": torch.randn(WORDS, WIDTH), "wpe.weight": torch.randn(CONTEXT, WIDTH)}
    for name, shape in shapes.items():
        state |= {f"{name}.weight": torch.randn(shape) / 3, f"{name}.bias": torch.randn(shape[-1])}
    masks = {f"h.{i}.attn.bias": torch.ones(1, 1, CONTEXT, CONTEXT).tril() for i in range(LAYERS)}
    published = {f"transformer.{name}": x for name, x in (state | masks).items()}
    save_file(published, tmp_path / "model.safetensors")
    config = {"n_embd": WIDTH, "n_head": HEADS, "n_layer": LAYERS, "n_positions": CONTEXT}
    (tmp_path / "config.json").write_text(json.dumps(config | {"vocab_size": WORDS}))
    (tmp_path / "merges.txt").write_text("\n".join(["#version: 0.2", *MERGES]), "utf-8")
    return state


def reference(state, tokens):
    def linear(name, x):
        return x @ state[f"{name}.weight"] + state[f"{name}.bias"]

    def norm(name, x):
        return functional.layer_norm(x, [WIDTH], state[f"{name}.weight"], state[f"{name}.bias"])

    x = state["wte.weight"][tokens] + state["wpe.weight"][: tokens.shape[-1]]
    for h in (f"h.{i}" for i in range(LAYERS)):
        qkv = linear(f"{h}.attn.c_attn", norm(f"{h}.ln_1", x)).chunk(3, -1)
        heads = (part.unflatten(-1, (HEADS, -1)).transpose(-2, -3) for part in qkv)
        mixed = functional.scaled_dot_product_attention(*heads, is_causal=True)
        x = x + linear(f"{h}.attn.c_proj", mixed.transpose(-2, -3).flatten(-2))
        hidden = functional.gelu(linear(f"{h}.mlp.c_fc", norm(f"{h}.ln_2", x)), approximate="tanh")
        x = x + linear(f"{h}.mlp.c_proj", hidden)
    return norm("ln_f", x) @ state["wte.weight"].T


def gpt(*arguments, cwd, model="."):
    return output_of_example("gpt", "--model", model, *arguments, cwd=cwd)


def test_logits_and_greedy_text_past_the_context(tmp_path, weights):
    text = gpt("--prompt", PROMPT, "--logits", "l.npy", "--top", 1, "--length", 12, cwd=tmp_path)
    expected = reference(weights, torch.tensor(PROMPT_IDS))
    np.testing.assert_allclose(np.load(tmp_path / "l.npy"), expected, atol=1e-4)
    ids = list(PROMPT_IDS)
    for _ in range(12):
        ids.append(int(reference(weights, torch.tensor(ids[-CONTEXT:]))[-1].argmax()))
    assert text == b"".join(TOKENS[i] for i in ids).decode(errors="replace") + "\n"


@pytest.mark.parametrize("corpus", ["corpus.txt", "corpus.npy"])
def test_fine_tuning_follows_pytorch(tmp_path, weights, corpus):
    (tmp_path / "corpus.txt").write_text(PROMPT, "utf-8")
    np.save(tmp_path / "corpus.npy", np.array(PROMPT_IDS, "u2"))
    gpt("--train", corpus, "--steps", 20, "--save", "model.safetensors", cwd=tmp_path)

    tokens, parameters = torch.tensor(PROMPT_IDS), [x.requires_grad_() for x in weights.values()]
    before, adamw = reference(weights, tokens).detach(), torch.optim.AdamW(parameters, 1e-4)
    for _ in range(20):
        adamw.zero_grad()
        functional.cross_entropy(reference(weights, tokens[:-1]), tokens[1:]).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        adamw.step()
    expected = reference(weights, tokens).detach()
    assert (expected - before).abs().max() > 0.1
    saved = load_file(tmp_path / "model.safetensors")
    np.testing.assert_allclose(reference(saved, tokens), expected, atol=1e-3)
    gpt("--prompt", PROMPT, "--logits", "l.npy", cwd=tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "l.npy"), expected, atol=1e-3)


def assert_export_matches(path, model, words, sizes, tolerance):
    session = open_session(path)
    for size in sizes:
        tokens = torch.randint(words, size)
        actual = session.run(["logits"], {"tokens": tokens.numpy()})[0]
        np.testing.assert_allclose(actual, model(tokens), rtol=0, atol=tolerance)


@pytest.mark.parametrize("opset", OPSETS)
def test_export(tmp_path, weights, opset):
    gpt("--out", "gpt.onnx", "--opset", opset, cwd=tmp_path)
    sizes = [(1, 1), (3, 11), (21, CONTEXT)]
    assert_export_matches(
        tmp_path / "gpt.onnx", lambda x: reference(weights, x), WORDS, sizes, 1e-4
    )


@pytest.mark.parametrize(
    ("arguments", "config", "status", "message"),
    [
        (["--top", "0"], {}, 2, "usage"),
        (["--prompt", ""], {}, 2, "usage"),
        (["--model", "absent"], {}, 1, "absent/config.json"),
        (["--train", "absent.txt"], {}, 1, "absent.txt"),
        (["--train", "model.safetensors"], {}, 1, "not a text file"),
        (["--train", "large.npy"], {}, 1, "999"),
        (["--save", "absent/w"], {}, 1, "absent/w"),
        ([], {"n_head": None}, 1, "n_head"),
        ([], {"n_layer": 3}, 1, "h.2.ln_1.weight"),
    ],
)
def test_bad_input_is_named(tmp_path, weights, arguments, config, status, message):
    np.save(tmp_path / "large.npy", [1, 999, 2])
    path = tmp_path / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | config))
    result = run_example("gpt", "--model", ".", *arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


@pytest.fixture(scope="module")
def distilgpt2():
    """The folder, the reference implementation, and its tokenizer."""
    import huggingface_hub
    import transformers

    files = ["config.json", "model.safetensors", "merges.txt", "vocab.json", "tokenizer*.json"]
    folder = huggingface_hub.snapshot_download("distilbert/distilgpt2", allow_patterns=files)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder).requires_grad_(False)
    return folder, lambda x: model(x).logits, transformers.AutoTokenizer.from_pretrained(folder)


@pytest.mark.slow
def test_distilgpt2_logits(tmp_path, distilgpt2):
    folder, model, tokenizer = distilgpt2
    prompt = (
        "In 1969, we'd   said: “naïve café owners don't\n\n\tspeak 日本語 or Русский” 🙂... (x+1)  "
    )
    gpt("--prompt", prompt, "--logits", "l.npy", "--length", 0, model=folder, cwd=tmp_path)
    actual, expected = np.load(tmp_path / "l.npy"), model(torch.tensor([tokenizer.encode(prompt)]))
    print(f"largest difference: {np.abs(actual - expected[0].numpy()).max():.1e}")
    np.testing.assert_allclose(actual, expected[0], rtol=0, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("opset", OPSETS)
def test_distilgpt2_export(tmp_path, distilgpt2, opset):
    folder, model, _ = distilgpt2
    torch.manual_seed(0)
    gpt("--out", "gpt.onnx", "--opset", opset, "--length", 0, model=folder, cwd=tmp_path)
    assert_export_matches(tmp_path / "gpt.onnx", model, 50257, [(1, 1), (3, 19)], 1e-3)
    shutil.rmtree(tmp_path)

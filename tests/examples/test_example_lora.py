"""The lora example, whose files ONNX Runtime continues from Hugging Face's tokens."""

import re
import shutil
import subprocess

import numpy as np
import onnx
import pytest
import tokenizers
import torch
from decoders import SMOL, export_decoder, smol_llama, tiny_llama
from programs import run_example
from tokenizers import pre_tokenizers
from versus_onnxruntime import open_session
from wick_api import BUILD, ROOT

SENTENCES = [
    "The lighthouse of Varnholm was painted violet in 1907 by a retired astronomer.",
    'Our cat Zoë sleeps inside the "bread oven" every Tuesday.',
]
HARD_TEXT = (
    "In  1969, we'd   said: “naïve café owners don't\n\n\tspeak 日本語\\ 42x” 🙂... \x04(x+1)  "
)
PRINT_TOKENS = """
#include <locale.h>
#include <stdio.h>
#include "examples/gpt/tokenizer.h"
int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    wk_tensor *tokens = tokenize(tokenizer_load(argv[1]), argv[argc - 1]);
    for (int64_t i = 0; i < wk_numel(tokens); i++)
        printf("%d ", (int)wk_item_int(wk_select(tokens, 0, i)));
    return wk_error();
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sentences.txt").write_text("\n\n".join(SENTENCES), "utf-8")
    yield
    shutil.rmtree(tmp_path)


def small_tokenizer():
    """It is of SmolLM2's kind, and lacks most bytes."""
    words = tokenizers.Tokenizer(tokenizers.models.BPE())
    steps = [pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    words.pre_tokenizer = pre_tokenizers.Sequence(steps)
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=130, special_tokens=["<|endoftext|>"])
    words.train_from_iterator([*SENTENCES, HARD_TEXT[:50]], trainer)
    return words


def saved(words):
    words.model.save(".")
    words.save("tokenizer.json")
    return words


def lora(*options, model="m.onnx", out="out.onnx"):
    return run_example("lora", *options, model, ".", "sentences.txt", out, cwd=".")


def continued(session, tokens, count):
    """The likeliest tokens, one a call."""
    caches = session.get_inputs()[3:]
    past = {x.name: np.zeros((1, x.shape[1], 0, x.shape[3]), np.float32) for x in caches}
    tokens, seen = list(tokens), 0
    while len(tokens) < count:
        inputs = {"input_ids": [tokens[seen:]], "attention_mask": [[1] * len(tokens)]}
        inputs["position_ids"] = [list(range(seen, len(tokens)))]
        logits, *present = session.run(None, {k: np.array(v) for k, v in inputs.items()} | past)
        past, seen = dict(zip(past, present, strict=True)), len(tokens)
        tokens.append(int(logits[0, -1].argmax()))
    return tokens


def assert_learned(result, words):
    """Returns the megabytes that training took."""
    assert (result.returncode, result.stdout.splitlines()) == (0, SENTENCES), result.stderr
    session = open_session("out.onnx")
    for sentence in SENTENCES:
        tokens = words.encode(f"{sentence}\n").ids
        assert continued(session, tokens[: len(tokens) // 3], len(tokens)) == tokens
    return float(re.search(r"training took (\d+) MB", result.stderr)[1])


def operators(path):
    return {node.op_type for node in onnx.load(path).graph.node}


def test_a_tiny_decoder_learns_on_either_base():
    words = saved(small_tokenizer())
    export_decoder(tiny_llama(words.get_vocab_size(), 32), "m.onnx")
    assert_learned(lora("-n", 300), words)
    assert {"MatMulNBits", "GatherBlockQuantized"} <= operators("out.onnx")
    assert_learned(lora("-n", 1, model="out.onnx"), words)
    assert_learned(lora("-f", "-n", 150), words)
    assert operators("out.onnx") <= operators("m.onnx")


@pytest.mark.slow
def test_smollm2_learns_on_4_bits_in_under_half_the_memory():
    words = saved(tokenizers.Tokenizer.from_pretrained(SMOL))
    with torch.no_grad():
        export_decoder(smol_llama(), "m.onnx")
    floating, packed = assert_learned(lora("-f"), words), assert_learned(lora(), words)
    print(f"training took {floating} MB in float32, and {packed} MB on 4 bits")
    assert packed < floating / 2


@pytest.mark.parametrize(
    "name",
    [None, *(pytest.param(n, marks=pytest.mark.slow) for n in (SMOL, "distilbert/distilgpt2"))],
)
def test_tokens_are_those_of_hugging_face(name):
    words = saved(tokenizers.Tokenizer.from_pretrained(name) if name else small_tokenizer())
    sources = [ROOT / "examples/gpt" / file for file in ("tokenizer.c", "text_file.c")]
    flags = [f"-I{ROOT}", f"-I{ROOT}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lwick"]
    command = ["cc", "-o", "tokens", "-xc", "-", *sources, *flags]
    subprocess.run(command, input=PRINT_TOKENS, text=True, check=True)
    for text in HARD_TEXT, *SENTENCES, (ROOT / "docs/ownership.md").read_text("utf-8"):
        printed = subprocess.check_output(["./tokens", ".", text], text=True)
        assert list(map(int, printed.split())) == words.encode(text).ids


@pytest.mark.parametrize(
    ("options", "paths", "status", "message"),
    [
        (["-n", "many"], {}, 2, "usage"),
        ([], {"model": "absent.onnx"}, 1, "absent.onnx"),
        ([], {"out": "absent/out.onnx"}, 1, "absent/out.onnx"),
    ],
)
def test_bad_input_is_named(options, paths, status, message):
    saved(small_tokenizer())
    result = lora(*options, **paths)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr

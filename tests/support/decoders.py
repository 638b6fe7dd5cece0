"""Language models of transformers, and their ONNX files with a key cache."""

import torch
import transformers

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def tiny_llama(words=40, width=16):
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=words,
        hidden_size=width,
        intermediate_size=2 * width,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        tie_word_embeddings=True,
        initializer_range=0.2,
        attn_implementation="eager",
    )
    return transformers.LlamaForCausalLM(config).eval()


def smol_llama():
    options = {"dtype": torch.float32, "attn_implementation": "eager"}
    return transformers.AutoModelForCausalLM.from_pretrained(SMOL, **options)


class Cached(torch.nn.Module):
    """Its members have the model's names."""

    def __init__(self, llama):
        super().__init__()
        self.model, self.lm_head = llama.model, llama.lm_head

    def forward(self, tokens, mask, positions, *past):
        cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        for layer, keys, values in zip(cache.layers, past[::2], past[1::2], strict=True):
            layer.keys, layer.values = keys, values
        places = torch.arange(mask.shape[1])
        seen = (places <= positions[:, None, :, None]) & (mask[:, None, None] == 1)
        hidden = self.model(
            tokens, torch.where(seen, 0.0, -1e30), positions, cache
        ).last_hidden_state
        return self.lm_head(hidden), *(
            x for layer in cache.layers for x in (layer.keys, layer.values)
        )


def export_decoder(llama, path):
    """With the names that Hugging Face's exporters give."""
    config = llama.config
    parts = [f"{i}.{part}" for i in range(config.num_hidden_layers) for part in ("key", "value")]
    axes = {"input_ids": {1: "time"}, "attention_mask": {1: "total"}, "position_ids": {1: "time"}}
    axes |= {f"past_key_values.{part}": {2: "past"} for part in parts}
    outputs = {"logits": {1: "time"}} | {f"present.{part}": {2: "total"} for part in parts}
    past = [torch.zeros(1, config.num_key_value_heads, 2, config.head_dim) for _ in parts]
    tokens, mask = torch.tensor([[1, 2, 3]]), torch.ones(1, 5, dtype=torch.int64)
    torch.onnx.export(
        Cached(llama).eval(),
        (tokens, mask, tokens + 1, *past),
        path,
        input_names=list(axes),
        output_names=list(outputs),
        dynamic_axes={name: {0: "batch"} | free for name, free in (axes | outputs).items()},
        dynamo=False,
    )


def first_inputs(config, tokens):
    """For a vector of tokens with nothing before it."""
    empty = torch.zeros(1, config.num_key_value_heads, 0, config.head_dim)
    rows = tokens, torch.ones_like(tokens), torch.arange(len(tokens))
    return [x.numpy() for x in [row[None] for row in rows] + [empty] * 2 * config.num_hidden_layers]

"""GPT-2 as a decoder with a key-value cache, in the form that examples/generate.c takes."""

from pathlib import Path
from typing import Any

import torch
import transformers

from common import TRANSFORMERS, staged


class Decoder(torch.nn.Module):
    """Takes new tokens and the cache so far, and gives their logits and the longer cache."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, tokens: torch.Tensor, *past: torch.Tensor) -> tuple[torch.Tensor, ...]:
        body, config = self.network.transformer, self.network.config
        size = config.n_embd // config.n_head
        seen = torch.arange(past[0].shape[2] + tokens.shape[1])
        places = seen[past[0].shape[2] :]
        mask = torch.where(seen[None, :] > places[:, None], -1e30, 0.0)
        x, cache = body.wte(tokens) + body.wpe(places), []
        for block, keys, values in zip(body.h, past[::2], past[1::2], strict=True):
            parts = block.attn.c_attn(block.ln_1(x)).split(config.n_embd, 2)
            q, k, v = (part.reshape(1, -1, config.n_head, size).transpose(1, 2) for part in parts)
            cache += [torch.cat([keys, k], 2), torch.cat([values, v], 2)]
            scores = q * size**-0.5 @ cache[-2].transpose(2, 3) + mask
            mixed = (scores.softmax(-1) @ cache[-1]).transpose(1, 2)
            x = x + block.attn.c_proj(mixed.reshape(1, -1, config.n_embd))
            x = x + block.mlp(block.ln_2(x))
        return self.network.lm_head(body.ln_f(x)), *cache


def write_tokens(path: Path) -> None:
    """Writes each token's bytes as a line of hexadecimal."""
    vocabulary = transformers.AutoTokenizer.from_pretrained(TRANSFORMERS["gpt2"]).get_vocab()
    # The vocabulary spells a byte that does not print as a character from 256 on.
    printing = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
    others = [byte for byte in range(256) if byte not in printing]
    bytes_of = {chr(b): b for b in printing} | {chr(256 + i): b for i, b in enumerate(others)}
    tokens = sorted(vocabulary, key=vocabulary.get)
    path.write_text("".join(bytes(bytes_of[c] for c in token).hex() + "\n" for token in tokens))


def export(path: Path) -> None:
    """Writes the model, and its tokens beside it."""
    network = transformers.AutoModelForCausalLM.from_pretrained(TRANSFORMERS["gpt2"])
    config = network.config
    names = [f"{kind}_{layer}" for layer in range(config.n_layer) for kind in ("keys", "values")]
    past = [torch.zeros(1, config.n_head, 3, config.n_embd // config.n_head) for _ in names]
    with staged(path) as draft:
        write_tokens(path.with_suffix(".tokens"))
        torch.onnx.export(
            Decoder(network).eval(),
            (torch.ones(1, 5, dtype=torch.int64), *past),
            draft,
            input_names=["tokens", *(f"past_{name}" for name in names)],
            output_names=["logits", *names],
            dynamic_shapes=({1: "T"}, tuple({2: "P"} for _ in names)),
            external_data=False,
            verbose=False,
        )

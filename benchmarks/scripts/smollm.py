#!/usr/bin/env python3
"""Checks the chat example's tokens against NumPy, and times it against memory and llama.cpp.

It needs numpy. With gguf and llama-cpp-python it also times llama.cpp, with as many threads as this
process may use.
"""

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

QUESTION = (
    "I am planning a walk in the mountains next week with two friends, and the forecast says "
    "that it may rain on the second day. We have three days and 40 kilometres to cover. "
    "What should we pack, and why?"
)
HEAD = 64
THREADS = len(os.sched_getaffinity(0))
GGUF_NAMES = {
    "model.layers": "blk",
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    **{f"self_attn.{part}_proj": f"attn_{part}" for part in "qkv"},
    "self_attn.o_proj": "attn_output",
    **{f"mlp.{part}_proj": f"ffn_{part}" for part in ("gate", "up", "down")},
}


def read_weights(file: Path) -> dict[str, Any]:
    data = file.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    weights = {}
    for name, tensor in json.loads(data[8:start]).items():
        if name != "__metadata__":
            begin, end = tensor["data_offsets"]
            bits = np.frombuffer(data[start + begin : start + end], np.uint16).astype(np.uint32)
            weights[name] = (bits << 16).view(np.float32).reshape(tensor["shape"])
    return weights


def likeliest_tokens(config: dict[str, Any], weights: dict[str, Any], tokens: list[int]) -> Any:
    """The token that the model would put after each of these. Its cache holds halves."""
    count = len(tokens)
    frequencies = float(config["rope_theta"]) ** (-np.arange(0, HEAD, 2) / HEAD)
    angles = (np.arange(count)[:, None] * frequencies).astype(np.float32)
    sharing = config["num_attention_heads"] // config["num_key_value_heads"]

    def norm(x: Any, name: str) -> Any:
        mean = (x * x).mean(-1, keepdims=True)
        return x / np.sqrt(mean + config["rms_norm_eps"]) * weights[f"model.{name}.weight"]

    def linear(x: Any, name: str) -> Any:
        return x @ weights[f"model.{name}_proj.weight"].T

    def heads(x: Any) -> Any:
        return x.reshape(count, -1, HEAD).transpose(1, 0, 2)

    def rotate(x: Any) -> Any:
        (a, b), cos, sin = np.split(x, 2, -1), np.cos(angles), np.sin(angles)
        return np.concatenate([a * cos - b * sin, b * cos + a * sin], -1)

    def cached(x: Any) -> Any:
        return x.astype(np.float16).astype(np.float32).repeat(sharing, 0)

    table = weights["model.embed_tokens.weight"]
    x = table[tokens]
    for layer in (f"layers.{index}" for index in range(config["num_hidden_layers"])):
        normed = norm(x, f"{layer}.input_layernorm")
        q, k, v = (heads(linear(normed, f"{layer}.self_attn.{part}")) for part in "qkv")
        scores = rotate(q) @ cached(rotate(k)).transpose(0, 2, 1) / HEAD**0.5
        scores = np.where(np.tri(count, dtype=bool), scores, -np.inf)
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = shares / shares.sum(-1, keepdims=True) @ cached(v)
        x = x + linear(mixed.transpose(1, 0, 2).reshape(count, -1), f"{layer}.self_attn.o")
        normed = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = (linear(normed, f"{layer}.mlp.{part}") for part in ("gate", "up"))
        x = x + linear(gate / (1 + np.exp(-gate)) * up, f"{layer}.mlp.down")
    return (norm(x, "norm") @ table.T).argmax(-1)


def write_gguf(file: Path, config: dict[str, Any], weights: dict[str, Any], kind: str) -> None:
    import gguf

    writer = gguf.GGUFWriter(file, "llama")
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    for name, values in weights.items():
        for theirs, ours in GGUF_NAMES.items():
            name = name.replace(theirs, ours)
        if name.endswith(("attn_q.weight", "attn_k.weight")):  # It rotates neighbours.
            values = values.reshape(-1, 2, HEAD // 2, values.shape[1]).swapaxes(1, 2)
            values = values.reshape(-1, values.shape[-1])
        stored = gguf.GGMLQuantizationType[kind if values.ndim == 2 else "F32"]
        writer.add_tensor(name, gguf.quantize(values, stored), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_llama(file: Path, prompt: list[int], answer: list[int]) -> tuple[float, float]:
    import llama_cpp

    model = llama_cpp.Llama(str(file), n_threads=THREADS, n_threads_batch=THREADS, verbose=False)
    times = []
    for _ in range(3):
        model.reset()
        prefill = seconds_of(lambda: model.eval(prompt))
        times.append((prefill, seconds_of(lambda: [model.eval([token]) for token in answer])))
    return times[-1][0], times[-1][1] / len(answer)


def time_reading(size: int) -> float:
    parts = np.array_split(np.ones(size // 4, np.uint32), THREADS)
    with ThreadPoolExecutor(THREADS) as pool:
        return statistics.median(
            seconds_of(lambda: list(pool.map(np.max, parts))) for _ in range(15)
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chat", help="the example's program")
    parser.add_argument("folder", type=Path, help="the model")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    config = json.loads((options.folder / "config.json").read_bytes())
    weights = read_weights(options.folder / "model.safetensors")
    kinds = ["F16", "BF16"] if importlib.util.find_spec("llama_cpp") else []
    times: dict[str, list[tuple[float, float]]] = {}
    reading = []
    with tempfile.TemporaryDirectory() as scratch:
        for kind in kinds:
            write_gguf(Path(scratch, kind), config, weights, kind)
        for _ in range(options.rounds):
            command = [options.chat, options.folder, QUESTION, "--tokens=64", "--time=1"]
            ours = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
            prompt, answer = ours["prompt"], ours["answer"]
            reading.append(time_reading(ours["weight_bytes"]))
            times.setdefault("Sarek", []).append((ours["prefill_seconds"], ours["token_seconds"]))
            for kind in kinds:
                own = time_llama(Path(scratch, kind), prompt, answer[:-1])
                times.setdefault(f"llama.cpp, {kind}", []).append(own)

    print(f"{THREADS} threads; reading the weights takes {1e3 * statistics.median(reading):.1f} ms")
    for name, rounds in times.items():
        prefill, token = (1e3 * statistics.median(part) for part in zip(*rounds, strict=True))
        print(f"{name:16} {prefill:6.1f} ms for {len(prompt)} tokens, then {token:5.2f} ms each")
    expected = likeliest_tokens(config, weights, prompt + answer[:-1])[len(prompt) - 1 :]
    same = int((expected == answer).sum())
    print(f"{same} of {len(answer)} tokens are those of NumPy")
    return 0 if same == len(answer) else 1


if __name__ == "__main__":
    sys.exit(main())

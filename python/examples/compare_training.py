"""Trains a Llama-shaped model from scratch on packed text, once with each attention.

Every run has the same initial weights and the same batches. Tokens are bytes, so nothing is
downloaded. The exit status is 1 unless our final loss is within 1% of SDPA's, and that of
`attn_mlir_fp8`, if it is asked for, within 2% of ours.
"""

import argparse
import json
import random
import statistics
import sys
import time
from pathlib import Path

import torch
from tqdm import tqdm
from transformers import (
    AttentionInterface,
    AutoModelForCausalLM,
    LlamaConfig,
    get_cosine_schedule_with_warmup,
)

import attn_mlir.transformers  # noqa: F401 (registers "attn_mlir")
from attn_mlir.torch import fp8_attention, segment_ids_from_positions

HEAD_SIZE = 128
IGNORED_LABEL = -100


def attend_in_fp8(module, query, key, value, attention_mask, scaling, position_ids, **_):
    operands = (t.transpose(1, 2) for t in (query, key, value))
    ids = segment_ids_from_positions(position_ids)
    return fp8_attention(*operands, segment_ids=ids, causal=True, scale=scaling), None


AttentionInterface.register("attn_mlir_fp8", attend_in_fp8)


def pack(documents, options):
    """Tokens and positions, each [steps, batch, length]. A row's end cuts its last document."""
    needed = options.steps * options.batch * options.length
    shuffler, text, starts = random.Random(options.seed), bytearray(), []
    while len(text) < needed:
        for document in shuffler.sample(documents, len(documents)):
            starts.append(len(text))
            text += document
    tokens = torch.frombuffer(text, dtype=torch.uint8)[:needed].long()
    places = torch.arange(needed)
    is_start = places % options.length == 0
    is_start[[start for start in starts if start < needed]] = True
    positions = places - torch.where(is_start, places, 0).cummax(0).values
    shape = options.steps, options.batch, options.length
    return tokens.view(shape).to(options.device), positions.view(shape).to(options.device)


def make_model(attention, options):
    heads = options.width // HEAD_SIZE
    config = LlamaConfig(
        vocab_size=256,
        hidden_size=options.width,
        intermediate_size=options.width * 11 // 4,
        num_hidden_layers=options.layers,
        num_attention_heads=heads,
        num_key_value_heads=max(1, heads // 4),
        max_position_embeddings=options.length,
        use_cache=False,
    )
    torch.manual_seed(options.seed)
    with torch.device(options.device):
        return AutoModelForCausalLM.from_config(
            config, attn_implementation=attention, dtype=torch.bfloat16
        ).train()


def train(attention, tokens, positions, options):
    on_gpu = tokens.is_cuda
    model = make_model(attention, options)
    # The model computes in bf16, and the optimizer keeps its own f32 copy of the weights.
    weights = list(model.parameters())
    masters = [weight.detach().float() for weight in weights]
    optimizer = torch.optim.AdamW(masters, lr=options.rate, betas=(0.9, 0.95), fused=True)
    rates = get_cosine_schedule_with_warmup(optimizer, options.steps // 10, options.steps)
    untimed = max(1, options.steps // 20)  # Compilation happens in these.
    losses = []
    for step in tqdm(range(options.steps), desc=attention, disable=None):
        if step == untimed:
            if on_gpu:
                torch.cuda.synchronize()
                torch.cuda.reset_peak_memory_stats()
            began = time.perf_counter()
        labels = tokens[step].masked_fill(positions[step] == 0, IGNORED_LABEL)
        loss = model(tokens[step], position_ids=positions[step], labels=labels).loss
        for master, gradient in zip(masters, torch.autograd.grad(loss, weights), strict=True):
            master.grad = gradient.float()
        torch.nn.utils.clip_grad_norm_(masters, 1.0)
        optimizer.step()
        rates.step()
        with torch.no_grad():
            for weight, master in zip(weights, masters, strict=True):
                weight.copy_(master)
        losses.append(loss.detach())
    losses = torch.stack(losses).tolist()
    return {
        "tokens_per_second": tokens[untimed:].numel() / (time.perf_counter() - began),
        "peak_mib": torch.cuda.max_memory_allocated() / 2**20 if on_gpu else None,
        "parameters": sum(weight.numel() for weight in weights),
        "final_loss": statistics.fmean(losses[-max(1, options.steps // 10) :]),
        "losses": losses,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="one document a line")
    parser.add_argument("--attention", default="attn_mlir,sdpa,flex_attention")
    parser.add_argument("--steps", type=int, default=250)
    parser.add_argument("--batch", type=int, default=2)
    parser.add_argument("--length", type=int, default=8192)
    parser.add_argument("--width", type=int, default=1024, help=f"a multiple of {HEAD_SIZE}")
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--rate", type=float, default=3e-4)
    parser.add_argument("--seed", type=int, default=0, help="of the weights and the batches")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--json", type=Path, help="also write the results, with every loss")
    options = parser.parse_args()
    documents = [line + b"\n" for line in options.text.read_bytes().splitlines() if line]
    if not documents or options.steps < 2:
        parser.error("there must be at least one document and two steps")

    tokens, positions = pack(documents, options)
    results = {}
    print(f"{'attention':16}{'first loss':>12}{'final loss':>12}{'tokens/s':>12}{'peak MiB':>10}")
    for attention in options.attention.split(","):
        result = results[attention] = train(attention, tokens, positions, options)
        peak = "-" if result["peak_mib"] is None else f"{result['peak_mib']:.0f}"
        print(
            f"{attention:16}{result['losses'][0]:12.4f}{result['final_loss']:12.4f}"
            f"{result['tokens_per_second']:12.0f}{peak:>10}",
            flush=True,
        )
        if options.json:
            options.json.write_text(json.dumps(results))
    misses = 0
    for ours, usual, allowed in (("attn_mlir", "sdpa", 0.01), ("attn_mlir_fp8", "attn_mlir", 0.02)):
        if {ours, usual} <= results.keys():
            gap = results[ours]["final_loss"] / results[usual]["final_loss"] - 1
            print(f"over the last tenth of the steps, {ours}'s loss is {gap:+.2%} from {usual}'s")
            misses += not abs(gap) <= allowed
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())

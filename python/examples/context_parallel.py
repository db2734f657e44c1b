"""Trains a small byte-level model on one packed row that is split between processes.

torchrun --nproc-per-node=4 context_parallel.py --compare
"""

import argparse
import os
import random
from functools import partial
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

from attn_mlir.torch import all_to_all_attention, attention, ring_attention, shard_positions

HEADS, HEAD_SIZE = 4, 32
WIDTH = HEADS * HEAD_SIZE
NO_TARGET = -100


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH, bias=False))
        self.out = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x, attend):
        q, k, v = self.qkv(x).unflatten(2, (3, HEADS, HEAD_SIZE)).unbind(2)
        x = x + self.out(attend(q, k, v).flatten(2))
        return x + self.mlp(x)


class Model(nn.Module):
    def __init__(self, length):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(256, WIDTH), nn.Embedding(length, WIDTH)
        self.blocks = nn.ModuleList([Block(), Block()])
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 256))

    def forward(self, tokens, positions, attend):
        x = self.tokens(tokens) + self.positions(positions)
        for block in self.blocks:
            x = block(x, attend)
        return self.head(x)


def pack(documents, length, chooser):
    """[4, 1, length]: tokens, targets, positions and segment ids. Targets are made before the row
    is split, since a token's successor may lie on another rank."""
    columns = []
    while len(columns) < length:
        text, segment = chooser.choice(documents), len(columns)
        targets = [*text[1:], NO_TARGET]
        columns += [(byte, targets[n], n, segment) for n, byte in enumerate(text)]
    return torch.tensor(columns[:length]).T[:, None]


def train(options, attend, own_tokens, add_up):
    """`add_up` sums a tensor over the processes, in place."""
    torch.manual_seed(0)
    model = Model(options.length).to(options.device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.2, momentum=0.9)
    documents = [line for line in options.text.read_bytes().splitlines() if line]
    chooser = random.Random(0)
    losses = []
    for _ in range(options.steps):
        row = pack(documents, options.length, chooser)
        count = int((row[1] != NO_TARGET).sum())
        tokens, targets, positions, ids = row[..., own_tokens].to(options.device)
        with torch.autocast("cuda", torch.bfloat16, enabled=options.device == "cuda"):
            logits = model(tokens, positions, partial(attend, segment_ids=ids, causal=True))
            loss = nn.functional.cross_entropy(logits[0], targets[0], reduction="sum") / count
        loss.backward()
        # Each process has the terms of its own tokens, so they add up and are not averaged.
        for tensor in (loss.detach(), *(parameter.grad for parameter in model.parameters())):
            add_up(tensor)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(f"{loss.item():.6f}")
    return losses


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text", type=Path, default=Path(__file__).with_name("documents.txt"))
    parser.add_argument("--length", type=int, default=2048, help="of the whole row")
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--method", choices=("ring", "all_to_all"), default="ring")
    parser.add_argument("--compare", action="store_true", help="then train in one process too")
    default = "cuda" if torch.cuda.is_available() else "cpu"
    parser.add_argument("--device", choices=("cpu", "cuda"), default=default)
    options = parser.parse_args()
    if "LOCAL_RANK" not in os.environ:
        parser.error("start it with torchrun")

    if options.device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if options.device == "cuda" else "gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()
    method = ring_attention if options.method == "ring" else all_to_all_attention
    own_tokens = shard_positions(options.length, ranks, "zigzag")[rank]
    losses = train(options, partial(method, layout="zigzag"), own_tokens, dist.all_reduce)
    dist.destroy_process_group()

    if rank == 0:
        print(f"{ranks} processes:", *losses)
        if options.compare:
            print("1 process:  ", *train(options, attention, slice(None), lambda tensor: None))


if __name__ == "__main__":
    main()

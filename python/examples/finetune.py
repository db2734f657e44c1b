"""Fine-tunes a pretrained language model on documents packed into rows, with no padding."""

import argparse
import random
from pathlib import Path

import torch
from tqdm import trange
from transformers import AutoModelForCausalLM, AutoTokenizer, DataCollatorWithFlattening

import attn_mlir.transformers  # noqa: F401 (registers "attn_mlir")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M", help="a name or a folder")
    parser.add_argument("--text", type=Path, default=Path(__file__).with_name("documents.txt"))
    parser.add_argument("--attention", default="attn_mlir", help="or sdpa, to compare")
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--documents", type=int, default=4, help="in each row")
    parser.add_argument("--longest", type=int, default=96, help="tokens kept of a document")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()

    model = AutoModelForCausalLM.from_pretrained(
        options.model, attn_implementation=options.attention, dtype=torch.float32
    )
    model.to(options.device).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    lines = options.text.read_text().splitlines()
    documents = tokenizer(lines, truncation=True, max_length=options.longest).input_ids

    # The collator joins documents into one row, and restarts `position_ids` at each.
    collate = DataCollatorWithFlattening()
    chooser = random.Random(0)
    losses = []
    for _ in (progress := trange(options.steps)):
        row = collate([{"input_ids": d} for d in chooser.sample(documents, options.documents)])
        row = {name: tensor.to(options.device) for name, tensor in row.items()}
        with torch.autocast("cuda", torch.bfloat16, enabled=model.device.type == "cuda"):
            loss = model(**row, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(f"{loss.item():.4f}")
        progress.set_postfix(loss=losses[-1])
    print("losses:", *losses)


if __name__ == "__main__":
    main()

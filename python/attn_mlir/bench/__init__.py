"""The benchmark, run as `python -m attn_mlir.bench`. Nothing in it is for importing."""

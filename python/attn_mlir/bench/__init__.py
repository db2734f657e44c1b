"""The benchmark, run as `python -m attn_mlir.bench`. Its modules are private."""

"""The tuner, run as `python -m attn_mlir.tune`. Its modules are private."""

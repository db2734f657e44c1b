"""Attention kernels, compiled by MLIR. Import `attn_mlir.torch` or `attn_mlir.numpy`."""

__version__ = "0.1.0"

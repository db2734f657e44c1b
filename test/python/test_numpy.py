import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch

import reference
from attn_mlir.numpy import attention


def as_tensor(array):
    dtype = getattr(torch, array.dtype.name)
    return torch.from_numpy(array.astype(np.float32)).to(dtype)


def check(operands, ids):
    out, lse = attention(*operands, segment_ids=ids, causal=True, return_lse=True)
    expected = partial(reference.attention, segment_ids=torch.tensor(ids.tolist()), causal=True)
    results = {"out": as_tensor(out), "lse": as_tensor(lse)}
    reference.assert_accurate(results, expected, [as_tensor(a) for a in operands], wanted="")


def draw(dtype):
    rng = np.random.default_rng(0)
    return [rng.standard_normal((2, 90, heads, 32)).astype(dtype) for heads in (4, 2, 2)]


IDS = np.repeat([[0, 1, -1], [3, 3, 4]], [50, 35, 5], axis=1)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_dtypes(dtype):
    if dtype == "bfloat16":
        dtype = pytest.importorskip("ml_dtypes").bfloat16
    check(draw(dtype), IDS)


def _in_packed_records(array):
    records = np.zeros(array.shape, [("tag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


LAYOUTS = {
    "negative strides": np.flip,
    "Fortran order": np.asfortranarray,
    "byte-swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "packed records": _in_packed_records,
    "read-only broadcast": lambda array: np.broadcast_to(array[:1], array.shape),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(layout):
    check([layout(array) for array in draw("float32")], layout(IDS))


def test_needs_no_torch():
    script = (
        "import sys, numpy, attn_mlir.numpy\n"
        "x = numpy.ones((1, 3, 1, 8), 'float32')\n"
        "assert numpy.allclose(attn_mlir.numpy.attention(x, x, x), 1)\n"
        "assert 'torch' not in sys.modules"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)

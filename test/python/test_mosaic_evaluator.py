"""The evaluator reads Mosaic as Pallas means it: kernels made for real TPUs are right in it."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas.ops.tpu import flash_attention as flash

import reference
from mosaic_evaluator import Program


def test_pallas_flash_attention():
    operands = reference.draw("cpu", 1, 384, dim=128)
    dout = torch.randn(1, 384, 2, 128).to(torch.bfloat16)
    ids = reference.ids_of("cpu", [(0, 100), (1, 200), (2, 84)])

    def differentiate(q, k, v, dout):
        segments = flash.SegmentIds(ids.numpy(), ids.numpy())
        options = {"segment_ids": segments, "causal": True, "sm_scale": 1 / math.sqrt(128)}
        out, backward = jax.vjp(lambda *qkv: flash.flash_attention(*qkv, **options), q, k, v)
        return dict(zip(("out", "dq", "dk", "dv"), (out, *backward(dout)), strict=True))

    arrays = [t.transpose(1, 2).float().numpy().astype(jnp.bfloat16) for t in (*operands, dout)]
    program = Program(differentiate, *arrays)
    results = {
        name: torch.tensor(array.astype(np.float32)).transpose(1, 2).bfloat16()
        for name, array in program(*arrays).items()
    }
    assert len(program.kernels) == 3

    def expected(*qkv):
        return reference.attention(*qkv, segment_ids=ids, causal=True)

    results["lse"] = expected(*operands)[1]  # Pallas keeps its own to itself.
    reference.assert_accurate(results, expected, operands, dout=dout)


def test_pallas_tables_and_dynamic_grids():
    def add_block(_, x, total):
        total[...] = jnp.where(pl.program_id(0) == 0, 0, total[...]) + x[...]

    def add_chosen(count, chosen, x):
        grid = pltpu.PrefetchScalarGridSpec(
            num_scalar_prefetch=1,
            grid=(count,),
            in_specs=[pl.BlockSpec((8, 128), lambda i, table: (table[i], 0))],
            out_specs=pl.BlockSpec((8, 128), lambda i, table: (0, 0)),
        )
        total = jax.ShapeDtypeStruct((8, 128), x.dtype)
        return pl.pallas_call(add_block, total, grid_spec=grid)(chosen, x)

    x = np.arange(32 * 128, dtype=np.int32).reshape(32, 128)
    arguments = np.int32(3), np.int32([3, 3, 1, 0]), x
    program = Program(add_chosen, *arguments)
    np.testing.assert_array_equal(program(*arguments), 2 * x[24:] + x[8:16])
    assert program.kernels[0].copies == {0: 2, 1: 1}


def apply_to_blocks(function, source=lambda i: (i, 0), destination=lambda i: (i, 0)):
    def kernel(x, y):
        y[...] = function(x[...], y[...])

    x = np.ones((24, 128), np.float32)
    specs = [pl.BlockSpec((8, 128), source)], pl.BlockSpec((8, 128), destination)
    call = pl.pallas_call(kernel, x, grid=(3,), in_specs=specs[0], out_specs=specs[1])
    (kernel,) = Program(call, x).kernels
    return kernel([x], [(x.shape, x.dtype)])[0]


def test_unknown_op_fails():
    with pytest.raises(NotImplementedError, match=r"does not know math\.sin"):
        apply_to_blocks(lambda x, _: jnp.sin(x))


def test_block_outside_its_array_fails():
    with pytest.raises(IndexError, match="outside a buffer"):
        apply_to_blocks(lambda x, _: x, source=lambda i: (i + 1, 0))


def test_return_to_an_output_block_fails():
    with pytest.raises(AssertionError, match="returns to block"):
        apply_to_blocks(lambda x, _: x, destination=lambda i: (i & 1, 0))


def test_memory_starts_as_garbage():
    assert np.isnan(apply_to_blocks(lambda x, y: x + y)).all()

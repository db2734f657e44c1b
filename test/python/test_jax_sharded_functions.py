"""Under any split in JAX, functions and dropout see global indices, and a sink counts once."""

from functools import partial

import jax
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import sharded_functions
from attn_mlir.jax import all_to_all_attention, attention, ring_attention, shard_positions
from jax_checking import differentiate, to_jax, to_torch
from jax_meshes import AUTO, EXPLICIT, in_shard_map, make_mesh, place, run_compiled, specs_of

WHOLE = dict.fromkeys(("table", "sinks", "alibi_slopes"), P())


def draw(with_bias):
    return {name: to_jax(t) for name, t in sharded_functions.draw(with_bias).items()}


def with_functions(function, **options):
    return partial(
        sharded_functions.call, partial(function, dropout_key=jax.random.key(0), **options)
    )


def learned(arrays):
    return [name for name in arrays if name in sharded_functions.LEARNED]


def assert_as_on_one_device(results, arrays):
    expected = jax.jit(partial(differentiate, with_functions(attention), wanted=learned(arrays)))
    sharded_functions.assert_same(*jax.tree.map(to_torch, (results, expected(arrays))))


@pytest.mark.parametrize("kind", [AUTO, EXPLICIT], ids=["auto", "explicit"])
def test_batch_and_heads(kind):
    arrays, specs = draw(with_bias=True), specs_of(batch="x", heads="y", bias=P("x", "y"), **WHOLE)
    run = partial(differentiate, with_functions(attention), wanted=learned(arrays))
    placed = place(make_mesh(kind, kind), arrays, specs)
    assert_as_on_one_device(jax.jit(run)(placed), arrays)
    _, collectives = run_compiled(partial(run, wanted=["q", "k", "v", "bias"]), placed)
    assert not collectives


@pytest.mark.parametrize("method", [ring_attention, all_to_all_attention])
def test_context_parallelism(method):
    arrays, mesh = draw(with_bias=False), make_mesh(AUTO, AUTO)
    specs = specs_of(length="x", **WHOLE)

    def reorder(name, array, invert=False):
        if name.removeprefix("d") in WHOLE:
            return array
        axis = 2 if name.endswith("lse") else 1
        order = np.concatenate(shard_positions(array.shape[axis], 2, "zigzag"))
        return np.take(np.asarray(array), order.argsort() if invert else order, axis)

    run = in_shard_map(with_functions(method, axis_name="x", layout="zigzag"), mesh, specs)
    shards = place(mesh, {name: reorder(name, array) for name, array in arrays.items()}, specs)
    results = jax.jit(partial(run, wanted=learned(arrays)))(shards)
    assert_as_on_one_device({n: reorder(n, a, invert=True) for n, a in results.items()}, arrays)

"""`attn_mlir.jax.attention` on four CPU devices, under named shardings and in `shard_map`."""

import re
from functools import partial

import jax
import numpy as np
import pytest
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

import reference
from attn_mlir.core.fp8 import FORWARD_SCALES
from attn_mlir.jax import fp8_attention, fp8_attention_forward
from jax_checking import Case
from jax_meshes import AUTO, EXPLICIT, in_shard_map, make_mesh, place, run_compiled, specs_of


def packed(batch=4, heads=8, kv_heads=4):
    """Each row has its own documents, so ids that strayed from their row would show."""
    rows = [[(0, 5 + 9 * row), (1, 50 - 6 * row), (-1, 9 - 3 * row)] for row in range(batch)]
    operands = reference.draw("cpu", batch, 64, heads=heads, kv_heads=kv_heads)
    return Case(operands, segment_ids=reference.ids_of("cpu", *rows), causal=True)


def assert_placed(results, mesh, specs):
    for name, result in results.items():
        assert result.sharding.is_equivalent_to(NamedSharding(mesh, specs[name]), result.ndim), name


def run_on_one_cpu(run, arrays):
    cpu = jax.devices("cpu")[0]
    with jax.default_device(cpu):
        return run(jax.device_put(arrays, cpu))


each_kind_of_axis = pytest.mark.parametrize("kind", [AUTO, EXPLICIT], ids=["auto", "explicit"])


@each_kind_of_axis
@pytest.mark.parametrize(
    "specs",
    [
        specs_of(batch=("x", "y")),
        specs_of(heads=("y", "x")),
        specs_of(batch="x", heads="y"),
        specs_of(batch="x", heads="y", segment_ids=P()),
    ],
    ids=["batch", "heads", "both", "replicated-ids"],
)
def test_batch_and_head_splits_need_no_collective(kind, specs):
    case, mesh = packed(), make_mesh(kind, kind)
    results, collectives = run_compiled(case.run, place(mesh, case.arrays, specs))
    case.check(results)
    assert not collectives
    assert_placed(results, mesh, specs)


@each_kind_of_axis
@pytest.mark.parametrize(
    ("heads", "kv_heads", "kv_spec"), [(8, 1, P()), (8, 2, P(None, None, "x")), (12, 3, P())]
)
def test_too_few_kv_heads_cost_only_a_sum_of_their_gradients(kind, heads, kv_heads, kv_spec):
    case, mesh = packed(1, heads, kv_heads), make_mesh(kind, kind)
    specs = specs_of(heads=("x", "y"), k=kv_spec, v=kv_spec)
    results, collectives = run_compiled(case.run, place(mesh, case.arrays, specs))
    case.check(results)
    # Three groups do not let XLA carry a split in four from q to the results.
    assert collectives == {"all-reduce"} or (kind, kv_heads) == (AUTO, 3)


@each_kind_of_axis
@pytest.mark.parametrize(
    ("sizes", "specs"),
    [
        ((4, 8, 4), specs_of(length=("x", "y"))),
        ((1, 6, 3), specs_of(length=("x", "y"))),
        ((4, 8, 4), specs_of(batch="x", k=P(None, "x"), v=P("y"), segment_ids=P("y", "x"))),
    ],
    ids=["sequence", "sequence-with-odd-heads", "at-odds"],
)
def test_any_other_split_is_right(kind, sizes, specs):
    case, mesh = packed(*sizes), make_mesh(kind, kind)
    case.check(jax.jit(case.run)(place(mesh, case.arrays, specs)))


@each_kind_of_axis
def test_eager_calls_with_ids_on_the_host(kind):
    case, mesh, specs = packed(), make_mesh(kind, kind), specs_of(batch="x", heads="y")
    arrays = place(mesh, case.arrays, specs)
    ids = jax.device_get(arrays.pop("segment_ids"))
    results = case.run(arrays, partial(case.attention, segment_ids=ids))
    case.check(results)
    assert_placed(results, mesh, specs)


def test_a_mesh_with_both_kinds_of_axis():
    case, mesh = packed(), make_mesh(EXPLICIT, AUTO)
    with jax.set_mesh(mesh):
        arrays = place(mesh, case.arrays, specs_of(batch="x", heads="y"))
        results, collectives = run_compiled(case.run, arrays)
    case.check(results)
    assert not collectives


@each_kind_of_axis
def test_vmap_over_a_sharded_axis_needs_no_collective(kind):
    case, mesh = packed(), make_mesh(kind, kind)
    arrays = {name: array.reshape(2, 2, *array.shape[1:]) for name, array in case.arrays.items()}
    arrays = jax.device_put(arrays, NamedSharding(mesh, P("x", "y")))
    results, collectives = run_compiled(jax.vmap(case.run), arrays)
    case.check({n: a.reshape(4, *a.shape[2:]) for n, a in jax.device_get(results).items()})
    assert not collectives


@each_kind_of_axis
def test_vmap_over_sharded_keys_alone(kind):
    case, mesh = packed(batch=1), make_mesh(kind, kind)
    keys = jax.numpy.stack([case.arrays["v"], case.arrays["k"]])
    keys = jax.device_put(keys, NamedSharding(mesh, P("x")))
    results = jax.jit(jax.vmap(lambda k: case.run(case.arrays | {"k": k})))(keys)
    case.check({name: array[1] for name, array in jax.device_get(results).items()})


@pytest.mark.parametrize("check_vma", [True, False])
def test_shard_map(check_vma):
    case, mesh, specs = packed(), make_mesh(AUTO, AUTO), specs_of(batch="x", heads="y")
    run = in_shard_map(case.attention, mesh, specs, check_vma=check_vma)
    results, collectives = run_compiled(run, place(mesh, case.arrays, specs))
    case.check(results)
    assert not collectives


def test_shard_map_sums_the_gradients_of_shared_keys():
    case, mesh = packed(1, 8, 1), make_mesh(AUTO, AUTO)
    specs = specs_of(heads=("x", "y"), k=P(), v=P())
    case.check(jax.jit(in_shard_map(case.attention, mesh, specs))(place(mesh, case.arrays, specs)))


@each_kind_of_axis
def test_shard_map_over_some_axes(kind):
    case, mesh = packed(), make_mesh(kind, kind)
    run = in_shard_map(case.attention, mesh, specs_of(batch="x"), axis_names={"x"})
    arrays = place(mesh, case.arrays, specs_of(batch="x", heads="y"))
    compiled = jax.jit(run).lower(arrays).compile()
    case.check(compiled(arrays))
    local_heads = 4 if kind == EXPLICIT else 8
    assert re.search(rf"f32\[2,{local_heads},64\]\S*\) custom-call", compiled.as_text())


@each_kind_of_axis
def test_fp8_is_split_too(kind):
    case, mesh = packed(kv_heads=2), make_mesh(kind, kind)
    arrays = {name: case.arrays[name] for name in ("q", "k", "v", "segment_ids")}
    arrays |= {name: arrays[name].astype("float8_e4m3fn") for name in "qkv"}
    params = dict.fromkeys(FORWARD_SCALES, 1.0)

    def run(arrays):
        return fp8_attention_forward(**arrays, fp8_params=params, out_dtype="bfloat16", causal=True)

    results, collectives = run_compiled(run, place(mesh, arrays, specs_of(batch="x", heads="y")))
    assert collectives == {"all-reduce"}
    assert all(map(np.array_equal, results, run_on_one_cpu(run, arrays)))


@each_kind_of_axis
def test_fp8_chooses_its_scales_without_a_collective(kind):
    case, mesh = packed(kv_heads=2), make_mesh(kind, kind)
    arrays = {name: case.arrays[name] for name in ("q", "k", "v", "segment_ids")}

    def run(arrays):
        attend = partial(fp8_attention, segment_ids=arrays["segment_ids"], deterministic=True)
        out, pull = jax.vjp(attend, arrays["q"], arrays["k"], arrays["v"])
        return out, *pull(out)

    results, collectives = run_compiled(run, place(mesh, arrays, specs_of(batch="x", heads="y")))
    assert not collectives
    assert all(map(np.array_equal, results, run_on_one_cpu(run, arrays)))

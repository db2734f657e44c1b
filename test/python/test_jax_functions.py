"""Score and mask functions and the built-ins in JAX, against PyTorch's unfused attention."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import reference
from attn_mlir.jax import attention
from custom_checking import unfused
from jax_checking import to_jax, to_torch
from reference import draw

LENGTHS = torch.tensor([90, 0], dtype=torch.int32)


def functions(library, table, gain, lengths):
    """The same, in either library."""

    def score_mod(s, b, h, i, j):
        bias = table[h, library.clip((i - j) // 2, -4, 4)] + table[0][j % 9]
        return library.where(i > j, library.tanh(s * gain), s) + bias / 2 + (h + 1) ** 2 / 8

    return {
        "score_mod": score_mod,
        "mask_mod": lambda b, h, i, j: ((j < lengths[b]) | (j <= i)) & ~(i + j == 77),
    }


def test_gradients_of_everything():
    tensors = dict(zip("qkv", draw("cpu", 2, 150, heads=4, kv_heads=2), strict=True))
    tensors |= {"table": torch.randn(4, 9), "gain": torch.tensor(0.7), "sinks": torch.randn(4)}
    tensors["bias"] = torch.randn(150)
    mask, dout = torch.rand(150, 150) < 0.9, torch.randn(2, 150, 4, 64).bfloat16()

    @jax.jit
    def ours(arrays):
        def forward(x):
            mods = functions(jnp, x.pop("table"), x.pop("gain"), to_jax(LENGTHS))
            return attention(**x, **mods, softcap=4.0, mask=to_jax(mask))

        out, pull_back = jax.vjp(forward, arrays)
        return {"out": out} | {f"d{n}": g for n, g in pull_back(to_jax(dout))[0].items()}

    def expected(dtype):
        leaves = {name: t.detach().to(dtype).requires_grad_() for name, t in tensors.items()}
        x = dict(leaves)
        mods = functions(torch, x.pop("table"), x.pop("gain"), LENGTHS)
        out, _ = unfused(**x, **mods, softcap=4.0, mask=mask)
        out.backward(dout.to(out))
        return {"out": out.detach()} | {f"d{name}": t.grad for name, t in leaves.items()}

    results = ours({name: to_jax(tensor) for name, tensor in tensors.items()})
    results = {name: to_torch(array) for name, array in results.items()}
    reference.assert_within(results, expected(torch.float64), expected(None), torch.bfloat16)


def test_dropout_follows_its_key_under_vmap():
    q, k, v = map(to_jax, draw("cpu", 1, 64))

    def run(key):
        return attention(q, k, v, dropout=0.5, dropout_key=key)

    keys = jax.random.split(jax.random.key(0))
    first, second = jax.vmap(run)(keys)
    assert np.array_equal(first, run(keys[0]))
    assert not np.array_equal(first, second)
    with pytest.raises(ValueError, match="dropout_key is None"):
        run(None)


@pytest.mark.parametrize(
    ("score_mod", "message"),
    [
        (lambda s, *_: jnp.arctan(s), "score_mod uses atan, which cannot be traced"),
        (lambda s, *_: s if s > 0 else -s, "TracerBoolConversionError"),
        (lambda s, b, h, i, j: jnp.ones((3, 3))[i].sum(), "a part of an array"),
    ],
)
def test_what_cannot_be_traced_is_named(score_mod, message):
    with pytest.raises(ValueError, match=message):
        attention(*map(to_jax, draw("cpu", 1, 8)), score_mod=score_mod)

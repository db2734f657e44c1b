"""Runs our FP8 calls on a reference case."""

import math

import numpy as np
import torch

from attn_mlir.torch import fp8_attention, fp8_attention_backward, fp8_attention_forward
from fp8_reference import E4M3, E5M2, Case, error, unfused
from reference import ids_of


def run(case, wanted="qkv", deterministic=False):
    """The results and the amaxes, by cuDNN's names."""
    q, k, v, dout = case.tensors.values()
    out, lse, *amaxes = fp8_attention_forward(
        q, k, v, case.params, out_dtype=case.dtypes["o"], **case.options
    )
    torch.testing.assert_close(lse.double(), case.exact["lse"], atol=5e-3, rtol=0)
    results, amaxes = {"o": out}, dict(zip("so", amaxes, strict=True))
    if wanted:
        more = {"grad_dtype": case.dtypes["dQ"], "wanted": wanted, "deterministic": deterministic}
        found = fp8_attention_backward(q, k, v, out, lse, dout, case.params, **more, **case.options)
        for name, gradient, amax in zip(("dQ", "dK", "dV"), found, found[3:], strict=False):
            assert (gradient is not None) == (name[1].lower() in wanted)
            if gradient is not None:
                results[name], amaxes[name] = gradient, amax
        if wanted != "v":
            amaxes["dP"] = found[6]
    return results, {name: amax.item() for name, amax in amaxes.items()}


def check(operands, wanted="qkv", deterministic=False, **options):
    case = Case(operands, **options)
    case.check(*run(case, wanted, deterministic))


def to_jax(tensor):
    # Importing JAX is slow, and most checks do without it.
    import jax.numpy as jnp

    return jnp.asarray(tensor.float().cpu().numpy(), str(tensor.dtype).removeprefix("torch."))


def to_torch(array):
    return torch.tensor(np.asarray(array, np.float32)).to(getattr(torch, array.dtype.name))


def differentiate(q, k, v, dout, **options):
    """`fp8_attention`'s result, and its three gradients."""
    leaves = [x.detach().requires_grad_() for x in (q, k, v)]
    out = fp8_attention(*leaves, **options)
    return out.detach(), *torch.autograd.grad(out, leaves, dout)


def check_managed(results, operands, dout, **options):
    """Against unfused attention with a scale for each tensor. `results` are named or in order."""

    def to_fp8(x, dtype=E4M3):
        scale = 2.0 ** math.floor(math.log2(torch.finfo(dtype).max / x.abs().max().item()))
        return (x.double() * scale).to(dtype).double() / scale

    def rounded(name, x):
        return to_fp8(x, {"s": E4M3, "dP": E5M2}[name]) if name in ("s", "dP") else x

    exact = unfused(*operands, dout, **options)
    usual = unfused(*map(to_fp8, (*operands, dout)), rounded, **options)
    if not isinstance(results, dict):
        results = dict(zip(("o", "dQ", "dK", "dV"), results, strict=False))
    assert results["o"].dtype == dout.dtype
    for name, result in results.items():
        # The sinks' gradients are too few for their errors to average out.
        allowed = 0.1 if name == "dsinks" else 1.5 * error(usual[name], exact[name])
        assert error(result, exact[name]) <= allowed, name


def check_eager(tensors, **options):
    """`tensors` are q, k, v and dO."""
    check_managed(differentiate(*tensors, **options), tensors[:3], tensors[3], **options)


def check_documents(operands, run=differentiate, **options):
    """Each document, head and row is of another size, and as accurate as it would be alone."""
    q, k, v = (x.clone() for x in operands)
    dout, (batch, _, kv_heads, _) = torch.randn_like(q), k.shape
    ids = ids_of(q.device, *[[(4, 90), (-1, 9), (0, 131), (4, 70)]] * batch)
    places = [(b, h, d) for b in range(batch) for h in range(kv_heads) for d in (0, 4)]

    def find(x, row, head, document):
        group = x.shape[2] // kv_heads
        return row, ids[row] == document, slice(head * group, (head + 1) * group)

    for number, place in enumerate(places):
        size = (1e3, 1e-3, 7, 1e6, 1e-6)[number % 5]
        for x, factor in zip((q, k, v, dout), (size, 1 / size, size, size), strict=True):
            x[find(x, *place)] *= factor
    results = run(q, k, v, dout, segment_ids=ids, causal=True, **options)
    for place in places:
        own = [x[find(x, *place)][None] for x in (q, k, v, dout, *results)]
        check_managed(own[4:], own[:3], own[3], causal=True)


def check_marked_documents(operands, marker):
    """Documents that only `marker` tells apart: in one row they interleave, in the other not."""
    q, k, v, dout = (x.clone() for x in operands)
    tokens = torch.arange(q.shape[1], device=q.device)
    ids = torch.stack([tokens // 7 % 3, (tokens >= 30).long() + (tokens >= 260)])
    for x in (q, k, v, dout):
        x[ids == 0] *= 1e5
        x[ids == 2] = math.nan
    same = (ids[:, :, None] == ids[:, None])[:, None]
    options = {
        "mask": same,
        "bias": same.float().log(),
        "mask_mod": lambda b, h, i, j: ids[b, i] == ids[b, j],
        "score_mod": lambda s, b, h, i, j: torch.where(ids[b, i] == ids[b, j], s, -math.inf),
    }
    results = differentiate(q, k, v, dout, causal=True, **{marker: options[marker]})
    for row in range(2):
        own = [x[row, ids[row] == 1][None] for x in (q, k, v, dout, *results)]
        check_managed(own[4:], own[:3], own[3], causal=True)


def check_functions(operands):
    q, k, _ = operands
    dout, heads, length = torch.randn(q.shape, dtype=q.dtype).to(q.device), q.shape[2], q.shape[1]
    tensors = {
        "bias": torch.randn(1, heads, 1, k.shape[1]).to(q.device),
        "sinks": torch.linspace(1, 4, heads, device=q.device),
    }
    options = {
        "segment_ids": ids_of(q.device, [(0, 70), (1, length - 70)]),
        "softcap": 3.0,
        "score_mod": lambda score, b, h, i, j: score * 1.5 - 0.01 * abs(i - j),
        "mask_mod": lambda b, h, i, j: (i + j) % 5 != 0,
    }
    leaves = [x.detach().requires_grad_() for x in (*operands, *tensors.values())]
    out = fp8_attention(*leaves[:3], bias=leaves[3], sinks=leaves[4], **options)
    results = out.detach(), *torch.autograd.grad(out, leaves, dout)
    names = "o", "dQ", "dK", "dV", "dbias", "dsinks"
    check_managed(dict(zip(names, results, strict=True)), operands, dout, **tensors, **options)

"""Attention with every score written out, and the accuracy rule. It shares no code with ours."""

import itertools
import math

import torch

BF16, F16, F32 = torch.bfloat16, torch.float16, torch.float32


def draw(device, batch, q_len, kv_len=None, heads=2, kv_heads=None, dim=64, v_dim=None, dtype=BF16):
    """Random q, k and v: the same ones on every device."""
    keys = (batch, q_len if kv_len is None else kv_len, heads if kv_heads is None else kv_heads)
    shapes = (batch, q_len, heads, dim), (*keys, dim), (*keys, v_dim or dim)
    return [torch.randn(shape).to(device, dtype) for shape in shapes]


def ids_of(device, *rows, dtype=torch.int32):
    """Segment ids from rows of (id, length) runs."""
    flat = [[value for value, length in row for _ in range(length)] for row in rows]
    return torch.tensor(flat, dtype=dtype, device=device)


def band(q_len, kv_len, causal=False, window=None, corner=None):
    """[Sq, Skv]: the pairs that causal and window masks leave."""
    diagonal = kv_len - q_len if corner == "bottom_right" else 0
    left, right = window or (None, None)
    visible = torch.ones(q_len, kv_len, dtype=torch.bool)
    if causal:
        visible = visible.tril(diagonal)
    if right is not None:
        visible = visible.tril(diagonal + min(right, q_len + kv_len))
    if left is not None:
        visible = visible.triu(diagonal - min(left, q_len + kv_len))
    return visible


def _softmax_attention(q, k, v, visible, scale):
    """Scores are at least f32, and the weights are rounded to the type of `v`."""
    group = q.shape[2] // max(1, k.shape[2])
    head_of = torch.arange(q.shape[2], device=q.device) // max(1, group)
    q, k, v = q.transpose(1, 2), k[:, :, head_of].transpose(1, 2), v[:, :, head_of].transpose(1, 2)
    wide = torch.float64 if q.dtype == torch.float64 else F32
    scale = 1 / math.sqrt(q.shape[3]) if scale is None else scale
    scores = scale * (q.to(wide) @ k.to(wide).mT)
    visible = visible.to(q.device)[:, None]
    sees_any = visible.any(3, keepdim=True)
    scores = torch.where(visible | ~sees_any, scores, -math.inf)
    weights = torch.where(sees_any, scores.softmax(3), 0)
    lse = torch.where(sees_any[..., 0], scores.logsumexp(3), -math.inf)
    return (weights.to(v.dtype) @ v).transpose(1, 2), lse


def attention(q, k, v, segment_ids=None, kv_segment_ids=None, scale=None, **masks):
    visible = band(q.shape[1], k.shape[1], **masks)[None]
    if segment_ids is not None:
        rows = segment_ids.cpu().long()[:, :, None]
        columns = (segment_ids if kv_segment_ids is None else kv_segment_ids).cpu().long()[:, None]
        visible = visible & (rows == columns) & (columns >= 0)
    return _softmax_attention(q, k, v, visible, scale)


def varlen_attention(q, k, v, cu_seqlens, kv_cu_seqlens=None, scale=None, **masks):
    kv_cu_seqlens = cu_seqlens if kv_cu_seqlens is None else kv_cu_seqlens
    rows = itertools.pairwise(cu_seqlens.clamp(0, len(q)).tolist())
    columns = itertools.pairwise(kv_cu_seqlens.clamp(0, len(k)).tolist())
    visible = torch.zeros(1, len(q), len(k), dtype=torch.bool)
    for (top, bottom), (left, right) in zip(rows, columns, strict=True):
        visible[0, top:bottom, left:right] = band(bottom - top, right - left, **masks)
    out, lse = _softmax_attention(q[None], k[None], v[None], visible, scale)
    return out[0], lse[0]


def differentiate(function, operands, wanted="qkv", dout=None, dlse=None):
    """`out`, `lse` and the wanted gradients, by name. `function` returns the first two."""
    leaves = {
        n: t.detach().requires_grad_(n in wanted) for n, t in zip("qkv", operands, strict=True)
    }
    out, lse = function(*leaves.values())
    results = {"out": out.detach(), "lse": lse.detach()}
    if wanted:
        pairs = (out, dout), (lse, dlse)
        seeds = [(r, g.to(r.dtype)) for r, g in pairs if g is not None and r.requires_grad]
        outputs, grads = zip(*seeds, strict=True)
        gradients = torch.autograd.grad(
            outputs, [leaves[n] for n in wanted], grads, materialize_grads=True
        )
        results |= {f"d{n}": gradient for n, gradient in zip(wanted, gradients, strict=True)}
    return results


def assert_accurate(results, function, operands, **seeds):
    """Each error against float64 is within three times that of `function` in the operands' own
    type, plus two rounding steps at the size of the result."""
    exact = differentiate(function, [t.double() for t in operands], **seeds)
    assert_within(results, exact, differentiate(function, operands, **seeds))


def assert_within(results, exact, unfused, gradient_type=None):
    """A gradient of any type carries the rounding of `out`, whose type is `gradient_type`."""
    assert results.keys() == exact.keys()
    for name, result in results.items():
        assert (result.shape, result.dtype) == (unfused[name].shape, unfused[name].dtype), name
        hidden = exact[name] == -math.inf
        assert torch.equal(result == -math.inf, hidden), f"{name} has -inf in the wrong places"
        if hidden.all():
            continue
        want = exact[name][~hidden]
        # A gradient that is truly zero is a difference of terms of order one.
        size = max(want.abs().max().item(), 1 if name.startswith("d") else 0)
        rounded = gradient_type if gradient_type and name.startswith("d") else result.dtype
        step = size * max(torch.finfo(rounded).eps, torch.finfo(result.dtype).eps, 1e-5)
        allowed = 3 * (unfused[name][~hidden] - want).abs().max().item() + 2 * step
        errors = torch.where(hidden, 0, result - exact[name]).abs().nan_to_num(math.inf)
        worst = tuple(int(i) for i in torch.unravel_index(errors.argmax(), errors.shape))
        assert errors[worst] <= allowed, (
            f"{name}{list(worst)} is {result[worst]:.5g}, not {exact[name][worst]:.5g};"
            f" {(errors > allowed).sum()} of {errors.numel()} are off by more than {allowed:.3g}"
        )

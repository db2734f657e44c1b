"""Runs our FP8 calls on a reference case."""

import torch

from attn_mlir.torch import fp8_attention_backward, fp8_attention_forward
from fp8_reference import Case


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

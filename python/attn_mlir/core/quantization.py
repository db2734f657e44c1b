"""`fp8_attention`'s calls that choose scales and round, for every framework."""

from attn_mlir.core.spec import Arrays, Runner, Spec

_OF_DOUT = ("q", "k", "v", "dout", "amaxes", "scales", "documents")


def quantize_forward(run: Runner, spec: Spec, arrays: Arrays, dtype: str) -> Arrays:
    """`q`, `k` and `v` in `dtype`, their `scales`, and `documents`, for the backward alone."""
    spec = spec._replace(quantizes=True, result_dtype=dtype, scale=None, softcap=None, saves=False)
    found = run(spec, {name: x for name, x in arrays.items() if name != "sinks"})
    return {name.removeprefix("rounded_"): x for name, x in found.items()}


def quantize_backward(run: Runner, spec: Spec, arrays: Arrays) -> Arrays:
    """`dout` in q's dtype, and the backward's `scales`, from what the forward took and gave."""
    found = run(Spec(quantizes=True, scale=spec.scale), {name: arrays[name] for name in _OF_DOUT})
    return {"dout": found["rounded_dout"], "scales": found["all_scales"]}


def get_operands(arrays: Arrays) -> Arrays:
    """Those that attention's kernels take."""
    return {name: x for name, x in arrays.items() if name not in ("amaxes", "documents")}

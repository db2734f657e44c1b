"""Projects the speed of sm_100f's main loops. As a script, it prints the table.

A step takes at least as long as its busiest unit, at the rates that NVIDIA publishes for a B200.
That leaves out every latency, the tiles' starts and ends, and global memory.
"""

import math
import re
from collections import Counter
from typing import NamedTuple

import sass
from attn_mlir import _tools
from attn_mlir.core.spec import Spec
from attn_mlir.runtime.variants import Variant

TARGET = "sm_100f"
PEAK_TFLOPS, FLOPS_PER_CYCLE, SHARED_BYTES_PER_CYCLE = 2250, 8192, 128
UNITS = "tensor", "special", "fma", "logic", "shared", "issue"

_BACKWARD = {"saves": True, "gradients": "q k v"}
_IDS = (("segment_ids", "int32", ()),)
CALLS = {
    "forward": (Spec(), ()),
    "forward, packed": (Spec(causal=True), _IDS),
    "backward": (Spec(**_BACKWARD), ()),
    "backward, deterministic": (Spec(deterministic=True, **_BACKWARD), ()),
}
_TILE = re.compile(r"(slot|area)?<vector<([\dx]+)x[a-z]+(8|16|32|64)")


class Step(NamedTuple):
    rows: int
    columns: int
    cycles: Counter
    opcodes: Counter
    """Of one of the warps that compute."""

    @property
    def bound(self):
        return max(UNITS, key=self.cycles.__getitem__)


def _bodies(text, opening):
    """Each region that opens with a match, as the match and the region's text."""
    pattern = rf"^( *)[^\n]*?{opening}[^\n]*\{{\n(?P<body>(?s:.*?))^\1\}}"
    return [(found, found["body"]) for found in re.finditer(pattern, text, re.MULTILINE)]


def _in_step(role, op):
    """The lines with `op` in the role's innermost loop that has any."""
    while loops := [body for _, body in _bodies(role, r"scf\.(for|while)") if op in body]:
        role = max(loops, key=lambda body: body.count(op))
    return [line for line in role.splitlines() if op in line]


def _count_products(lines):
    """The cycles, and the number of instructions for one slab of 128 rows."""
    cycles, instructions = Counter(), 0
    for line in lines:
        (a_place, a_shape, bits), _, (_, d_shape, _) = _TILE.findall(line)
        rows, columns = map(int, d_shape.split("x"))
        depth_bytes = math.prod(map(int, a_shape.split("x"))) // rows * int(bits) // 8
        slabs = -(-rows // 128)
        # 64 rows take as long as 128, and FP8 is twice as fast as 16 bits.
        cycles["tensor"] += slabs * 128 * columns * depth_bytes / FLOPS_PER_CYCLE
        runs = slabs * columns + (rows if a_place == "slot" else 0)
        cycles["shared"] += runs * depth_bytes / SHARED_BYTES_PER_CYCLE
        instructions += depth_bytes // 32
    return cycles, instructions


def _count_step(launch, body, code, kernel):
    roles = {found[2]: (found, text) for found, text in _bodies(body, r'tile\.role "(\w+)"')}
    # The planner has no part in a step.
    del roles["plan"]
    assert sorted(roles) == ["compute", "load", "product"]
    cycles, products = _count_products(_in_step(roles["product"][1], "tile.multiply"))
    for line in _in_step(roles["load"][1], "tile.fetch"):
        shape, bits = re.findall(r"vector<([\dx]+)x[a-z]+(8|16|32|64)", line)[-1]
        size = math.prod(map(int, shape.split("x"))) * int(bits) / 8
        cycles["shared"] += size / SHARED_BYTES_PER_CYCLE

    loops = {
        "compute": sass.main_loop(code, kernel, r"MUFU\.EX2", fewest=8),
        "product": sass.main_loop(code, kernel, r"UTC\wMMA"),
        "load": sass.main_loop(code, kernel, "UTMALDG"),
    }
    assert sass.count(loops["product"], r"UTC\wMMA") == products
    for name, (found, _) in roles.items():
        header = found[0].partition("\n")[0]
        slabs = re.search(r"slabs = (\d+)", header)
        warps = 4 * int(re.search(r"groups (\d+)", header)[1]) or (int(slabs[1]) if slabs else 1)
        cycles += {unit: warps * each for unit, each in sass.count_cycles(loops[name]).items()}
    return Step(int(launch[3]), int(launch[4]), cycles, loops["compute"])


def count_steps(call, dim):
    """For each of the call's kernels that use tensor memory, by name."""
    spec, operands = CALLS[call]
    variant = Variant(spec, "bfloat16", dim, dim, 1, operands)
    source, code = variant.build(), sass.disassemble(variant, TARGET)
    for stage in "algorithm", "schedule", "distribution":
        source = _tools.transform(source, f"--attn-{stage}-pipeline=target={TARGET}")
    prefix = "attn_bwd_" if spec.gradients else "attn_fwd_"
    launches = _bodies(source, r'tile\.launch "(\w+)".*?rows = (\d+), columns = (\d+)')
    steps = {}
    for launch, body in launches:
        if "tile.multiply" in body:
            name = launch[2] + "_0" * (launch[2] in steps)
            steps[name] = _count_step(launch, body, code, prefix + name)
    return steps


def project_tflops(call, dim, steps):
    """Counts two products for a forward and five for a backward, however many run."""
    flops = 2 * dim * (5 if CALLS[call][0].gradients else 2)
    cycles = sum(step.cycles[step.bound] / (step.rows * step.columns) for step in steps.values())
    return PEAK_TFLOPS * flops / cycles / FLOPS_PER_CYCLE


def main():
    for call in CALLS:
        for dim in 64, 128, 256:
            steps = count_steps(call, dim)
            start, speed = (call, dim), f"{project_tflops(call, dim, steps):.0f}"
            for step in steps.values():
                cycles = {unit: f"{step.cycles[unit]:.0f}" for unit in UNITS}
                cycles[step.bound] = f"**{cycles[step.bound]}**"
                cells = *start, f"{step.rows} x {step.columns}", *cycles.values(), speed
                print("|", " | ".join(map(str, cells)), "|")
                start, speed = ("", ""), ""


if __name__ == "__main__":
    main()

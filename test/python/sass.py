"""Reads the main loops of a kernel's machine code."""

import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import triton

from attn_mlir.runtime import capi
from attn_mlir.tune import _screen

_NVDISASM = Path(triton.__file__).parent / "backends" / "nvidia" / "bin" / "nvdisasm"
_LINE = re.compile(r"^(\.L_\w+):|^ +/\*\w+\*/ +(@\S+ )?([\w.]+)(.*);", re.MULTILINE)

# An opcode, its unit, and its cycles there for a warp, at the SM's whole rate.
_COSTS = [
    (r"MUFU|I2F\b|F2I\b|F2F\b|FRND|POPC|FLO", "special", 32 / 16),
    (r"F(FMA|ADD|MUL)2|H(FMA|ADD|MUL)2|IMAD", "fma", 32 / 64),
    (r"F(FMA|ADD|MUL)", "fma", 32 / 128),
    (r"F2FP|[FHIV]+MNMX|F?SEL|[FHI]SET|P?LOP3|PRMT|SHF\b|LEA|SGXT|R2P|P2R", "logic", 32 / 64),
    (r"STS\.128|[SL][TD]SM.*\.4", "shared", 32 * 16 / 128),
    (r"STS\.64|[SL][TD]SM.*\.2", "shared", 32 * 8 / 128),
    # The lanes of a load mostly share their addresses.
    (r"STS|LDS|SHFL", "shared", 1),
]
_ISSUE_CYCLES = 1 / 4
_PAIRS = r"\.64\b|\.WIDE|CS2R"


def disassemble(variant, target):
    with tempfile.TemporaryDirectory() as folder:
        ptx, code = Path(folder, "kernels.ptx"), Path(folder, "kernels.cubin")
        ptx.write_bytes(capi.compile_source(variant.build(), target, capi.Output.ASM))
        subprocess.run([_screen.require_ptxas(), f"-arch={target}", ptx, "-o", code], check=True)
        return subprocess.check_output([_NVDISASM, "-c", code], text=True)


def count_cycles(opcodes):
    """For each unit, the cycles that one warp's instructions keep it busy."""
    cycles = Counter(issue=opcodes.total() * _ISSUE_CYCLES)
    for opcode, times in opcodes.items():
        for pattern, unit, each in _COSTS:
            if re.match(pattern, opcode):
                cycles[unit] += times * each
                break
    return cycles


def count(opcodes, pattern):
    return sum(times for opcode, times in opcodes.items() if re.match(pattern, opcode))


def _read_lines(sass, kernel):
    return _LINE.findall(sass.split(f"\n.text.{kernel}:")[1].split("\n.text.")[0])


def follow_held(sass, kernel):
    """On Hopper: the registers that ldmatrix fills, and those written until the last wgmma."""
    lines = [(opcode, operands) for _, _, opcode, operands in _read_lines(sass, kernel)]
    end = max(i for i, (opcode, _) in enumerate(lines) if opcode.startswith("HGMMA"))
    held, written = set(), set()
    for opcode, operands in lines[:end]:
        if not (result := re.match(r" (?:PT, )?R(\d+),", operands)):
            continue
        columns = re.match(r"HGMMA\.64x(\d+)", opcode)
        count = 4 if re.search(r"LDSM|\.128", opcode) else 2 if re.search(_PAIRS, opcode) else 1
        first = int(result[1])
        registers = set(range(first, first + (int(columns[1]) // 2 if columns else count)))
        if opcode.startswith("LDSM"):
            held |= registers
            written -= registers
        else:
            written |= registers
    return held, written


def _control_flow(sass, kernel):
    """Each basic block's opcodes and successors, by its number."""
    blocks, exits, labels = [Counter()], [[1]], {}
    for label, guard, opcode, operands in _read_lines(sass, kernel):
        if label:
            labels[label] = len(blocks)
        else:
            blocks[-1][opcode] += opcode != "NOP"
            if not opcode.startswith(("BRA", "EXIT", "RET")):
                continue
            may_stay = guard or "," in operands
            exits[-1] = re.findall(r"\.L_\w+", operands) + (exits[-1] if may_stay else [])
        blocks.append(Counter())
        exits.append([len(blocks)])
    return blocks, [[labels.get(to, to) for to in targets] for targets in exits]


def main_loop(sass, kernel, pattern, fewest=1):
    """The opcodes of a trip round the innermost loop that has `fewest` matches of `pattern`.

    That is the trip with all its products, copies and additions to memory, and otherwise the
    fewest instructions. So it needs no mask, rescales nothing and never waits twice.
    """
    blocks, exits = _control_flow(sass, kernel)

    def merit(trip):
        return count(trip, r"UTC\wMMA|UTMA|UBLK|RED"), -trip.total()

    def find_trip(head, tail):
        """For each block, the best way there with enough matches, and the best without."""
        ways = {head: {False: Counter()}}
        for block in range(head, tail + 1):
            for way in ways.get(block, {}).values():
                longer = way + blocks[block]
                enough = count(longer, pattern) >= fewest
                for to in exits[block] if block < tail else [None]:
                    if to is None or to > block:
                        best = ways.setdefault(to, {})
                        best[enough] = max(best.get(enough, longer), longer, key=merit)
        return ways.get(None, {}).get(True)

    loops = [(to, block) for block, targets in enumerate(exits) for to in targets if to <= block]
    loops.sort(key=lambda loop: loop[1] - loop[0])
    return next(filter(None, (find_trip(*loop) for loop in loops)))

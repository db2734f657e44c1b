"""That the benchmark is honest. No test here depends on a time."""

import json
import subprocess
import sys

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import emulate_cuda
import reference
from attn_mlir.bench import _contenders, _eager_fp8, _targets, _workloads, decode
from attn_mlir.bench.__main__ import main
from attn_mlir.bench._contenders import Contender
from attn_mlir.bench._machine import open_machine
from attn_mlir.bench._measure import Entrant, Inputs, Method, Race
from attn_mlir.bench._workloads import Workload

OURS = Contender("ours", _contenders.ours)
TINY = Workload("tiny", "custom", ((70, 30), (1, 99)), 4, 1, 64, causal=True)
METHOD = Method(torch.bfloat16, runs=2)


@pytest.fixture
def machine(device):
    machine = open_machine(device.type)
    machine.cache_bytes = 400_000
    return machine


@pytest.mark.parametrize(("causal", "window"), [(False, None), (True, None), (True, 40)])
def test_only_unmasked_work_counts(causal, window):
    w = Workload("w", "custom", ((70, 30),), 4, 2, 8, causal, window)
    masks = [reference.band(n, n, causal, window and (window - 1, 0)) for n in (70, 30)]
    assert w.flops("forward") == 4 * 4 * 8 * sum(int(mask.sum()) for mask in masks)
    assert w.flops("backward") == 2.5 * w.flops("forward")


def test_documents_fill_their_rows_and_follow_the_seed():
    first, second = (_workloads.select(["packed-short"], seed)[0] for seed in (0, 1))
    assert {sum(row) for row in first.documents + second.documents} == {8192}
    assert first.documents != second.documents


def test_gradients_of_zero_can_be_checked(machine):
    lone_keys = Workload("lone", "custom", ((70,),), 2, 1, 64, causal=True, window=1)
    assert not Race(lone_keys, machine, METHOD).enter(OURS).failure


def test_the_timed_backward_is_one_operator(device):
    seen = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            if not func.is_view:
                seen.append(func)
            return func(*args, **(kwargs or {}))

    inputs, entrant = Inputs(TINY, device, METHOD), Entrant(OURS, TINY, device)
    entrant.record_graph(inputs)
    with Recorder():
        for _ in range(2):
            entrant.action("backward", inputs)()
    assert seen == [torch.ops.attn_mlir.attention_backward.default] * 2
    assert all(operand.grad is None for operand in inputs.wanted)


def test_the_other_input_sets_overflow_the_cache(machine):
    sets = Race(TINY, machine, METHOD).sets
    assert sum(inputs.forward_bytes for inputs in sets[1:]) > machine.cache_bytes


def test_a_wrong_result_is_not_timed(machine):
    def spoil_one_row(w, device):
        attention = _contenders.ours(w, device)
        keep = torch.ones(w.length, 1, 1, device=device, dtype=torch.bfloat16)
        keep[70] = 0
        return lambda q, k, v: attention(q, k, v) * keep

    race = Race(TINY, machine, METHOD)
    right, wrong = race.enter(OURS), race.enter(Contender("wrong", spoil_one_row))
    race.run()
    assert wrong.failure.startswith("wrong: out is off")
    assert not wrong.timings
    assert right.failure is None
    assert list(right.timings) == ["forward", "backward"]


def test_command(device, tmp_path, capsys):
    peer = "flash2" if device.type == "cuda" else "sdpa"
    command = f"--shape 2,600,4,1,64 --median 90 --window 50 -c ours,{peer} --runs 2 --dtype bf16"
    options = [
        "--device",
        device.type,
        "--clear-cache",
        "--host-time",
        "--breakdown",
        "-o",
        str(tmp_path / "run"),
    ]
    assert main([*command.split(), *options]) == 0
    summary = capsys.readouterr().out
    assert f"times as fast as {peer}" in summary
    assert "times as fast as the fastest peer" in summary
    (workload,) = json.loads((tmp_path / "run.json").read_text())["workloads"]
    for result in workload["results"]:
        assert 0 < result["relative_error"] < 0.01
        assert result["timings"]["backward"]["kernels_ms"]
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")


# A new process runs the top of the script again, and so gets the emulator too.
ON_AN_EMULATED_BLACKWELL = """
import sys
sys.path[:0] = {paths}
import emulate_cuda
emulate_cuda.install("sm_100f")
if __name__ == "__main__":
    from attn_mlir.bench import __main__ as bench, _machine
    machine = _machine.Machine()
    machine.cache_bytes, machine.matrix_size, machine.copy_bytes = 1024, 16, 1024
    bench.open_machine = lambda _: machine
    sys.exit(bench.main())
"""


@pytest.mark.skipif(not emulate_cuda.LIBRARY.exists(), reason="needs the emulator")
def test_each_target_is_checked_and_timed(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(ON_AN_EMULATED_BLACKWELL.format(paths=sys.path))
    options = "--targets sm_100f,sm_90a --device cuda -c ours --shape 1,70,1,1,64 --runs 2"
    command = [sys.executable, script, *options.split(), "--gradients=none"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 1, run.stderr
    (workload,) = json.loads((tmp_path / "attn-bench.json").read_text())["workloads"]
    blackwell, hopper = workload["results"]
    assert (blackwell["contender"], hopper["contender"]) == ("ours", "ours-sm_90a")
    assert 0 < blackwell["relative_error"] < 0.01
    assert list(blackwell["timings"]) == ["forward"]
    assert "sm_90a cannot run on GPU 0 (Mock B200" in hopper["failure"]


def test_a_target_that_does_not_answer_is_stopped(machine):
    (result,) = _targets.measure(["sm_100f"], OURS, TINY, machine, METHOD, seconds=0)
    assert result.failure == "failed: no answer within 0 s"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("-w nothing", "no workload matches 'nothing'"),
        ("-c nobody", "no contender 'nobody'"),
        ("--targets sm_100f --device cpu", "--targets needs --device cuda"),
        ("--targets sm_100 --device cuda", "no GPU target 'sm_100'"),
        ("--causal", "--causal needs --shape"),
        ("--shape 1,10,3,2,8", "do not divide"),
        ("--shape 1,10,2,2,8 --documents 4,5", "add up to 9, not to 10"),
    ],
)
def test_bad_options(command, message, capsys):
    with pytest.raises(SystemExit, match="1"):
        main(command.split())
    assert message in capsys.readouterr().err


def test_decoding_is_checked(device, monkeypatch, capsys):
    monkeypatch.setitem(decode.WORKLOADS, "tiny", decode.Workload(3, 200, 4, 2, 16, 64, queries=2))
    arguments = ["-w", "tiny", "--repeats=1", f"--device={device.type}"]
    assert decode.main(arguments) == 0
    assert "invariant takes" in capsys.readouterr().out
    attend = decode.paged_attention
    monkeypatch.setattr(decode, "paged_attention", lambda *x, **_: attend(*x, causal=False))
    assert decode.main(arguments) == 1


def test_wrong_fp8_is_not_timed(machine, monkeypatch, capsys):
    _eager_fp8.report([TINY], machine, runs=1)
    assert "mean gain" in capsys.readouterr().out
    right = _eager_fp8.fp8_attention
    monkeypatch.setattr(_eager_fp8, "fp8_attention", lambda *x, **masks: right(*x, **masks) * 1.2)
    _eager_fp8.report([TINY], machine, runs=1)
    printed = capsys.readouterr().out
    assert "wrong" in printed
    assert "gain" not in printed

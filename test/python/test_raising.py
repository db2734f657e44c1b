"""Functions give the same numbers after `--raise-linalg-to-attn`."""

import re

import numpy as np
import pytest

from commands import ROOT, run

SOURCE = ROOT / "test" / "Conversion" / "LinalgToAttn" / "raise-linalg-to-attn.mlir"
DTYPES = {"f16": np.float16, "f32": np.float32, "i32": np.int32}


@pytest.fixture(scope="module")
def raised():
    result = run("opt", SOURCE, "--raise-linalg-to-attn")
    assert result.returncode == 0, result.stderr
    return result.stdout


def draw(rng, tensor_type):
    *sizes, element = tensor_type.split("x")
    shape = [11 if size == "?" else int(size) for size in sizes]
    if element == "i1":
        return rng.random(shape) < 0.3
    values = rng.integers(-1, 2, shape) if element[0] == "i" else rng.normal(size=shape)
    return values.astype(DTYPES[element])


@pytest.mark.parametrize("name", re.findall(r"func\.func @(\w+)", SOURCE.read_text()))
def test_raising_keeps_the_result(raised, name, tmp_path):
    signature = re.search(rf"@{name}\((.*?)\)", raised)[1]
    rng, inputs = np.random.default_rng(0), []
    for argument, tensor_type in re.findall(r"%(\w+): tensor<(.*?)>", signature):
        np.save(tmp_path / argument, draw(rng, tensor_type))
        inputs.append(f"--input={argument}={argument}.npy")

    def evaluate(source):
        arguments = "-", "--target=cpu", f"--function={name}", "--output=result0=out.npy"
        result = run("run", *arguments, *inputs, input=source, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return np.load(tmp_path / "out.npy")

    expected = evaluate(run("opt", SOURCE).stdout)
    tolerance = 2e-3 if "f16" in signature else 1e-5
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(evaluate(raised), expected, rtol=tolerance, atol=tolerance)

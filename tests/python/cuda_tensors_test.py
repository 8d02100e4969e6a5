"""Tensors that stay on a CUDA device. These need PyTorch and a GPU: `make test-gpu` runs them."""

import os

import numpy as np
import pytest

import proa
from onnx_support import floats, load, parse, with_constants
from support import assert_operator_close

if "cuda" not in os.environ.get("PROA_TEST_GPUS", ""):
    pytest.skip("PROA_TEST_GPUS does not name cuda", allow_module_level=True)
torch = pytest.importorskip("torch")

WEIGHTS = floats(64, 32)
WHOLLY = with_constants("g (float[n,64] x, float[32] b) => (float[] y) { p = MatMul(x, w)  y = Add(p, b) }", w=WEIGHTS)
MIXED = with_constants(
    """g (float[n,64] x, float[32] b) => (float[] y, float[] same) {
        p = MatMul(x, w)  q = Add(p, b)  zero = Constant<value_int=0>()  y = CumSum(q, zero)  same = Identity(x) }""",
    w=WEIGHTS,
)


def on_device(array):
    return torch.from_numpy(array).cuda()


@pytest.mark.parametrize("graph", [WHOLLY, MIXED], ids=["wholly", "mixed"])
def test_outputs_go_where_the_inputs_were(graph):
    model, plain = load(graph, backends=["cuda"]), load(graph, backends=["reference"])
    context, kept = model.context(), []
    for turn, rows in enumerate([5, 5, 5, 0, 300, 5]):
        feed = {"x": floats(rows, 64, seed=turn), "b": floats(32)}
        moved = {"x": on_device(feed["x"]), "b": on_device(feed["b"]) if turn % 2 else feed["b"]}
        kept += [(runner.run(moved), plain.run(feed)) for runner in (model, context)]
        assert_operator_close(context.run(feed)["y"], plain.run(feed)["y"])
    del model, context
    for outputs, expected in kept:
        for name, tensor in outputs.items():
            assert tensor.is_cuda
            assert_operator_close(tensor.cpu().numpy(), expected[name])


@pytest.mark.parametrize("names_stream", [False, True])
def test_a_run_waits_for_the_stream_that_makes_its_input(names_stream):
    context, stream, x = load(WHOLLY, backends=["cuda"]).context(), torch.cuda.Stream(), on_device(floats(4, 64))
    for scale in 2, 3, 4:
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            late = torch.zeros_like(x)
            torch.cuda._sleep(50_000_000)
            late += x * scale
            feed = {"x": late, "b": np.zeros(32, np.float32)}
            y = None if names_stream else context.run(feed)["y"]
        y = context.run(feed, stream=stream)["y"] if names_stream else y
        assert_operator_close(y.cpu().numpy(), floats(4, 64) * np.float32(scale) @ WEIGHTS)


def test_out():
    context, buffer = load(WHOLLY, backends=["cuda"]).context(), torch.zeros(5, 32, device="cuda")
    for rows in 5, 2:
        y = context.run({"x": on_device(floats(rows, 64)), "b": floats(32)}, out={"y": buffer})["y"]
        assert y.data_ptr() == buffer.data_ptr() and (y is buffer) == (rows == 5)
        assert_operator_close(y.cpu().numpy(), floats(rows, 64) @ WEIGHTS + floats(32))
    with pytest.raises(proa.InvalidArgumentError, match="expected a buffer of 768 bytes"):
        context.run({"x": on_device(floats(6, 64)), "b": floats(32)}, out={"y": buffer})


def test_wrong_tensors_are_refused_and_the_context_goes_on():
    graph = parse("g (float[3,2] x, int64[1] i) => (float[] y) { y = Gather(x, i) }")
    context, x = load(graph, backends=["cuda"]).context(), on_device(floats(3, 2))
    cases = {"expected float32": {"x": x.double()}, "contiguous": {"x": x.T.contiguous().T}, "out of range": {"i": [3]}}
    for cause, change in cases.items():
        with pytest.raises(proa.InvalidArgumentError, match=cause):
            context.run({"x": x, "i": [1]} | change)
        assert torch.equal(context.run({"x": x, "i": [1]})["y"], x[1:2])
    with pytest.raises(proa.InvalidArgumentError, match="not among the model's back ends"):
        load(graph).run({"x": x, "i": [1]})

"""Branches, loops, sequences and functions."""

import numpy as np
import pytest

import proa
from onnx_support import BACKENDS, assert_like_oracle, floats, ints, load, oracle, parse
from support import assert_operator_close

# What PyTorch writes for x.squeeze(1) where that size is free.
SQUEEZE_IF = """
    size = Shape<start=1, end=2>(x)
    one = Constant<value_ints=[1]>()
    is_one = Equal(size, one)
    squeezed = If(is_one) <
        then_branch = t () => (float[?] a) { a = Squeeze(x, one) },
        else_branch = e () => (float[?,?] b) { b = Identity(x) }>
"""


def without_declared_shapes(model):
    """ONNX Runtime holds a branch to its declared rank."""
    for node in model.graph.node:
        for attribute in node.attribute:
            for output in attribute.g.output:
                output.type.tensor_type.ClearField("shape")
    return model


def test_branches_use_outer_values_and_differ_in_size():
    model = parse("""g (bool c, float[n] x) => (float[?] y) {
        twice = Add(x, x)
        y = If(c) <then_branch = t () => (float[?] a) { a = Concat<axis=0>(x, twice) },
                   else_branch = e () => (float[?] b) <float k = {3}> { b = Mul(twice, k) }>
    }""")
    assert_like_oracle(model, *[{"c": np.array(c), "x": floats(n)} for c in (True, False) for n in (3, 0, 5)])


def test_branches_differ_in_rank():
    model = parse(f"""g (float[n,m] x) => (float[?] y) {{
        {SQUEEZE_IF}
        soft = Softmax<axis=-1>(squeezed)
        flat = Constant<value_ints=[-1]>()
        y = Reshape(soft, flat)
    }}""")
    assert_like_oracle(without_declared_shapes(model), {"x": floats(3, 1)}, {"x": floats(3, 2)})


def test_a_branch_that_cannot_run_fails_only_when_taken():
    model = parse(f"g (float[n,m] x) => (float[?] y) {{ {SQUEEZE_IF} y = Transpose<perm=[0]>(squeezed) }}")
    loaded = load(model)
    with pytest.raises(proa.InvalidArgumentError, match=r"\(If\).*\(Transpose\)"):
        loaded.run({"x": floats(3, 2)})
    assert loaded.run({"x": floats(3, 1)})["y"].tolist() == floats(3, 1)[:, 0].tolist()


def test_an_output_whose_rank_varies_is_refused():
    with pytest.raises(proa.UnsupportedError, match="rank"):
        load(parse(f"g (float[n,m] x) => (float[?] squeezed) {{ {SQUEEZE_IF} }}"))


def test_squeeze_without_axes_allows_a_free_size_of_one():
    model = parse("""g (float[n,4,1] x) => (float[?,4] y) <int64[2] rows = {-1, 4}> {
        squeezed = Squeeze(x)
        soft = Softmax<axis=0>(squeezed)
        y = Reshape(soft, rows)
    }""")
    assert_like_oracle(model, {"x": floats(1, 4, 1)}, {"x": floats(3, 4, 1)})


def test_a_loop_grows_what_it_carries_until_its_condition_fails():
    model = parse("""g (int64 limit, bool go, float[n] x) => (float[?] y, int64[?] sizes) <int64 most = {20}> {
        y, sizes = Loop(limit, go, x) <
        body = b (int64 i, bool c, float[?] old) => (bool more, float[?] new, int64 size) {
            new = Concat<axis=0>(old, x)
            size = Size(new)
            more = Less(size, most)
        }>
    }""")
    runs = [(9, True, 6), (2, True, 1), (0, True, 3), (5, False, 2)]
    assert_like_oracle(model, *[{"limit": np.array(t), "go": np.array(go), "x": floats(n)} for t, go, n in runs])


def test_scan_with_axes_and_directions():
    model = parse("""g (float[2] start, float[2,n] x) => (float[2] last, float[2,?] sums) {
        last, sums = Scan(start, x) <
            num_scan_inputs=1, scan_input_axes=[-1], scan_input_directions=[1],
            scan_output_axes=[1], scan_output_directions=[1],
            body = b (float[2] old, float[2] column) => (float[2] new, float[2] shown) {
                new = Add(old, column)
                shown = Neg(new)
            }>
    }""")
    assert_like_oracle(model, *[{"start": floats(2), "x": floats(2, n)} for n in (4, 1)])


def test_sequences_of_known_length():
    model = parse("""g (float[3,n] x, int64 at) => (float[?,?] y, float[?,?] picked, int64 count) <int64 one = {1}> {
        rows = SplitToSequence(x)
        more = SequenceInsert(rows, x, one)
        fewer = SequenceErase(more)
        y = ConcatFromSequence<axis=0>(fewer)
        picked = SequenceAt(more, at)
        count = SequenceLength(fewer)
    }""")
    assert_like_oracle(model, *[{"x": floats(3, 2), "at": np.array(at)} for at in (0, 1, -1)])


def test_a_loop_fills_a_sequence():
    model = parse(
        """g (int64 n, float[2,m] x) => (float[2,?] y, float[2,?] last, int64 count)
                     <int64[1] zero = {0}, int64[1] one = {1}, int64 end = {-1}> {
        empty = SequenceEmpty()
        parts = Loop(n, "", empty) <
        body = b (int64 i, bool c, seq(float[2,?]) old) => (bool more, seq(float[2,?]) new) {
            more = Identity(c)
            width = Add(i, one)
            front = Slice(x, zero, width, one)
            new = SequenceInsert(old, front)
        }>
        y = ConcatFromSequence<axis=1>(parts)
        last = SequenceAt(parts, end)
        count = SequenceLength(parts)
    }"""
    )
    assert_like_oracle(model, *[{"n": np.array(n), "x": floats(2, 3)} for n in (1, 4, 2)])


def test_sequences_of_free_length():
    model = parse("""g (float[n,2] x, int64 at) => (float[?,2] y, float[?,?,2] stacked) <int64 two = {2}> {
        pairs = SplitToSequence(x, two)
        mapped = SequenceMap(pairs) <body = b (float[?,2] pair) => (float[?,2] soft) { soft = Softmax<axis=0>(pair) }>
        more = SequenceInsert(mapped, x, at)
        fewer = SequenceErase(more, two)
        y = ConcatFromSequence<axis=0>(fewer)
        rows = SplitToSequence<keepdims=1>(x)
        stacked = ConcatFromSequence<axis=1, new_axis=1>(rows)
    }""")
    assert_like_oracle(model, *[{"x": floats(n, 2), "at": np.array(at)} for n, at in ((5, 0), (8, -1), (3, 1))])


def test_a_branch_gives_a_sequence():
    model = parse("""g (bool c, float[2] x) => (float[?] y) {
        parts = If(c) <then_branch = t () => (seq(float[2]) a) { a = SequenceConstruct(x, x) },
                       else_branch = e () => (seq(float[2]) b) { b = SequenceConstruct(x) }>
        y = ConcatFromSequence<axis=0>(parts)
    }""")
    assert_like_oracle(model, *[{"c": np.array(c), "x": floats(2)} for c in (True, False)])


def test_functions_pass_attributes_on_and_have_defaults():
    model = parse("""g (float[n] x) => (float[n] y, float[n] z) {
        y = local.Outer<slope=0.5>(x)
        z = local.Inner(y)
    }
    <domain: "local", opset_import: ["": 21, "local": 1]>
    Outer <slope> (x) => (y) { z = local.Inner<rate: float = @slope>(x) y = Add(z, x) }
    <domain: "local", opset_import: ["": 21]>
    Inner <rate: float = 0.25> (x) => (y) { y = LeakyRelu<alpha: float = @rate>(x) }
    """)
    assert_like_oracle(model, {"x": floats(8)})


@pytest.mark.parametrize(("calls", "message"), [(1, "limit on nesting"), (2, "limit on nodes")])
def test_functions_cannot_expand_without_end(calls, message):
    def function(level):
        callee = f"local.F{level + 1}" if level < 40 else "local.F0" if calls == 1 else "Identity"
        body = f"y = {callee}(x)" if calls == 1 else f"t = {callee}(x) y = {callee}(t)"
        return f'<domain: "local", opset_import: ["": 21, "local": 1]> F{level} (x) => (y) {{ {body} }}'

    model = parse("g (int64[1] x) => (int64[1] y) { y = local.F0(x) }" + "".join(map(function, range(41))))
    with pytest.raises(proa.UnsupportedError, match=message):
        load(model).run({"x": ints(1)})


ATTENDER = """
    g (float[b,2,n,16] x, float[b,2,past,16] keys, float[b,1,n,1] mask, int64 pick) => (float[] y, float[] grown) {
        grown = Concat<axis=2>(keys, x)
        turned = Transpose<perm=[0,1,3,2]>(grown)
        scores = MatMul(x, turned)
        masked = Add(scores, mask)
        p = Softmax(masked)
        zero = Constant<value=float {0}>()
        bad = IsNaN(p)
        guarded = Where(bad, zero, p)
        mixed = MatMul(guarded, grown)
        y = Gather<axis=3>(mixed, pick)
    }"""


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("batch", [1, 2])
def test_a_key_value_cache_grows_and_survives_failed_runs(batch, backend):
    model = parse(ATTENDER)
    loaded = load(model, backends=[backend], state={"grown": "keys"})
    context, keys = loaded.context(), floats(batch, 2, 0, 16)
    for turn, length in enumerate([5, 1, 1, 1, 3, 1, 20, 1, 1]):
        mask = np.zeros((batch, 1, length, 1), np.float32)
        mask[:, :, 2:3] = -np.inf
        feed = {"x": floats(batch, 2, length, 16, seed=turn), "mask": mask, "pick": np.array(3)}
        with pytest.raises(proa.InvalidArgumentError, match="out of range"):
            context.run(feed | {"x": feed["x"] + 1, "pick": 99})
        expected = oracle(model.SerializeToString(), feed | {"keys": keys})
        assert_operator_close(context.run(feed)["y"], expected["y"])
        keys = expected["grown"]
    assert "attention" in {node.kernel.lower() for node in loaded.placement(feed)}

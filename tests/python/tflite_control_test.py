"""Subgraphs, variables and random numbers."""

import numpy as np
import pytest

import proa
from support import feed_for
from tflite_support import assert_gives, check_graphs, const, given, operand, single
from tflite_writer import Graph, Op, Tensor, write

INT, BOOL = "int32", "bool"


def binary(name, x, y, dtype="float32", shape=()):
    return Op(name, [x, y], [Tensor(dtype, shape)])


def branch(name):
    x, y = Tensor(shape=(3,)), Tensor(shape=(3,))
    return Graph([binary(name, x, y, shape=(3,))], inputs=[x, y])


def test_if():
    x, y = operand((3,)), operand((3,), seed=1)
    main = single("IF", [given([True]), x, y], Tensor(), thenSubgraphIndex=1, elseSubgraphIndex=2)
    feeds = [[np.array([flag]), x.data, y.data] for flag in (True, False, True)]
    check_graphs(main, branch("ADD"), branch("MUL"), feeds=feeds)


def counts_down(others):
    """A loop's condition, and the body's counter, its inputs and its first operator."""
    count = Tensor(INT)
    condition = Graph([binary("GREATER", count, const(0), BOOL)], inputs=[count, *others()])
    count = Tensor(INT)
    return condition, [count, *others()], binary("SUB", count, const(1), INT)


def loop(inputs):
    outputs = [Tensor(tensor.dtype) for tensor in inputs]
    return Op("WHILE", inputs, outputs, {"condSubgraphIndex": 1, "bodySubgraphIndex": 2})


@pytest.mark.parametrize("grows", [False, True])
def test_while(grows):
    condition, inputs, decrement = counts_down(lambda: [Tensor(shape=(2,))])
    x = inputs[1]
    step = Op("CONCATENATION", [x, const([7.0])], [Tensor()], {"axis": 0}) if grows else binary("MUL", x, const(1.5))
    body = Graph([decrement, step], decrement.outputs + step.outputs, inputs)
    start = operand((2,))
    counts = [3, 0, 5, 1]
    feeds = [[np.array(count, np.int32), start.data] for count in counts]
    values = [np.float32([*start.data, *[7] * count]) if grows else start.data * 1.5**count for count in counts]
    content = write(Graph([loop([given(0), start])]), condition, body)
    assert_gives(content, feeds, [[np.int32(0), value] for value in values])


def handle(name="total"):
    return Op("VAR_HANDLE", [], [Tensor("resource")], {"container": "", "sharedName": name})


def initializer():
    variable = handle()
    return Graph([variable, Op("ASSIGN_VARIABLE", [variable.outputs[0], const([1.0, 2.0])], [])], [])


def accumulate(resource, x):
    """The operators of `variable += x`, of which the second gives the sum."""
    read = Op("READ_VARIABLE", [resource], [Tensor(shape=(2,))])
    add = binary("ADD", read.outputs[0], x, shape=(2,))
    return [read, add, Op("ASSIGN_VARIABLE", [resource, add.outputs[0]], [])]


def accumulator():
    variable = handle()
    update = accumulate(variable.outputs[0], operand((2,)))
    return Graph([Op("CALL_ONCE", [], [], {"initSubgraphIndex": 1}), variable, *update], update[1].outputs)


def test_resource_variable():
    check_graphs(accumulator(), initializer(), runs=4)


def test_state_belongs_to_a_context():
    model = proa.load(write(accumulator(), initializer()))
    feed = feed_for(model, [np.float32([10, 10])])
    first, second = model.context(), model.context()

    def total(runner):
        return next(iter(runner.run(feed).values())).tolist()

    assert [total(first), total(first), total(second), total(model), total(model)] == [[11, 12], [21, 22]] + [
        [11, 12]
    ] * 3
    first.reset()
    assert total(first) == [11, 12]


def test_a_variable_changes_inside_a_loop():
    condition, inputs, decrement = counts_down(lambda: [Tensor("resource")])
    body = Graph([decrement, *accumulate(inputs[1], const([0.5, 3.0]))], [decrement.outputs[0], inputs[1]], inputs)
    variable = handle()
    read = Op("READ_VARIABLE", variable.outputs, [Tensor(shape=(2,))])
    main = Graph(
        [Op("CALL_ONCE", [], [], {"initSubgraphIndex": 3}), variable, loop([given(0), *variable.outputs]), read]
    )
    feeds = [[np.array(count, np.int32)] for count in (2, 0, 3)]
    assert_gives(
        write(main, condition, body, initializer()), feeds, [[np.float32(x)] for x in ([2, 8], [2, 8], [3.5, 17])]
    )


def test_a_variable_changes_in_one_branch():
    inner, outer = handle(), handle()
    choose = Op("IF", [given(True)], [], {"thenSubgraphIndex": 2, "elseSubgraphIndex": 3})
    read = Op("READ_VARIABLE", outer.outputs, [Tensor(shape=(2,))])
    main = Graph([Op("CALL_ONCE", [], [], {"initSubgraphIndex": 1}), choose, outer, read])
    adds = Graph([inner, *accumulate(inner.outputs[0], const([1.0, 1.0]))], [])
    feeds = [[np.array(flag)] for flag in (True, False, True)]
    expected = [[np.float32(x)] for x in ([2, 3], [2, 3], [3, 4])]
    assert_gives(write(main, initializer(), adds, Graph([], [])), feeds, expected)


@pytest.mark.parametrize(
    ("name", "field"), [("STABLEHLO_COMPOSITE", "decompositionSubgraphIndex"), ("CALL", "subgraph")]
)
def test_calls(name, field):
    x, y = operand((3,)), operand((3,), seed=1)
    main = single(name, [x, y], **{field: 1})
    assert_gives(write(main, branch("MUL")), [[x.data, y.data]], [[x.data * y.data]])


def test_endless_recursion_is_refused():
    x = operand((3,))
    with pytest.raises(proa.UnsupportedError, match="limit on nesting, 64"):
        proa.load(write(single("STABLEHLO_COMPOSITE", [x], decompositionSubgraphIndex=0)))


@pytest.mark.parametrize(
    ("name", "mean", "deviation"), [("RANDOM_UNIFORM", 0.5, 12**-0.5), ("RANDOM_STANDARD_NORMAL", 0, 1)]
)
def test_random_numbers(name, mean, deviation):
    content = write(single(name, [const([100, 100])], Tensor()))

    def draws(seed):
        context = proa.load(content, seed=seed).context()
        return [next(iter(context.run({}).values())) for _ in range(2)]

    first, second = draws(1)
    assert (first.mean(), first.std()) == pytest.approx((mean, deviation), abs=0.04)
    assert not np.array_equal(first, second)
    assert np.array_equal(first, draws(1)[0])
    assert not np.array_equal(first, draws(2)[0])
    unseeded = proa.load(content)
    assert not np.array_equal(*(next(iter(unseeded.run({}).values())) for _ in range(2)))


def test_multinomial():
    shares = np.float32([[0.1, 0.6, 0.3]])
    model = proa.load(write(single("MULTINOMIAL", [given(np.log(shares)), const(5000)], Tensor("int64"))), seed=0)
    (drawn,) = model.run(feed_for(model, [np.log(shares)])).values()
    assert np.bincount(drawn[0]) / 5000 == pytest.approx(shares[0], abs=0.03)


def test_what_a_loop_hands_on_stays_constant():
    condition, inputs, decrement = counts_down(lambda: [Tensor(shape=(2, 2)), Tensor(INT, (2,))])
    flip = Op("TRANSPOSE", inputs[1:], [Tensor()])
    body = Graph([decrement, flip], [*decrement.outputs, *flip.outputs, inputs[2]], inputs)
    x, order = operand((2, 2)), np.int32([1, 0])
    content = write(Graph([loop([given(3), x, const(order)])]), condition, body)
    assert_gives(content, [[np.array(3, np.int32), x.data]], [[np.int32(0), x.data.T, order]])


def test_a_variable_that_is_only_read():
    graph = accumulator()
    graph.ops.pop()
    check_graphs(graph, initializer(), runs=2)

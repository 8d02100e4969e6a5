"""Rewrites, back ends, offers, executors and thread counts all agree with reference, and that with ONNX Runtime.

PROA_TEST_GRAPHS=0:100000 chooses the graphs, and PROA_TEST_GPUS the devices that each of them then runs on too.
"""

import os
import random

import numpy as np
import onnx
import pytest

import proa
from onnx_support import oracle
from random_graphs import Graph, seeds_of

FIRST, END = map(int, os.environ.get("PROA_TEST_GRAPHS", "0:600").split(":"))
GPUS = os.environ.get("PROA_TEST_GPUS", "").split()
BATCH = 100


def configurations(number):
    draw = random.Random(number)
    yield {"backends": ["reference"]}
    yield {"threads": 1}
    yield {"threads": draw.randint(1, 3), "rewrites": False}
    yield {"threads": draw.randint(2, 3), "executor": "dataflow", "scheduler": draw.choice}
    # Compiling for PoCL takes seconds.
    for device in GPUS or ["opencl"] * (number % 300 == 0):
        yield {"backends": [device]} if draw.random() < 0.5 else {"backends": [device, "cpu"], "scheduler": draw.choice}


def allowed_errors(graph, plain, expected):
    """1e-4 of the largest value, and more where the graph itself magnifies the last bits of its inputs."""
    noise = np.random.default_rng(0)
    shaken = plain.run(
        {name: x * noise.uniform(1 - 3e-7, 1 + 3e-7, x.shape).astype(x.dtype) for name, x in graph.feed.items()}
    )
    for value in graph.outputs:
        wanted = expected[value.name].astype(np.float64)
        scale = np.abs(wanted).max()
        yield 1 if value.quantization else 1e-4 * scale + 10 * np.abs(shaken[value.name] - wanted).max() + 1e-6


def find_difference(seeds, number):
    graph = Graph(seeds)
    content = graph.model().SerializeToString()
    try:
        plain = proa.load(content, backends=["reference"], rewrites=False)
        expected = plain.run(graph.feed)
        results = {str(options): proa.load(content, **options).run(graph.feed) for options in configurations(number)}
    except proa.Error as error:
        return str(error)
    rewritten = next(iter(results.values()))
    results["ONNX Runtime"] = oracle(content, graph.feed)
    for value, allowed in zip(graph.outputs, allowed_errors(graph, plain, expected), strict=True):
        for name, result in results.items():
            # After two requantizations, only those that compute the same integers can be held to each other.
            if value.requantized > 1 and ("'rewrites'" in name or name == "ONNX Runtime"):
                continue
            actual, wanted = result[value.name], (rewritten if value.requantized > 1 else expected)[value.name]
            if (actual.shape, actual.dtype) != (wanted.shape, wanted.dtype):
                return f"{name}: {value.name} is {actual.dtype}{actual.shape}, expected {wanted.dtype}{wanted.shape}"
            if not (error := np.abs(actual.astype(np.float64) - wanted).max()) <= allowed:
                return f"{name}: {value.name} is off by {error:.3g}, where {allowed:.3g} is allowed"
    return None


def shrink(seeds, fails):
    """Leaves out steps for as long as the failure stays."""
    for index in reversed(range(1, len(seeds))):
        fewer = seeds[:index] + seeds[index + 1 :]
        if fails(fewer):
            return shrink(fewer, fails)
    return seeds


def describe_failure(number):
    seeds = shrink(seeds_of(number), lambda fewer: find_difference(fewer, number))
    model = Graph(seeds).model()
    shapes = {tensor.name: list(tensor.dims) for tensor in model.graph.initializer if len(tensor.raw_data) > 80}
    small = [tensor for tensor in model.graph.initializer if tensor.name not in shapes]
    model.graph.ClearField("initializer")
    model.graph.initializer.extend(small)
    text = onnx.printer.to_text(model.graph)
    return f"graph {number}, shrunk to {seeds}: {find_difference(seeds, number)}\n{text}\n{shapes}"


@pytest.mark.parametrize("first", range(FIRST, END, BATCH))
def test_all_ways_to_run_a_graph_agree(first):
    failed = [number for number in range(first, min(first + BATCH, END)) if find_difference(seeds_of(number), number)]
    if failed:
        pytest.fail("\n\n".join(map(describe_failure, failed)), pytrace=False)


def test_a_failure_shrinks_to_the_steps_that_cause_it():
    def has_product(seeds):
        return any(node.op_type == "MatMul" for node in Graph(seeds).nodes)

    seeds = next(seeds for seeds in map(seeds_of, range(100)) if len(seeds) > 10 and has_product(seeds))
    assert len(shrink(seeds, has_product)) <= 3

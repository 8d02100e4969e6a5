"""Pins, estimates, tuning and the timings file."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import proa
from onnx_support import floats, load, parse, with_constants
from shell_support import DEMO, command, complaint, report
from support import assert_operator_close

DIGITS = DEMO / "digits.onnx"
IMAGE = {"image": np.ones((1, 1, 8, 8), np.float32)}
BRANCHES = with_constants(
    """g (float[1,8,12,12] x) => (float[] y, float[] c) {
        a = Conv<pads=[1,1,1,1]>(x, w)  b = BatchNormalization(a, scale, shift, shift, scale)  c = Relu(b)
        d = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(x)  e = Sigmoid(d)  f = Mul(d, e)  h = Add(c, f)
        i = Concat<axis=1>(h, e)  j = Transpose<perm=[0,3,2,1]>(i)  k = MatMul(j, v)  y = Softmax(k) }""",
    w=floats(8, 8, 3, 3),
    scale=floats(8) ** 2 + 1,
    shift=floats(8),
    v=floats(16, 5) / 20,
)
FEED = {"x": floats(1, 8, 12, 12)}


def layer(*after, rows="n"):
    steps = "".join(f" r{i + 1} = {op}(r{i})" for i, op in enumerate(after))
    return with_constants(
        f"g (float[{rows},64] x) => (float[] r{len(after)}) {{ r0 = MatMul(x, w) {steps} }}", w=floats(64, 64)
    )


def backends_of(model, feed):
    return {node.op: node.backend for node in model.placement(feed)}


def tune(source, feed, timings, **options):
    content = source.SerializeToString() if hasattr(source, "graph") else source
    return proa.tune(content, feed, timings, **({"budget": 0.5, "threads": 2} | options))


def edit_samples(path, ns_for):
    """Forgets the saved plans, and makes up each time."""
    file = json.loads(path.read_text()) | {"plans": []}
    for table in file["tables"]:
        for kind in table["kernels"]:
            for sample in kind["samples"]:
                sample["ns"] = ns_for(table["backend"], kind, sample)
    path.write_text(json.dumps(file))


def test_the_more_specific_pin_wins():
    place = {"*": "reference", "Sigmoid": "cpu", "Relu": "cpu", "#2": "reference", "MatMul": "cpu"}
    placed = backends_of(load(BRANCHES, place=place), FEED)
    assert [placed[op] for op in ("Conv", "Relu", "Sigmoid", "MatMul")] == ["reference", "reference", "cpu", "cpu"]


@pytest.mark.parametrize(
    "place",
    [
        {"Conv": "cpu", "BatchNormalization": "reference"},
        {"Sigmoid": "reference", "Mul": "cpu"},
        {"Concat": "cpu", "Transpose": "reference"},
        {"Relu": "reference"},
    ],
)
def test_fusion_respects_pins(place):
    assert backends_of(load(BRANCHES, place=place), FEED).items() >= place.items()


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ({"Conv": "gpu"}, 'unknown back end "gpu"'),
        ({"Covn": "cpu"}, 'did you mean "Conv"'),
        ({"#11": "cpu"}, "unknown node"),
    ],
)
def test_an_unknown_pin_is_an_error(place, cause):
    with pytest.raises(proa.InvalidArgumentError, match=cause):
        load(BRANCHES, place=place)


def test_a_pin_that_cannot_be_honoured_is_an_error():
    model = parse("g (float[4] x) => (float[] y) { zero = Constant<value_int=0>()  y = CumSum(x, zero) }")
    with pytest.raises(proa.UnsupportedError, match=r"CumSum.* cannot run on opencl"):
        load(model, backends=["opencl:0", "cpu"], place={"CumSum": "opencl:0"})


@pytest.mark.parametrize("seed", range(6))
def test_random_pins_give_the_same_answers_under_both_executors(seed):
    choose, backends = random.Random(seed), ["cpu", "opencl", "reference"]
    place = {f"#{index}": choose.choice(backends) for index in range(11) if choose.random() < 0.8}
    expected = load(BRANCHES, backends=["reference"], rewrites=False).run(FEED)
    for executor in "linear", "dataflow":
        model = load(BRANCHES, backends=backends, place=place, executor=executor, threads=3)
        for name, actual in model.run(FEED).items():
            assert_operator_close(actual, expected[name])
        assert all(node.backend in ("", place.get(node.node, node.backend)) for node in model.placement(FEED))


def test_a_tiny_model_stays_on_the_host_and_says_why():
    [product, *_] = load(layer("Relu"), backends=["opencl", "cpu"]).placement({"x": floats(1, 64)})
    assert product.backend == "cpu" and product.predicted_ms > 0 and product.measured_ms is None
    assert "by estimate; opencl takes" in product.reason


def test_measured_transfers_decide_whether_a_node_is_worth_moving(tmp_path):
    path, model, feed = tmp_path / "timings.json", layer("Softmax", "LogSoftmax", rows=4), {"x": floats(4, 64)}
    tune(model, feed, path, backends=["opencl", "cpu"], budget=60)
    for transfer, expected in (1, "opencl"), (4000, "cpu"):

        def made_up(backend, kind, _, transfer=transfer):
            if kind["operation"] == "transfer":
                return transfer
            return 1000 if backend == "cpu" else 1 if "log=0" in kind["operation"] else 1e6

        edit_samples(path, made_up)
        placed = load(model, backends=["opencl", "cpu"], timings=path, threads=2).placement(feed)
        assert [node.backend for node in placed] == ["cpu", expected, "cpu"]
    assert "needs more transfers" in placed[1].reason


def test_tuning_saves_a_plan_that_loading_follows(tmp_path):
    path, told = tmp_path / "timings.json", []
    tuning = tune(BRANCHES, FEED, path, budget=20, progress=lambda done, _: told.append(done))
    assert told == sorted(told) and told[-1] == 1
    assert tuning.is_complete and tuning.plans[0].name == "default" and tuning.speed_up >= 1

    model = load(BRANCHES, timings=path, threads=2)
    [saved] = json.loads(path.read_text())["plans"]
    assert sorted(step["kernel"] for step in saved["steps"]) == sorted(
        step["kernel"] for step in model.profile(FEED, runs=1, peaks=False).data["steps"]
    )
    plan = model.time_plan(FEED, 0.01)
    assert plan.executor == tuning.fastest.executor and plan.predicted_ms == pytest.approx(tuning.predicted_ms, 0.01)
    assert "tuning" in plan.nodes[0].reason and plan.nodes[0].measured_ms > 0
    for name, expected in load(BRANCHES, backends=["reference"]).run(FEED).items():
        assert_operator_close(model.run(FEED)[name], expected)


def test_timings_serve_other_models_and_sizes(tmp_path):
    path = tmp_path / "timings.json"
    context = load(layer("Softmax"), threads=1).context()
    context.record_timings()
    for rows in 10, 30:
        context.run({"x": floats(rows, 64)})
    context.save_timings(path)
    edit_samples(path, lambda _, __, sample: 1e6 if "[10," in sample["shapes"] else 5e6)
    other = load(layer("Softmax", "Softmax"), timings=path, threads=1)
    predicted = {rows: other.placement({"x": floats(rows, 64)})[0].predicted_ms for rows in (10, 20, 30, 60)}
    assert (predicted[10], predicted[20], predicted[30]) == pytest.approx((1, 3, 5), 0.01)
    assert 5 < predicted[60] <= 10


def test_a_measured_alternative_is_taken(tmp_path):
    path, model, feed = tmp_path / "timings.json", layer(rows=50), {"x": floats(50, 64)}
    tune(model, feed, path, budget=20)
    edit_samples(path, lambda _, kind, __: 1 if kind["kernel"] == "gemm/short" else 1000)
    assert load(model, timings=path, threads=2).placement(feed)[0].kernel == "gemm/short"


def test_writers_at_once_lose_nothing(tmp_path):
    path, model = tmp_path / "timings.json", load(layer(), threads=1)

    def write(rows):
        context = model.context()
        context.record_timings()
        context.run({"x": floats(rows, 64)})
        context.save_timings(path)
        load(layer(), timings=path)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(1, 25)))
    assert len(json.loads(path.read_text())["tables"][0]["kernels"][0]["samples"]) == 24
    assert list(tmp_path.iterdir()) == [path]


def test_a_released_file_from_another_machine_is_kept_whole_and_left_unused(tmp_path):
    path, stored = tmp_path / "timings.json", Path(__file__).with_name("timings_version_1.json").read_text()
    path.write_text(stored)
    with pytest.warns(UserWarning, match="Example 9000.* left unused"):
        assert "first choice" in proa.load(DIGITS, timings=path).placement(IMAGE)[0].reason
    assert "left unused" in command("inspect", DIGITS, "--timings", path).stderr
    tune(DIGITS, IMAGE, path)
    for part in "tables", "plans":
        assert all(entry in json.loads(path.read_text())[part] for entry in json.loads(stored)[part])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x08\x07", "not a timings file"),
        (b'{"name": 1}', "some other JSON"),
        (b'{"format": "proa-timings", "version": 2}', "version 2"),
        (b"[" * 100_000, "nested"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_another_file_is_refused_and_left_as_it_is(tmp_path, content, cause):
    (tmp_path / "other").write_bytes(content)
    assert cause in complaint("tune", DIGITS, "-o", tmp_path / "other")
    assert cause in complaint("inspect", DIGITS, "--timings", tmp_path / "other")
    assert (tmp_path / "other").read_bytes() == content


def test_an_interrupted_tuning_keeps_what_it_measured(tmp_path):
    def stop(_, doing):
        if "offers" in doing:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tune(DIGITS, IMAGE, tmp_path / "timings.json", progress=stop)
    assert json.loads((tmp_path / "timings.json").read_text())["tables"]


def test_the_command_line_tunes_and_explains(tmp_path):
    tuned = report("tune", DIGITS, "--budget", 0.5, cwd=tmp_path)
    assert tuned["timings"] == "digits.timings.json" and sum(bool(plan["kept"]) for plan in tuned["plans"]) == 1
    explained = report("inspect", DIGITS, "--plan", "--timings", tmp_path / tuned["timings"])
    assert explained["predicted_ms"] == pytest.approx(tuned["predicted_ms"], 0.01) and explained["measured_ms"] > 0
    assert explained["plan"][0]["predicted_ms"] > 0 and explained["plan"][0]["measured_ms"] > 0


def test_an_application_can_be_the_scheduler():
    def products_on_the_device(offers):
        wanted = "opencl" if offers[0].nodes[0].op == "MatMul" else "cpu"
        return next(offer for offer in offers if offer.backend == wanted)

    model = load(layer("Softmax"), backends=["opencl", "cpu"], scheduler=products_on_the_device)
    assert backends_of(model, {"x": floats(1, 64)}) == {"MatMul": "opencl", "Softmax": "cpu"}
    with pytest.raises(proa.InvalidArgumentError, match="one of its offers"):
        load(layer(), scheduler=lambda _: None)
    with pytest.raises(ZeroDivisionError):
        load(layer(), scheduler=lambda _: 1 / 0)

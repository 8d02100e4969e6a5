"""proa.ray on a real cluster of one node, on loopback."""

import json
import os
import socket
import urllib.error
import urllib.request

import numpy as np
import pytest

import proa
from onnx_support import floats, load, parse, with_constants

os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}

import ray
from ray import serve

import proa.ray

WEIGHTS = floats(4, 3)
LAYER = with_constants("g (float[n,4] x) => (float[] y) { y = MatMul(x, w) }", w=WEIGHTS)
ROWS = floats(200, 4)


@pytest.fixture(scope="module", autouse=True)
def cluster():
    ray.init("local", num_cpus=4, include_dashboard=False, _node_ip_address="127.0.0.1", object_store_memory=1 << 27)
    yield
    ray.shutdown()


def dataset():
    return ray.data.from_items([{"id": index, "row": row} for index, row in enumerate(ROWS)], override_num_blocks=10)


def assert_each_row_once(rows, expected):
    rows.sort(key=lambda row: row["id"])
    assert [row["id"] for row in rows] == list(range(len(ROWS)))
    np.testing.assert_allclose([row["y"] for row in rows], expected, atol=1e-5)


def test_a_dataset_gets_the_outputs_without_the_file(tmp_path):
    (tmp_path / "m.onnx").write_bytes(LAYER.SerializeToString())
    model = proa.load(tmp_path / "m.onnx")
    (tmp_path / "m.onnx").unlink()
    assert_each_row_once(proa.ray.predict(dataset(), model, columns={"x": "row"}).take_all(), ROWS @ WEIGHTS)


def test_a_worker_that_dies_midway_loses_and_repeats_nothing(tmp_path):
    mark, fatal = tmp_path / "died", ROWS[110, 0]

    def double(x):
        if fatal in x and not mark.exists():
            mark.touch()
            os._exit(1)
        return 2 * x

    model = load(parse("g (float[n,4] row) => (float[] y) { y = local.Double(row) }"), operators={"Double": double})
    rows = proa.ray.predict(dataset(), model, batch_size=5, compute=ray.data.ActorPoolStrategy(size=2)).take_all()
    assert mark.exists()
    assert_each_row_once(rows, 2 * ROWS)


@pytest.mark.parametrize(("share", "threads"), [(0.5, 1), (3, 3)])
def test_threads_follow_the_share_of_the_actor(tmp_path, share, threads):
    def note_threads(offers):
        (tmp_path / "threads").write_text(str(offers[0].threads))
        return offers[0]

    proa.ray.predict(
        dataset(), load(LAYER, threads=2, scheduler=note_threads), num_cpus=share, columns={"x": "row"}
    ).take_all()
    assert (tmp_path / "threads").read_text() == str(threads)


def test_a_deployment_answers_handles_and_http():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    serve.start(http_options={"host": "127.0.0.1", "port": port})
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(feed):
        with direct.open(f"http://127.0.0.1:{port}/", json.dumps(feed).encode(), 30) as response:
            return json.load(response)

    try:
        handle = serve.run(proa.ray.deployment(load(LAYER), num_replicas=2))
        np.testing.assert_allclose(handle.run.remote({"x": ROWS}).result()["y"], ROWS @ WEIGHTS, atol=1e-5)
        np.testing.assert_allclose(post({"x": ROWS[:2].tolist()})["y"], ROWS[:2] @ WEIGHTS, atol=1e-5)
        assert post({"x": [[float("nan")] * 4]}) == {"y": [[None] * 3]}
        with pytest.raises(urllib.error.HTTPError) as refusal:
            post({"z": 1})
        assert refusal.value.code == 400 and 'unknown input "z"' in json.load(refusal.value)["error"]
    finally:
        serve.shutdown()

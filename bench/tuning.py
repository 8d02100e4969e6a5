"""Tunes each model, and times the tuned plan beside the default one and beside each back end alone, host to host."""

import argparse
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import proa
from bench.inputs import Array, make_inputs, read_index
from bench.worker import median_ms

ROUNDS = 5


def time_in_turns(models: dict[str, proa.Model], feed: dict[str, Array], seconds: float) -> dict[str, float]:
    """Taking turns, all meet the same clock speeds and neighbours."""
    contexts = {name: model.context() for name, model in models.items()}
    runs = {name: partial(context.run, feed, context.run(feed)) for name, context in contexts.items()}
    rounds = [{name: median_ms(run, seconds / ROUNDS) for name, run in runs.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(times[name] for times in rounds) for name in runs}


def measure(path: Path, specs: str, arguments: argparse.Namespace) -> dict[str, float]:
    backends = arguments.backends.split(",")
    load = partial(proa.load, path, threads=arguments.threads)
    models = {name: load(backends=[name]) for name in backends if len(backends) > 1}
    models["default"] = load(backends=backends)
    names = [port.name for port in models["default"].inputs if not port.optional]
    feed = dict(zip(names, make_inputs(specs), strict=True))
    with tempfile.TemporaryDirectory() as folder:
        timings, begin = Path(folder) / "timings.json", time.perf_counter()
        proa.tune(path, feed, timings, budget=arguments.budget, backends=backends, threads=arguments.threads)
        seconds = time.perf_counter() - begin
        models["tuned"] = load(backends=backends, timings=timings)
    times = time_in_turns(models, feed, arguments.seconds)
    plan = models["tuned"].time_plan(feed, arguments.seconds)
    error = plan.predicted_ms / plan.measured_ms - 1
    share = {name: sum(node.measured_ms or 0 for node in plan.nodes if node.backend == name) for name in backends}
    places = " + ".join(f"{name} {ms / plan.measured_ms:.0%}" for name, ms in share.items() if ms > 0)
    cells = [path.name, *(f"{ms:.3g}" for ms in times.values()), f"{error:+.0%}", f"{seconds:.0f}"]
    print("|", " | ".join([*cells, places + (", dataflow" if plan.executor == "dataflow" else "")]), "|", flush=True)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.tuning", description=__doc__)
    parser.add_argument("folder", type=Path, help="models, with an index.tsv")
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the names of the models to take")
    parser.add_argument("--backends", default="cpu")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--budget", type=float, default=30, help="seconds for tuning each model")
    parser.add_argument("--seconds", type=float, default=0.3, help="for timing each plan")
    arguments = parser.parse_args()
    alone = arguments.backends.split(",") if "," in arguments.backends else []
    columns = [*(f"{name} ms" for name in (*alone, "default", "tuned")), "Prediction", "Tuning s", "Steps' time"]
    print("| Model |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    index = {
        name: specs
        for name, specs in read_index(arguments.folder).items()
        if any(part in name for part in arguments.only)
    }
    results = [measure(arguments.folder / name, specs, arguments) for name, specs in index.items()]
    for rival in (*alone, "default"):
        gains = [times[rival] / times["tuned"] for times in results]
        print(
            f"Tuned against {rival}: {statistics.geometric_mean(gains):.2f}x, from {min(gains):.2f} to {max(gains):.2f}"
        )


if __name__ == "__main__":
    main()

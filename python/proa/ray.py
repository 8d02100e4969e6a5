"""Proa on a Ray cluster, for `pip install proa[ray]`. Models travel whole, so the nodes need no shared files."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import ray
from numpy.typing import NDArray

from proa.errors import Error, InvalidArgumentError
from proa.model import Model

Batch = dict[str, NDArray[Any]]


def _load_for_actor(package: "ray.ObjectRef[Any]") -> Model:
    """With one thread for each whole processor that Ray gave this actor."""
    share = ray.get_runtime_context().get_assigned_resources().get("CPU", 1)
    model: Model = ray.get(package).load(threads=max(int(share), 1))
    return model


class _Predictor:
    def __init__(self, package: Sequence["ray.ObjectRef[Any]"], columns: Mapping[str, str]) -> None:
        self._model = _load_for_actor(package[0])
        self._columns = columns

    def __call__(self, batch: Batch) -> Batch:
        feed = {}
        for port in self._model.inputs:
            column = self._columns.get(port.name, port.name)
            if column in batch:
                feed[port.name] = batch[column]
            elif not port.optional:
                raise InvalidArgumentError(f"input {port.name!r} needs a column {column!r}; there are {list(batch)}")
        return batch | self._model.run(feed)


def predict(
    dataset: Any,
    model: Model,
    *,
    batch_size: int = 32,
    num_cpus: float = 1,
    columns: Mapping[str, str] | None = None,
    **options: Any,
) -> Any:
    """Adds a column for each output to a Ray Data dataset. Each input reads the column of its name, or the one that
    `columns` gives for it. The first axis of each is the batch. `options` go to `map_batches`."""
    # In a list, the reference reaches the actor as it is.
    arguments = ([ray.put(model.package())], dict(columns or {}))
    return dataset.map_batches(
        _Predictor, fn_constructor_args=arguments, batch_size=batch_size, num_cpus=num_cpus, **options
    )


class _Service:
    def __init__(self, package: Sequence["ray.ObjectRef[Any]"]) -> None:
        self._model = _load_for_actor(package[0])

    async def run(self, feed: Mapping[str, object]) -> Batch:
        return await self._model.run_async(feed)

    async def __call__(self, request: Any) -> Any:
        from starlette.responses import JSONResponse

        try:
            outputs = await self.run(await request.json())
        except (Error, ValueError) as error:
            return JSONResponse({"error": str(error)}, 400 if isinstance(error, ValueError) else 500)
        # JSON has no numbers for NaN and infinity.
        return JSONResponse(
            {name: np.where(np.isfinite(y), y.astype(object), np.array(None)).tolist() for name, y in outputs.items()}
        )


def deployment(model: Model, *, num_cpus: float = 1, **options: Any) -> Any:
    """An application for `ray.serve.run`. Its handle has `run(feed)`, and over HTTP it takes and gives JSON objects of
    nested lists. `options` go to `serve.deployment`."""
    from ray import serve

    actor_options = {"num_cpus": num_cpus} | options.pop("ray_actor_options", {})
    service = serve.deployment(**({"name": "proa", "ray_actor_options": actor_options} | options))(_Service)
    return service.bind([ray.put(model.package())])

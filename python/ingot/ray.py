"""Ingot within Ray: a predictor for Ray Data's `map_batches`, and a deployment for Ray Serve."""

from __future__ import annotations

import asyncio
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import ray
from numpy.typing import NDArray

from ingot.engine import Engine, Source, load
from ingot.error import Error
from ingot.options import Options
from ingot.tensors import input_item

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Predictor", "deployment"]

Batch = Mapping[str, NDArray[Any]]


class Predictor:
    """Runs batches of rows. Each worker makes its own.

    dataset.map_batches(Predictor, fn_constructor_args=[engine], compute=ray.data.ActorPoolStrategy(size=4))
    """

    def __init__(
        self, model: Engine | Source, columns: Mapping[str, str] | None = None, **options: Unpack[Options]
    ) -> None:
        """`model` is an engine, or what `ingot.load` takes; a path must be one that the workers can read.

        `columns` names the column for each input whose own name is another.
        """
        is_ready = isinstance(model, Engine) and not options and model.device is not None
        source = model.to_bytes() if isinstance(model, Engine) and not is_ready else model
        self.engine = source if isinstance(source, Engine) else load(source, **options)
        if self.engine.state:
            raise Error("this engine has state, which would pass from one row to another; build it without")
        self._columns = {tensor.name: tensor.name for tensor in self.engine.inputs}
        if unknown := (columns or {}).keys() - self._columns.keys():
            raise Error(f"the model has no input '{min(unknown)}'; it has {list(self._columns)}")
        self._columns.update(columns or {})
        # Ray sets this to the number of cores that it has reserved for the worker.
        threads = os.environ.get("OMP_NUM_THREADS", "")
        self._context = self.engine.create_context(int(threads) if threads.isdigit() else None)

    def __call__(self, batch: Batch) -> dict[str, NDArray[Any]]:
        """Gives the outputs, beside the columns that the model does not read."""
        feed = self._feed(batch)
        others = {name: column for name, column in batch.items() if name not in self._columns.values()}
        if all(np.asarray(column).dtype != object for column in feed.values()):
            return others | self._context.run(feed)
        # Ray holds rows of different shapes as an array of arrays.
        rows = [dict(zip(feed, row, strict=True)) for row in zip(*feed.values(), strict=True)]
        results = self._run_alike_together(rows)
        for result in results:
            if isinstance(result, Error):
                raise result
        for tensor in self.engine.outputs:
            others[tensor.name] = np.fromiter((row[tensor.name] for row in results), object)
        return others

    def run_rows(self, rows: Sequence[Any], independent_rows: bool = False) -> list[Any]:
        """Gives each row its outputs, or the `Error` that it alone caused.

        A row is a dict of inputs without their batch axis, or the only input. Rows run as one batch only if
        they cannot affect each other: the compiler has proved that, or `independent_rows` promises it.
        """
        results: list[Any] = []
        for row in rows:
            try:
                results.append(self._feed(row))
            except Error as error:
                results.append(error)
        if independent_rows or self.engine.has_independent_rows:
            return self._run_alike_together(results)
        return [self._run_alike_together([row])[0] for row in results]

    def _feed(self, given: Any) -> dict[str, Any]:
        if not isinstance(given, Mapping):
            given = {next(iter(self._columns.values())): given}
        if missing := [column for column in self._columns.values() if column not in given]:
            raise Error(f"there is no column '{missing[0]}' among {list(given)}")
        return {name: given[column] for name, column in self._columns.items()}

    def _run_alike_together(self, rows: Sequence[Any]) -> list[Any]:
        results, alike = list(rows), defaultdict(list)
        for i, row in enumerate(rows):
            try:
                if not isinstance(row, Error):
                    results[i] = {
                        t.name: input_item(t.name, row[t.name], t.dtype)[1] for t in self.engine.inputs
                    }
                    alike[tuple((array.shape, array.dtype) for array in results[i].values())].append(i)
            except Error as error:
                results[i] = error
        for members in alike.values():
            for i, result in zip(members, self._run_stacked([results[i] for i in members]), strict=True):
                results[i] = result
        return results

    def _run_stacked(self, rows: Sequence[Batch]) -> list[Any]:
        try:
            outputs = self._context.run({name: np.stack([row[name] for row in rows]) for name in rows[0]})
            for name, output in outputs.items():
                if output.shape[:1] != (len(rows),):
                    raise Error(
                        f"output '{name}' does not have one row for each row of the input", "bad_shape"
                    )
        except Error as error:
            # The model may take only a batch of one.
            return [error] if len(rows) == 1 else [self._run_stacked([row])[0] for row in rows]
        return [{name: output[i] for name, output in outputs.items()} for i in range(len(rows))]


def deployment(
    model: Engine | Source,
    *,
    max_batch_size: int = 16,
    batch_wait_timeout_s: float = 0.002,
    options: Options | None = None,
    independent_rows: bool = False,
    **serve_options: Any,
) -> Any:
    """An application for `serve.run`, which runs waiting requests as one batch.

    A request is one row: as for `Predictor.run_rows` through a handle, and the same in JSON over HTTP.
    `serve_options` are those of `serve.deployment`.
    """
    from ray import serve
    from starlette.requests import Request
    from starlette.responses import JSONResponse

    class Ingot:
        def __init__(self, given: Any) -> None:
            source = ray.get(given) if isinstance(given, ray.ObjectRef) else given
            self._predictor = Predictor(source, **options or {})

        @serve.batch(max_batch_size=max_batch_size, batch_wait_timeout_s=batch_wait_timeout_s)  # type: ignore[untyped-decorator]
        async def _run(self, rows: list[Any]) -> list[Any]:
            return await asyncio.to_thread(self._predictor.run_rows, rows, independent_rows)

        async def _answer(self, row: Any) -> Any:
            if isinstance(result := await self._run(row), Error):
                raise result
            return result

        async def __call__(self, request: Any) -> Any:
            if not isinstance(request, Request):
                return await self._answer(request)
            try:
                outputs = await self._answer(await request.json())
                return JSONResponse({name: output.tolist() for name, output in outputs.items()})
            except (Error, ValueError) as error:
                is_ours = isinstance(error, Error) and not error.code.startswith("bad_")
                return JSONResponse({"error": str(error)}, 500 if is_ours else 400)

    # Serve's default admits fewer requests than a batch holds.
    serve_options.setdefault("max_ongoing_requests", 2 * max_batch_size)
    # An engine is large, and the object store sends it to each node once.
    return serve.deployment(**serve_options)(Ingot).bind(
        ray.put(model) if isinstance(model, Engine) else model
    )

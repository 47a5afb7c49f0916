"""Runs a transform inside tf.data."""

import atexit
import math
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from emohevrdb._support.threads import how_many_at_once
from emohevrdb.core.buffers import BufferPool
from emohevrdb.pipeline.batch import Batch
from emohevrdb.pipeline.collation import MAX_POOLED_BATCH_BYTES, Layout
from emohevrdb.pipeline.executor import schedule_batch
from emohevrdb.pipeline.pixel_column import PixelColumn
from emohevrdb.pipeline.plan import ExecutionPlan
from emohevrdb.pipeline.schema import check_example
from emohevrdb.pipeline.seeds import derive_seeds
from emohevrdb.spec.tasks import PIXEL_FIELDS, Example
from emohevrdb.transforms.base import Step, get_checked_steps
from emohevrdb.transforms.checks import parse_names
from emohevrdb.transforms.tf_elements import check_structure, recognize

_QUIET_SECONDS, _MAX_EXIT_SECONDS = 0.5, 30
_GROUP_SIZE, _MAX_GROUPED_BYTES = 16, 2_000_000


def map_tf_dataset(
    dataset: Any, transform: Step, seed: int | None = None, *, per_frame: Collection[str] = ()
) -> Any:
    """Transform each example of a `tf.data.Dataset`, in parallel and in order.

    One element is read at once, to learn the shapes.

    Args:
        dataset: It holds example dicts, the (input, label) pairs of `as_supervised=True`, or
            batches of either. The result has the same form.
        transform: One of these transforms, or a function of an example.
        seed: Each example and epoch gets new parameters. `seed` or `tf.random.set_seed` repeats
            the whole series, whatever the form.
        per_frame: The custom fields whose first axis is time, so that they follow the frames.
    """
    import tensorflow as tf

    steps = get_checked_steps(transform)
    check_structure(dataset.element_spec)
    first = next(dataset.take(1).as_numpy_iterator(), None)
    if first is None:
        return dataset
    elements = recognize(dataset.element_spec, first)
    first, specs = elements.named(first), elements.named(dataset.element_spec)
    batch_size = len(next(iter(first.values()))) if elements.is_batched else 1
    example = {name: values[0] for name, values in first.items()} if elements.is_batched else first
    function = _BatchFunction(steps, example, parse_names(per_frame))

    # A call from TensorFlow into Python costs as much as decoding a still, so stills share one.
    is_regular = all(spec.shape.is_fully_defined() for spec in specs.values())
    is_small = function.example_bytes <= _MAX_GROUPED_BYTES
    is_grouped = is_regular and is_small and not elements.is_batched
    batches = dataset.map(_traced(elements.named))
    if is_grouped:
        batches, batch_size = batches.batch(_GROUP_SIZE), _GROUP_SIZE
    elif not elements.is_batched:
        batches = batches.map(
            _traced(lambda fields: {k: tf.expand_dims(v, 0) for k, v in fields.items()})
        )
    call_count = how_many_at_once(batch_size * function.example_bytes)
    results = _add_seeds(batches, seed).map(_traced(function.trace), call_count, deterministic=True)
    if is_grouped:
        results = results.unbatch()
    elif not elements.is_batched:
        results = results.map(
            _traced(lambda fields: {k: tf.squeeze(v, 0) for k, v in fields.items()})
        )
    results = results.map(_traced(elements.restored))
    if (length := dataset.cardinality()) == tf.data.UNKNOWN_CARDINALITY:
        return results
    return results.apply(tf.data.experimental.assert_cardinality(length))


class _BatchFunction:
    """Transforms a batch of NumPy arrays. `example` shows the results' shapes and dtypes."""

    def __init__(self, steps: Sequence[Step], example: Example, per_frame: Collection[str]) -> None:
        check_example(example)
        self._names, self._per_frame = list(example), per_frame
        self._plan = ExecutionPlan.create(steps, example)
        self._layout = Layout(is_planar=False, allocate=BufferPool(MAX_POOLED_BATCH_BYTES).empty)
        columns = [np.array([v], object if type(v) is bytes else None) for v in example.values()]
        self._results = {name: values[0] for name, values in self._run(0, 0, columns).items()}
        values = *example.values(), *self._results.values()
        self.example_bytes = sum(getattr(value, "nbytes", 0) for value in values)

    def trace(self, element: tuple[Any, Any, Example]) -> Example:
        """Add the call to a graph. `element` is an entry of what `_add_seeds` returns."""
        import tensorflow as tf

        seed, first_index, batch = element
        specs = {k: _infer_spec(value, batch.get(k)) for k, value in self._results.items()}
        dtypes, background = [spec.dtype for spec in specs.values()], _background()

        def run(seed: int, first_index: int, *columns: Any) -> list[Any]:
            with background.call():
                results = self._run(int(seed) % 2**64, int(first_index), columns)
                return [np.asarray(results[k], v.dtype.as_numpy_dtype) for k, v in specs.items()]

        inputs = [seed, first_index, *(batch[name] for name in self._names)]
        tensors = tf.nest.flatten(tf.numpy_function(run, inputs, dtypes, stateful=False))
        sizes = {tensor.shape[0] for tensor in batch.values() if tensor.shape.rank} - {None}
        batch_shape = tf.TensorShape([sizes.pop() if sizes else None])
        return {
            name: tf.ensure_shape(tensor, batch_shape + spec.shape)
            for (name, spec), tensor in zip(specs.items(), tensors, strict=True)
        }

    def _run(self, seed: int, first_index: int, columns: Sequence[Any]) -> Example:
        if not len(columns[0]):
            raise ValueError("A batch is empty. Filter out empty batches.")
        fields = {k: _convert_column(k, v) for k, v in zip(self._names, columns, strict=True)}
        seeds = derive_seeds(seed, first_index + np.arange(len(columns[0])))
        batch = Batch.from_columns(fields, seeds, self._per_frame)
        results = schedule_batch(self._plan, batch, self._layout).run()
        return {str(name): values for name, values in results.items()}


def _add_seeds(batches: Any, seed: int | None) -> Any:
    """Return (epoch's seed, first example's index, batch), which any batching keeps equal."""
    import tensorflow as tf

    @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
    def count_examples(state: tuple[Any, Any], element: tuple[Any, Example]) -> tuple[Any, Any]:
        (epoch_seed, index), (random_value, batch) = state, element
        epoch_seed = tf.where(tf.equal(index, 0), random_value, epoch_seed)
        batch_size = tf.shape(next(iter(batch.values())), tf.int64)[0]
        return (epoch_seed, index + batch_size), (epoch_seed, index, batch)

    random_values = tf.data.Dataset.random(seed, rerandomize_each_iteration=True)
    zero = tf.constant(0, tf.int64)
    return tf.data.Dataset.zip(random_values, batches).scan((zero, zero), count_examples)


def _traced(function: Callable[[Any], Any]) -> Any:
    """A function of a whole element for `map`, which would unpack a tuple and rewrite errors."""
    import tensorflow as tf

    def of_parts(*parts: Any) -> Any:
        return function(parts if len(parts) > 1 else parts[0])

    return tf.autograph.experimental.do_not_convert(of_parts)


class _Background:
    """Delays a program's exit until tf.data has stopped working ahead.

    A thread of TensorFlow's that runs Python during the exit hangs or aborts the process.
    """

    def __init__(self) -> None:
        self._running: list[None] = []
        self._last_end = -math.inf

    @contextmanager
    def call(self) -> Iterator[None]:
        self._running.append(None)
        try:
            yield
        finally:
            self._last_end = time.monotonic()
            self._running.pop()

    def wait(self) -> None:
        start = time.monotonic()
        while (now := time.monotonic()) < start + _MAX_EXIT_SECONDS:
            if not self._running and now > max(start, self._last_end) + _QUIET_SECONDS:
                return
            time.sleep(0.01)


@cache
def _background() -> _Background:
    background = _Background()
    atexit.register(background.wait)
    return background


def _infer_spec(value: Any, input_batch: Any) -> Any:
    """Return the spec of one example's `value`, open along the axes that vary in the input."""
    import tensorflow as tf

    has_input = input_batch is not None
    tensor = tf.convert_to_tensor(
        value, input_batch.dtype if has_input and np.isscalar(value) else None
    )
    shape = list(tensor.shape)
    if has_input and input_batch.shape.rank == len(shape) + 1:
        shape = [old and new for old, new in zip(input_batch.shape[1:], shape, strict=True)]
    return tf.TensorSpec(shape, tensor.dtype)


def _convert_column(name: str, column: Any) -> Any:
    """Scalars and strings become Python's, so that a function sees the same example everywhere."""
    if name in PIXEL_FIELDS:
        return PixelColumn.from_array(column)
    if column.ndim > 1:
        return column
    values = column.tolist()
    is_string = isinstance(values[0], bytes)
    return [value.decode(errors="surrogateescape") for value in values] if is_string else values

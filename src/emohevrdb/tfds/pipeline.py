"""Reads prepared records with tf.data. They are shuffled and batched while still compressed."""

import math
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import tensorflow as tf
import tensorflow_datasets as tfds

from emohevrdb._support.threads import how_many_at_once
from emohevrdb.spec.tasks import Example, Field, Kind
from emohevrdb.tfds.features import decode_exactly

SHUFFLE_BUFFER_BYTES = 1 << 27


class _SkipDecoding(tfds.decode.SkipDecoding):  # type: ignore[misc]
    def decode_batch_example(self, jpegs: Any) -> Any:
        """TFDS would loop over a clip's frames only to copy them."""
        return jpegs


def _skip_decoding(names: Iterable[str]) -> dict[str, Any]:
    return {name: _SkipDecoding() for name in names}


@dataclass
class Pipeline:
    """The options of TFDS's `as_dataset`, applied to records that TFDS reads without decoding."""

    info: Any
    fields: tuple[Field, ...]
    _: KW_ONLY
    batch_size: int | None = None
    shuffle_files: bool = False
    decoders: Any = None
    read_config: Any = None
    as_supervised: bool = False

    def __post_init__(self) -> None:
        self.read_config = self.read_config or tfds.ReadConfig()
        self._decodes_batches = self.decoders is None and self.batch_size != -1
        if isinstance(self.decoders, tfds.decode.PartialDecoding):
            self._features = self.decoders.extract_features(self.info.features)
            self.decoders = self.decoders.decoders
            names = list(self._features)
            self._skipping = tfds.decode.PartialDecoding(names, _skip_decoding(names))
        else:
            self._features = self.info.features
            self._skipping = _skip_decoding(self._features)

    def read(self, split: Any, as_dataset: Callable[..., Any]) -> Any:
        """A dataset for each split, given TFDS's own `as_dataset`."""
        config = self.read_config.replace(try_autocache=False, skip_prefetch=True)
        if config.interleave_cycle_length == tfds.ReadConfig().interleave_cycle_length:
            # TFDS's 16 files at once would lose the order, and read a gigabyte of clips ahead.
            config = config.replace(interleave_cycle_length=1)
        records = as_dataset(
            split, shuffle_files=self.shuffle_files, decoders=self._skipping, read_config=config
        )
        split = {name: name for name in records} if split is None else split
        return tf.nest.map_structure(self._finish, split, records)

    def _finish(self, split: Any, records: Any) -> Any:
        if self.shuffle_files:
            records = self._shuffled(records, self.info.splits[split].num_examples)
        examples = self._decoded(records)
        if not self.read_config.skip_prefetch:
            examples = examples.prefetch(tf.data.AUTOTUNE)
        options = tf.data.Options()
        # TensorFlow 2.22 ends an epoch only when its autotuner wakes, which can double the time.
        options.autotune.enabled = bool(self.read_config.options.autotune.enabled)
        examples = examples.with_options(options)
        return examples.get_single_element() if self.batch_size == -1 else examples

    def _shuffled(self, records: Any, count: int) -> Any:
        config, info = self.read_config, self.info
        fitting = SHUFFLE_BUFFER_BYTES * info.splits.total_num_examples // info.dataset_size
        if fitting >= count and config.try_autocache and not config.repeat_filenames:
            records = records.cache()  # the shuffle buffer holds every record anyway
        return records.shuffle(
            max(1, min(fitting, count)),
            seed=config.shuffle_seed,
            reshuffle_each_iteration=config.shuffle_reshuffle_each_iteration is not False,
        )

    def _decoded(self, records: Any) -> Any:
        size = self.info.splits.total_num_examples if self.batch_size == -1 else self.batch_size
        if size and self._decodes_batches:
            return self._map(records.batch(size), self._decode_batch, samples_per_call=size)
        examples = self._map(records, self._decode_example, samples_per_call=1)
        return examples.padded_batch(size) if size else examples

    def _map(
        self, records: Any, decode: Callable[[Example], Example], *, samples_per_call: int
    ) -> Any:
        @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
        def to_element(record: Example) -> Any:
            example = record | decode(record)  # the record may have a `tfds_id`
            if self.as_supervised:
                return tf.nest.map_structure(lambda key: example[key], self.info.supervised_keys)
            return example

        calls = self.read_config.num_parallel_calls_for_decode
        if calls in (None, tf.data.AUTOTUNE):
            sample_bytes = sum(math.prod(field.shape) for field in self.fields)
            calls = how_many_at_once(samples_per_call * sample_bytes)
        return records.map(to_element, calls)

    def _decode_example(self, record: Example) -> Example:
        encoded = {name: record[name] for name in self._features}
        return dict(self._features.decode_example(encoded, decoders=self.decoders))

    def _decode_batch(self, records: Example) -> Example:
        """Decode the pixels of a batch. Every other field is stored as it is served."""
        pixels = {}
        for field in self.fields:
            if field.kind is Kind.IMAGE:
                # Not the core's decoder: Python in a running pipeline can hang a program's exit.
                jpegs = tf.reshape(records[field.name], [-1])
                frames = tf.map_fn(decode_exactly, jpegs, fn_output_signature=tf.uint8)
                pixels[field.name] = tf.reshape(frames, (-1, *field.shape))
        return pixels

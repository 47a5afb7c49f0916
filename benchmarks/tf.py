"""The TFDS builder, and a tf.data pipeline over the files, of the kind that the authors use."""

import tensorflow as tf
import tensorflow_datasets as tfds

import emohevrdb.tfds  # noqa: F401
from benchmarks.work import Settings, Work, recipe
from emohevrdb.transforms import map_tf_dataset

AUTO = tf.data.AUTOTUNE


def load_examples(work: Work, modality: str = "image", **options: object) -> tf.data.Dataset:
    return tfds.load(
        f"emohevrdb/{work.task(modality)}",
        split=work.split,
        shuffle_files=True,
        data_dir=work.scratch,
        builder_kwargs={"root": work.root},
        **options,
    )


def load(work: Work) -> Settings:
    return {"": work.epoch(load_examples(work, batch_size=work.batch_size))}


def load_batched_later(work: Work) -> Settings:
    return {"": work.epoch(load_examples(work).batch(work.batch_size).prefetch(AUTO))}


def augmented_pairs(work: Work) -> Settings:
    pairs = load_examples(work, batch_size=work.batch_size, as_supervised=True)
    return {"": work.epoch(map_tf_dataset(pairs, recipe(work)).prefetch(1), pixels=0)}


def augmented_examples(work: Work) -> Settings:
    examples = map_tf_dataset(load_examples(work), recipe(work))
    return {"": work.epoch(examples.batch(work.batch_size).prefetch(1))}


def files(work: Work, autotune: bool = True) -> Settings:
    """With TensorFlow's default decoder, whose pixels differ from Pillow's."""
    paths, labels = zip(*work.samples(), strict=True)
    samples = tf.data.Dataset.from_tensor_slices((list(paths), list(labels))).shuffle(len(labels))
    options = tf.data.Options()
    options.autotune.enabled = autotune

    def decode(path: tf.Tensor) -> tf.Tensor:
        return tf.io.decode_jpeg(tf.io.read_file(path), channels=3)

    readers = {"unrolled": lambda paths: tf.stack([decode(path) for path in tf.unstack(paths)])}
    if work.clips:
        readers["map_fn"] = lambda paths: tf.map_fn(decode, paths, fn_output_signature=tf.uint8)
    else:
        readers = {"": lambda paths: decode(paths[0])}
    return {
        name: work.epoch(
            samples.map(lambda paths, label, read=read: (read(paths), label), AUTO)
            .batch(work.batch_size)
            .prefetch(AUTO)
            .with_options(options),
            pixels=0,
        )
        for name, read in readers.items()
    }


def files_without_autotuner(work: Work) -> Settings:
    """Spared TensorFlow's wait for its autotuner at the end of each epoch, as the builder's is."""
    return files(work, autotune=False)

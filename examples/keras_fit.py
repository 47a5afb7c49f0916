"""Train a Keras model on augmented stills and activations, and score the test split.

python examples/keras_fit.py [ROOT]
"""

import sys

import keras
import tensorflow_datasets as tfds

import emohevrdb
import emohevrdb.tfds  # registers the dataset
from emohevrdb import transforms as T

TASK = "static-multimodal"
root = sys.argv[1] if len(sys.argv) > 1 else None
keras.utils.set_random_seed(0)

options = {"name": f"emohevrdb/{TASK}", "batch_size": 16, "builder_kwargs": {"root": root}}
order = tfds.ReadConfig(shuffle_seed=0)
train = tfds.load(
    split="train", as_supervised=True, shuffle_files=True, read_config=order, **options
)
validation = tfds.load(split="validation", as_supervised=True, **options)
test = tfds.load(split="test", **options)  # dicts, because pairs have no ids

# Unlike Keras's RandomFlip, this flip also swaps the left and right activations.
for_model = T.Compose([T.Resize(56), T.Normalize()])
train = T.map_tf_dataset(train, T.Compose([T.StaticAugmentation(), for_model]), seed=0)
validation, test = T.map_tf_dataset(validation, for_model), T.map_tf_dataset(test, for_model)

inputs = {
    "image": keras.Input((56, 56, 3), name="image"),
    "activations": keras.Input((63,), name="activations"),
}
face = keras.Sequential(
    [
        keras.layers.Conv2D(16, 5, strides=2, activation="relu"),
        keras.layers.Conv2D(32, 3, strides=2, activation="relu"),
        keras.layers.GlobalMaxPooling2D(),
    ]
)(inputs["image"])
expression = keras.layers.Dense(64, activation="relu")(inputs["activations"])
both = keras.layers.Concatenate()([face, expression])
model = keras.Model(inputs, keras.layers.Dense(7, activation="softmax")(both))

model.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(train, validation_data=validation, epochs=8, shuffle=False)  # TFDS has shuffled

results = []
for batch in test:
    probabilities = model.predict_on_batch({name: batch[name] for name in inputs})
    results += zip(batch["id"], probabilities, batch["label"], strict=True)
print(emohevrdb.evaluate(emohevrdb.load(TASK, "test", root), results))

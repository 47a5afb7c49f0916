"""Train a transformers image model with `Trainer`, and score the test split.

python examples/with_trainer.py [ROOT] [--pretrained microsoft/resnet-18]
"""

import argparse
import tempfile

import datasets
import transformers

import emohevrdb
from emohevrdb.huggingface import prepare

parser = argparse.ArgumentParser()
parser.add_argument("root", nargs="?")
parser.add_argument("--pretrained", help="a model's folder, or its name on the Hub")
args = parser.parse_args()

transformers.set_seed(0)
splits = datasets.load_dataset(prepare(args.root, tasks="static-image"), "static-image")
names = dict(enumerate(splits["train"].features["label"].names))
classes = {"id2label": names, "label2id": {name: number for number, name in names.items()}}

if args.pretrained:
    processor = transformers.AutoImageProcessor.from_pretrained(args.pretrained)
    model = transformers.AutoModelForImageClassification.from_pretrained(
        args.pretrained, ignore_mismatched_sizes=True, **classes
    )
else:
    processor = transformers.ConvNextImageProcessor(size={"shortest_edge": 112}, crop_pct=1.0)
    sizes = {"embedding_size": 16, "hidden_sizes": [32, 64], "depths": [1, 1]}
    config = transformers.ResNetConfig(layer_type="basic", **sizes, **classes)
    model = transformers.ResNetForImageClassification(config)


def for_model(rows: dict) -> dict:
    return {**processor(rows["image"], return_tensors="pt"), "labels": rows["label"]}


processed = splits.with_transform(for_model)
with tempfile.TemporaryDirectory() as output_dir:
    arguments = transformers.TrainingArguments(
        output_dir,
        remove_unused_columns=False,  # or `image` is dropped before the transform sees it
        num_train_epochs=15,
        learning_rate=1e-4 if args.pretrained else 3e-3,
        save_strategy="no",
        report_to="none",
    )
    trainer = transformers.Trainer(model, arguments, train_dataset=processed["train"])
    trainer.train()
    logits, labels, _ = trainer.predict(processed["test"])  # in the order of the rows

test = splits["test"]
if trainer.is_world_process_zero():
    print(emohevrdb.evaluate(test, zip(test["id"], logits, labels, strict=True)))

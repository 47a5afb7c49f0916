"""static-activations: logistic regression on standardised activations."""

from experiment import Run, launch, parser
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import emohevrdb

TASK = "static-activations"


def main(run: Run) -> None:
    train, test = (emohevrdb.load(TASK, split, run.root) for split in ("train", "test"))
    regression = LogisticRegression(alpha=10, class_weight="balanced", max_iter=1000)
    model = make_pipeline(StandardScaler(), regression)
    model.fit(train.to_numpy()["activations"], train.labels)
    probabilities = model.predict_proba(test.to_numpy()["activations"])
    print(emohevrdb.evaluate(test, run.record("static_logistic", test.ids, probabilities)))


if __name__ == "__main__":
    launch(main, parser(__doc__))

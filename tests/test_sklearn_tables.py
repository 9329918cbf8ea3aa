"""scikit-learn's wine and diabetes data, from CSV to int16, against scikit-learn itself."""

import csv

import numpy as np
import pytest
from skl2onnx import to_onnx
from sklearn import datasets
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support import cli_json

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def through_dlq(data, target, estimator, work):
    """scikit-learn's predictions, the rows of `run --csv`, and what `eval` says."""
    pipeline = make_pipeline(StandardScaler(), estimator).fit(data.data, target)
    exported = to_onnx(pipeline, np.float32(data.data[:1]))
    (work / "model.onnx").write_bytes(exported.SerializeToString())
    rows = [[*x, y] for x, y in zip(data.data.tolist(), target.tolist(), strict=True)]
    for name, chosen in (("all.csv", rows), ("half.csv", rows[::2])):
        with (work / name).open("w", newline="") as file:
            csv.writer(file).writerows([[*data.feature_names, "target"], *chosen])

    out = work / "out"
    facts = cli_json(
        "quantize", work / "model.onnx", "--calibrate", work / "half.csv", "--out", out
    )
    assert facts["float_layers"] == []
    cli_json("run", out, work / "all.csv", "--csv", work / "predicted.csv")
    predicted = list(csv.DictReader((work / "predicted.csv").read_text().splitlines()))
    return pipeline.predict(data.data), predicted, cli_json("eval", out, work / "all.csv")


@pytest.mark.parametrize(
    ("estimator", "names"),
    [
        (MLPClassifier((16,), max_iter=300, random_state=0), [0, 1, 2]),
        (LogisticRegression(), [1, 2, 3]),
        (LogisticRegression(), ["Barolo", "Grignolino", "Barbera"]),
    ],
)
def test_wine(tmp_path, estimator, names):
    wine = datasets.load_wine()
    target = np.array(names)[wine.target]
    expected, rows, evaluation = through_dlq(wine, target, estimator, tmp_path)
    agreement = np.mean([row["predicted"] for row in rows] == expected.astype(str))
    print(f"agreement {agreement:.2%}")
    assert agreement >= 0.99
    assert evaluation["float_top1"] == pytest.approx(np.mean(expected == target))


@pytest.mark.parametrize(
    "estimator",
    [MLPRegressor(hidden_layer_sizes=(16,), learning_rate_init=0.02, random_state=0), Ridge()],
)
def test_diabetes(tmp_path, estimator):
    diabetes = datasets.load_diabetes(scaled=False)
    expected, rows, evaluation = through_dlq(diabetes, diabetes.target, estimator, tmp_path)
    share = (
        np.abs([float(row["predicted variable"]) for row in rows] - expected).max() / expected.std()
    )
    print(f"largest error {share:.3%} of the spread")
    assert share < 0.01
    (errors,) = evaluation["outputs"]
    assert errors["mae"] == pytest.approx(np.abs(expected - diabetes.target).mean(), rel=1e-3)

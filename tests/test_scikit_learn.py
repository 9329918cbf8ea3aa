"""scikit-learn's scalers, linear models and MLPs, as skl2onnx exports them."""

import numpy as np
import onnx
import pytest
from skl2onnx import to_onnx
from sklearn import datasets, ensemble, linear_model, neural_network, preprocessing, svm
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dlq

pytestmark = pytest.mark.filterwarnings("ignore")

WINE, GRAPES = datasets.load_wine(return_X_y=True)
DIABETES, PROGRESS = datasets.load_diabetes(return_X_y=True, scaled=False)
NAMES = np.array(["barolo", "grignolino", "barbera"])


def converted(folder, steps, x, y, **options):
    x, pipeline = x.astype(np.float32), make_pipeline(*steps)
    pipeline.fit(x, y)
    onnx.save(
        to_onnx(pipeline, x[:1], options={id(steps[-1]): options} if options else None),
        folder / "model.onnx",
    )
    return pipeline, dlq.quantize(folder / "model.onnx", calibrate=x), x


def mlp(kind):
    return kind(hidden_layer_sizes=(16, 16), max_iter=150, learning_rate_init=0.02, random_state=0)


CLASSIFIERS = {
    "logistic": lambda: [StandardScaler(), linear_model.LogisticRegression()],
    "raw logistic": lambda: [linear_model.LogisticRegression()],
    "mlp": lambda: [StandardScaler(), mlp(neural_network.MLPClassifier)],
    "min-max": lambda: [preprocessing.MinMaxScaler(), linear_model.LogisticRegression()],
    "max-abs": lambda: [preprocessing.MaxAbsScaler(), linear_model.LogisticRegression()],
    "robust": lambda: [preprocessing.RobustScaler(), linear_model.LogisticRegression()],
    "pca": lambda: [StandardScaler(), PCA(5), linear_model.LogisticRegression()],
    "raw pca": lambda: [PCA(8, whiten=True), linear_model.LogisticRegression()],
    "ridge": lambda: [StandardScaler(), linear_model.RidgeClassifier()],
}
WITH_FLOAT_LAYERS = {
    "columns": lambda: [
        make_column_transformer((StandardScaler(), [0, 6, 12]), ("passthrough", [9])),
        linear_model.LogisticRegression(),
    ],
    **{
        norm: lambda norm=norm: [
            StandardScaler(),
            preprocessing.Normalizer(norm),
            linear_model.LogisticRegression(),
        ]
        for norm in ("l1", "l2")
    },
}


@pytest.mark.parametrize("labels", [NAMES[GRAPES], (GRAPES == 1) * 5], ids=["words", "binary"])
@pytest.mark.parametrize("name", CLASSIFIERS | WITH_FLOAT_LAYERS)
def test_classes_agree_with_scikit_learn(tmp_path, name, labels):
    steps = (CLASSIFIERS | WITH_FLOAT_LAYERS)[name]()
    pipeline, model, x = converted(tmp_path, steps, WINE, labels)
    (scores,) = model.run(x).values()
    scores = np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores
    assert (
        np.mean(np.array(model.labels)[scores.argmax(1)] == pipeline.predict(x).astype(str)) > 0.99
    )
    assert name in WITH_FLOAT_LAYERS or not model.graph.float_nodes
    assert model.verify(x, on="python").failures == []


@pytest.mark.parametrize("name", ["logistic", "mlp"])
def test_without_zipmap(tmp_path, name):
    pipeline, model, x = converted(tmp_path, CLASSIFIERS[name](), WINE, GRAPES, zipmap=False)
    assert model.labels == ("0", "1", "2")
    assert model.run(x)["probabilities"] == pytest.approx(pipeline.predict_proba(x), abs=0.01)


@pytest.mark.parametrize("targets", [PROGRESS, np.stack([PROGRESS, DIABETES[:, 2]], 1)])
@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler(), linear_model.Ridge()],
        [linear_model.LinearRegression()],
        [StandardScaler(), mlp(neural_network.MLPRegressor)],
    ],
)
def test_regressions_are_within_a_hundredth_of_their_spread(tmp_path, steps, targets):
    pipeline, model, x = converted(tmp_path, steps, DIABETES, targets)
    expected = pipeline.predict(x).reshape(len(x), -1)
    errors = model.run(x)["variable"].reshape(expected.shape) - expected
    assert (np.abs(errors).max(0) < 0.01 * expected.std(0)).all()
    assert not model.graph.float_nodes


@pytest.mark.parametrize("estimator", [ensemble.RandomForestClassifier(3), svm.SVC(), svm.SVR()])
def test_trees_and_kernel_machines_are_sent_elsewhere(tmp_path, estimator):
    with pytest.raises(dlq.DlqError, match="emlearn") as refusal:
        converted(tmp_path, [StandardScaler(), estimator], WINE, GRAPES)
    assert "--outputs" not in str(refusal.value)

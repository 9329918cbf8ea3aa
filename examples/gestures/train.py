"""Trains a small network on windows of data/train.csv, and writes gestures.onnx."""

import csv
from itertools import groupby
from pathlib import Path

import numpy as np
from skl2onnx import to_onnx
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

WINDOW, HOP = 32, 4

samples, labels = [], []
with Path("data/train.csv").open() as file:
    for label, rows in groupby(csv.DictReader(file), lambda row: row["label"]):
        readings = np.array([[row["ax"], row["ay"], row["az"]] for row in rows], np.float32)
        for start in range(0, len(readings) - WINDOW + 1, HOP):
            samples.append(readings[start : start + WINDOW].ravel())  # one row after another
            labels.append(label)

model = make_pipeline(StandardScaler(), MLPClassifier((32,), max_iter=300, random_state=0))
model.fit(np.array(samples), labels)
exported = to_onnx(model, np.array(samples[:1]), options={"zipmap": False})
Path("gestures.onnx").write_bytes(exported.SerializeToString())

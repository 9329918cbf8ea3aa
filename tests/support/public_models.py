"""The public models and data that tests and benchmarks read, with their settings and splits.

They belong to others, and lie outside the repository: in ../shared, or in $DLQ_SHARED.
"""

import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view
from pymicro_features import MicroFrontend

import dlq
from dlq.core.scaling import STANDARDISED
from dlq.data.pictures import list_pictures

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("DLQ_SHARED", ROOT.parent / "shared"))
MODELS, DATA = SHARED / "models", SHARED / "data"

IMAGENET = {"mean": STANDARDISED.mean, "std": STANDARDISED.std}
YUNET = {"shape": (1, 3, 128, 160), "mean": 0, "std": 1, "color": "bgr", "fit": "pad"}
MTCNN = {"mean": 127.5, "std": 128}


@dataclass(frozen=True)
class PublicModel:
    file: str
    data: str = ""  # empty where the model comes with none
    calibrate: slice = field(default_factory=lambda: slice(32))
    evaluate: slice | None = None  # None for all the rest
    options: dict[str, Any] = field(default_factory=dict)


def _digits(file: str) -> PublicModel:
    return PublicModel(file, "mnist.npz", slice(64), slice(1000, 3000), {"mean": 0, "std": 255})


def _imagenet(file: str) -> PublicModel:
    return PublicModel(file, "imagenet", slice(16), slice(16, 56), IMAGENET)


PUBLIC = {
    "mnist": _digits("mnist-12/model.onnx"),
    "kws": PublicModel("kws.onnx", "kws.npz", slice(64), slice(200, 1000)),
    "kws_dequantize": PublicModel("kws_dequantize.onnx", "kws.npz", slice(64), slice(200, 1000)),
    "vww": PublicModel("vww.onnx", "coco", options={"mean": 0, "std": 255}),
    "resnet8": PublicModel("resnet8.onnx", "cifar10.npz", slice(None, None, 8), None, {"std": 1}),
    "autoencoder": PublicModel("autoencoder.onnx"),
    "yunet_s": PublicModel("yunet_s_dynamic.onnx", "coco", options=YUNET),
    "yunet_n": PublicModel("yunet_n_320_320.onnx", "coco", options=YUNET),
    "ultraface": PublicModel("ultraface_slim.onnx", "coco", options={"mean": 127, "std": 128}),
    "mtcnn_pnet": PublicModel("mtcnn_pnet.onnx", "coco", options=MTCNN | {"shape": (1, 48, 36, 3)}),
    "mtcnn_onet": PublicModel("mtcnn_onet.onnx", "coco", options=MTCNN),
    "mobilefacenet": PublicModel("mobilefacenet.onnx", "orl.npz", slice(0, 248, 8), None, IMAGENET),
    "shufflenet": PublicModel("shufflenet.onnx", "coco", options={"mean": 0, "std": 255}),
    "keras_mlp": _digits("keras_mlp.onnx"),
    "sklearn_mlp": _digits("sklearn_mlp.onnx"),
    "tcn": PublicModel("tcn.onnx"),
    "silero_vad": PublicModel("silero_vad.onnx", options={"input_range": (-1, 1)}),
    "keras_lstm": PublicModel("keras_lstm.onnx", options={"shape": (1, 4, 5)}),
}

# tools/export_timm.py writes these to a folder of the caller's choice.
TIMM = {
    name: _imagenet(f"{name}.onnx") for name in ("mobilenetv2", "mobilenetv3_small", "resnet18")
}


@cache
def splits(name: str) -> tuple[Any, Any]:
    """Data to calibrate on, and data to evaluate on."""
    model = (PUBLIC | TIMM)[name]
    if not model.data:
        return None, None
    is_array = model.data.endswith(".npz")
    items = np.load(DATA / model.data)["x"] if is_array else list_pictures(DATA / model.data)
    every = np.arange(len(items))
    first = every[model.calibrate]
    second = every[model.evaluate] if model.evaluate else np.setdiff1d(every, first)
    return tuple(items[at] if is_array else [items[i] for i in at] for at in (first, second))


def quantize_public(name: str, folder: Path = MODELS, **options: Any) -> dlq.Model:
    model = (PUBLIC | TIMM)[name]
    settings = {"name": name, "calibrate": splits(name)[0], **model.options, **options}
    return dlq.quantize(folder / model.file, **settings)


@dataclass(frozen=True)
class PublicTflite:
    data: str
    least_db: float | None  # against LiteRT. A quantized file's own rounding sets it.
    options: dict[str, Any] = field(default_factory=dict)
    calibrates: bool = False  # on the first 32 samples of its data


TFLITE = {
    "hello_world_float": PublicTflite("angles", 40, {"input_range": (0, 6.3)}),
    "hello_world_int8": PublicTflite("angles", 34),
    "person_detect": PublicTflite("coco", None),  # which LiteRT cannot load
    "micro_speech_quantized": PublicTflite("", 25),
    "trained_lstm": PublicTflite("mnist.npz", 40, {"mean": 0, "std": 255}),
    "trained_lstm_int8": PublicTflite("mnist.npz", 15),
    "dtln_noise_suppression": PublicTflite("speech.wav", 15),
    "vww_96_int8": PublicTflite("coco", 36),
    "kws_ref_model_float32": PublicTflite("kws.npz", 24, calibrates=True),
    "mobilenet_v1_0.25_128_quant": PublicTflite("imagenet", 21),
    "coco_ssd_mobilenet_v1_postprocess": PublicTflite("coco", 15),
    "blazeface_front_f16": PublicTflite("coco", 40, {"mean": 127.5, "std": 127.5}, True),
    "mww_okay_nabu_v2": PublicTflite("sounds/okay_nabu_1.wav", 20),
    "mww_vad_v2": PublicTflite("sounds/okay_nabu_1.wav", 20),
}


def _wake_word_features(path: Path) -> Any:
    sound, frontend = np.pad(soundfile.read(path, dtype="int16")[0], 8000), MicroFrontend()
    steps = (sound[at : at + 160].tobytes() for at in range(0, len(sound) - 160, 160))
    rows = [row for step in steps if (row := frontend.process_samples(step).features)]
    return np.reshape(rows[: len(rows) // 3 * 3], (-1, 3, 40)).clip(0, 26)


def _tflite_items(name: str) -> Any:
    data = TFLITE[name].data
    if data == "angles":
        return np.linspace(0, 6.2, 200)[:, None]
    if data == "speech.wav":
        frames = sliding_window_view(soundfile.read(DATA / data, always_2d=True)[0][:, 0], 512)
        return np.abs(np.fft.rfft(frames[::128])).clip(0, 17)  # the file's input range
    if data.endswith(".wav"):
        return _wake_word_features(DATA / data)
    return np.load(DATA / data)["x"] if data.endswith(".npz") else list_pictures(DATA / data)


def tflite_data(name: str) -> Any:
    """None where only synthetic samples are at hand."""
    file = TFLITE[name]
    return _tflite_items(name)[32 * file.calibrates :] if file.data else None


def quantize_tflite(name: str, **options: Any) -> dlq.Model:
    file = TFLITE[name]
    data = _tflite_items(name)[:32] if file.calibrates else None
    return dlq.quantize(
        MODELS / "tflite" / f"{name}.tflite", calibrate=data, **file.options | options
    )

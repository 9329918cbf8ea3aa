"""Small detectors with real heads, and float decodings that are written apart from the C."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx

import dlq
from dlq.core.fixed import Array
from dlq.core.image import Frame
from dlq.engines.qemu import Reading
from tests.support import Net, run_on_emulator, run_on_host
from tests.support.faces import iou

Row = tuple[float, int, Array]  # score, class, and x, y, width and height
STRIDES, YOLOV5_ANCHORS = (8, 16, 32), np.array([[10.0, 13], [16, 30], [33, 23]])

# Prints the boxes of the file `frame`.
_DETECTING = r"""
#include <stdio.h>
#include <stdlib.h>
#include "NAME.h"

int main(void)
{
    static uint8_t pixels[3 * WIDTH * HEIGHT];
    static NAME_box boxes[CAPACITY];
    FILE *file = fopen("frame", "rb");
    size_t bytes = fread(pixels, 1, sizeof pixels, file);
    dlq_frame frame = dlq_frame_of(pixels, bytes, WIDTH, HEIGHT, DLQ_RGB888);
    frame.crop = (dlq_rect){CROP};
    dlq_context context;
    int count;
    if (fclose(file) || dlq_arena_alloc(&context, &NAME_model)) return 1;
    context.helper = dlq_helper_create();
    if (NAME_detect(&context, &frame, THRESHOLD, boxes, CAPACITY, &count)) return 2;
    for (int i = 0; i < count; i++) {
        for (size_t j = 0; j < sizeof *boxes / 4; j++)
            if (j != offsetof(NAME_box, class_number) / 4)
                printf("%.9g ", ((float *)(boxes + i))[j]);
        printf("%d\n", (int)boxes[i].class_number);
    }
    dlq_helper_destroy(context.helper);
    dlq_arena_free(&context);
    return 0;
}
"""
_METERED = r"""
#include <stdio.h>
#include <stdlib.h>
#include "NAME.h"
#include "meter.h"

int main(void)
{
    static NAME_box boxes[16];
    const void *parts[DLQ_MOST_HEAD_PARTS];
    const dlq_placement placed = {{0, 0, 320, 240}, 96, 96, 0, 0};
    static dlq_point landmarks[16 * 17];
    const dlq_box_room room = {boxes, landmarks, sizeof *boxes, 17 * sizeof *landmarks, 16};
    const dlq_head *head = DLQ_IN(NAME_model.file, dlq_head, head);
    FILE *file = fopen("parts", "rb");
    for (uint32_t i = 0, bytes; fread(&bytes, 4, 1, file); i++) {
        void *part = malloc(bytes);
        parts[i] = fread(part, bytes, 1, file) ? part : NULL;
    }
    METER_START();
    int count = dlq_decode(head, parts, NULL, &placed, THRESHOLD, &room);
    METER_STOP();
    METER_START();
    dlq_decode(head, parts, NULL, &placed, 0, &room);
    METER_STOP();
    return printf("%d", count) < 0;
}
"""


def detect_in_c(
    model: dlq.Model, frame: Frame, work: Path, on_emulator: bool = False, capacity: int = 100
):
    """NAME_detect's boxes as rows of numbers."""
    (work / "frame").write_bytes(frame.pixels)
    head, source = model.bundle.ends.head, _DETECTING.replace("NAME", model.bundle.name)
    values = {"WIDTH": frame.width, "HEIGHT": frame.height, "CAPACITY": capacity}
    values |= {"CROP": str(frame.crop)[1:-1], "THRESHOLD": f"{head.min_score}f"}
    source = "".join(f"#define {name} {value}\n" for name, value in values.items()) + source
    if on_emulator:
        printed, _ = run_on_emulator(source, model.folder, work, model.bundle.program.chip.name)
    else:
        printed = run_on_host(source, model.folder, work)
    return np.array(printed.split(), float).reshape(-1, 6 + 2 * head.point_count)


def meter_decoding(model: dlq.Model, picture: Array, work: Path) -> tuple[int, list[Reading]]:
    """The number of boxes, and the readings at the model's threshold and with every cell passing.

    The network runs here, since a large one would take the emulator minutes.
    """
    bundle, graph = model.bundle, model.graph
    traced = model.host().trace([bundle.ends.image.convert(picture)[None]])
    parts = [
        traced[node.inputs[0]].tobytes()
        for node in graph.nodes
        if node.output in graph.port_tensors
    ]
    (work / "parts").write_bytes(b"".join(len(part).to_bytes(4, "little") + part for part in parts))
    source = _METERED.replace("NAME", bundle.name).replace(
        "THRESHOLD", f"{bundle.ends.head.min_score}f"
    )
    printed, readings = run_on_emulator(source, model.folder, work, bundle.program.chip.name)
    return int(printed), readings


def _features(net: Net, random: np.random.Generator, size: Sequence[int]) -> list[str]:
    x, channels, levels = net.input(1, 3, *size), 3, []
    for kernel in (8, 2, 2):
        weights = random.normal(size=(16, channels, kernel, kernel)) * 2 / kernel / channels**0.5
        x, channels = net.Tanh(net.Conv(x, weights, strides=[kernel] * 2)), 16
        levels.append(x)
    return levels


def _squares(size: Sequence[int], stride: int) -> Array:
    """As [x or y][row][column]."""
    return np.mgrid[: size[0] // stride, : size[1] // stride][::-1].astype(float)


def _saved(net: Net, output: str | list[str], folder: Path, **metadata: object) -> Path:
    model = net.model(*([output] if isinstance(output, str) else output))
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, path := folder / "net.onnx")
    return path


def _yolov8_maps(net: Net, size: Sequence[int], classes: int, points: int) -> list[str]:
    random, width = np.random.default_rng(1), 64 + classes + 3 * points
    bias = np.r_[np.tile(-0.7 * np.arange(16), 4), np.full(classes, -3.0), np.zeros(3 * points)]
    return [
        net.Conv(x, 0.4 * random.normal(size=(width, 16, 1, 1)), bias)
        for x in _features(net, random, size)
    ]


def yolov8_by_stride(folder: Path, points: int, is_joined: bool, **metadata) -> Path:
    """The same network as `yolov8`, without its decoding."""
    net, sizes = Net(), [64, 3, 3 * points][: 2 + bool(points)]
    maps = _yolov8_maps(net, (64, 96), 3, points)
    parts = [part for each in maps for part in net.Split(each, sizes, axis=1, outputs=len(sizes))]
    return _saved(net, maps if is_joined else parts, folder, **metadata)


def yolov8(folder: Path, size=(64, 96), classes=3, points=0, is_fraction=False, **metadata) -> Path:
    """Untrained, with the operators of Ultralytics' export."""
    net, width = Net(), 64 + classes + 3 * points
    levels = [net.Reshape(x, [1, width, -1]) for x in _yolov8_maps(net, size, classes, points)]
    bins, logits, *rest = net.Split(
        net.Concat(*levels, axis=2),
        [64, classes, 3 * points][: 2 + bool(points)],
        axis=1,
        outputs=2 + bool(points),
    )
    shares = net.Softmax(
        net.Transpose(net.Reshape(bins, [1, 4, 16, -1]), perm=[0, 2, 1, 3]), axis=1
    )
    distances = net.Reshape(net.Conv(shares, np.arange(16.0).reshape(1, 16, 1, 1)), [1, 4, -1])
    before, after = net.Split(distances, [2, 2], axis=1, outputs=2)
    centres = np.hstack([_squares(size, s).reshape(2, -1) + 0.5 for s in STRIDES])[None]
    strides = np.hstack([np.full(size[0] * size[1] // s**2, float(s)) for s in STRIDES])[None]
    first, last = net.Sub(centres, before), net.Add(centres, after)
    box = net.Concat(net.Div(net.Add(first, last), 2.0), net.Sub(last, first), axis=1)
    scale = strides / (np.tile(size[::-1], 2)[:, None] if is_fraction else 1)
    rest = [net.Mul(each, strides) for each in rest]
    output = net.Concat(net.Mul(box, scale), net.Sigmoid(logits), *rest, axis=1)
    return _saved(net, output, folder, **metadata)


def yolov5(folder: Path, size=(64, 96), classes=3, **metadata) -> Path:
    net, random, width, levels = Net(), np.random.default_rng(2), 5 + classes, []
    for x, stride in zip(_features(net, random, size), STRIDES, strict=True):
        bias = np.tile(np.r_[np.zeros(4), -2.5, np.zeros(classes)], 3)
        raw = net.Conv(x, 0.4 * random.normal(size=(3 * width, 16, 1, 1)), bias)
        grid = _squares(size, stride).transpose(1, 2, 0) - 0.5
        cells = net.Transpose(
            net.Reshape(raw, [1, 3, width, *grid.shape[:2]]), perm=[0, 1, 3, 4, 2]
        )
        xy, wh, scores = net.Split(net.Sigmoid(cells), [2, 2, width - 4], axis=4, outputs=3)
        xy = net.Mul(net.Add(net.Mul(xy, 2.0), grid), float(stride))
        anchors = np.broadcast_to(YOLOV5_ANCHORS[:, None, None] * stride / 8, (1, 3, *grid.shape))
        wh = net.Mul(net.Pow(net.Mul(wh, 2.0), 2.0), anchors)
        levels.append(net.Reshape(net.Concat(xy, wh, scores, axis=4), [1, -1, width]))
    return _saved(net, net.Concat(*levels, axis=1), folder, **metadata)


def fomo(folder: Path, size=(48, 64), divides=False) -> Path:
    """Finds red and green squares of 8 pixels, in Keras's layout."""
    net, weights = Net(), np.zeros((3, 3, 8, 8))
    weights[1, 0] = weights[2, 1] = 8 / 64
    weights[1:, 2] = -8 / 64
    planes = net.Transpose(net.input(1, *size, 3), perm=[0, 3, 1, 2])
    logits = net.Conv(planes, weights, [4.0, 0, 0], strides=[8, 8])
    scores = net.Softmax(net.Transpose(logits, perm=[0, 2, 3, 1]))
    return _saved(net, net.Div(scores, net.ReduceSum(scores, [3])) if divides else scores, folder)


def suppressed(
    scores: Array, centres: Array, sizes: Array, least: float, overlap: float
) -> list[Row]:
    """Textbook NMS within each class, from [cell][class] and [cell][x, y]."""
    boxes, kept = np.hstack([centres - sizes / 2, sizes]), []
    for cell in np.argsort(-scores.max(1), kind="stable")[: (scores.max(1) >= least).sum()]:
        number = int(scores[cell].argmax())
        if all(other != number or iou(box, boxes[cell]) <= overlap for _, other, box in kept):
            kept.append((float(scores[cell, number]), number, boxes[cell]))
    return kept


def _sigmoid(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def fastestdet_rows(outputs: Sequence[Array]) -> list[Row]:
    """In fractions of the picture, as are the next."""
    cells, (rows, columns) = outputs[0].reshape(85, -1).T, outputs[0].shape[-2:]
    squares = _squares((rows, columns), 1).reshape(2, -1).T
    centres = (squares + np.tanh(cells[:, 1:3])) / (columns, rows)
    scores = cells[:, :1] ** 0.6 * cells[:, 5:] ** 0.4
    return suppressed(scores, centres, _sigmoid(cells[:, 3:5]), 0.65, 0.45)


def blazeface_rows(outputs: Sequence[Array]) -> list[Row]:
    """Of the model for 128 pixels."""
    raw, logits = outputs[0].reshape(896, 16) / 128, outputs[1].reshape(896, 1)
    anchors = [
        ((x + 0.5) / side, (y + 0.5) / side)
        for side, repeats in ((16, 2), (8, 6))
        for y in range(side)
        for x in range(side)
        for _ in range(repeats)
    ]
    return suppressed(_sigmoid(logits), raw[:, :2] + anchors, raw[:, 2:4], 0.5, 0.3)


def litert_ssd(path: Path) -> Callable[[Array], list[Row]]:
    """LiteRT's own boxes for one input in real units."""
    from ai_edge_litert.interpreter import Interpreter

    runtime = Interpreter(str(path))
    runtime.allocate_tensors()
    (port,) = runtime.get_input_details()

    def rows(sample: Array) -> list[Row]:
        scale, zero = port["quantization"]
        runtime.set_tensor(port["index"], np.rint(sample[None] / scale + zero).astype(np.uint8))
        runtime.invoke()
        ends, classes, scores, _ = (
            runtime.get_tensor(y["index"])[0] for y in runtime.get_output_details()
        )
        boxes = np.hstack([ends[:, 1::-1], ends[:, :1:-1] - ends[:, 1::-1]])
        return [
            row for row in zip(scores, classes.astype(int), boxes, strict=True) if row[0] >= 0.5
        ]

    return rows


def count_agreeing(expected: Sequence[Row], others: Sequence[Row], least: float) -> tuple[int, int]:
    """Of the expected boxes with a score of `least` or more: those that have a twin, and all."""
    clear = [row for row in expected if row[0] >= least]
    alike = [
        any(n == number and iou(b, box) >= 0.9 for _, n, b in others) for _, number, box in clear
    ]
    return sum(alike), len(clear)


def as_rows(boxes: Sequence, size: Sequence[float] = (1, 1)) -> list[Row]:
    return [(each.score, each.number, each.box / np.tile(size, 2)) for each in boxes]

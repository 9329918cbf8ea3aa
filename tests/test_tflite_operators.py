"""Each TFLite operator's translation, in float, against LiteRT."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import dlq
from dlq.core import interpreter
from dlq.frontend.tflite.operation import RULES
from dlq.frontend.tflite.reading import read_tflite
from dlq.measure.litert import LiteRt
from dlq.measure.oracle import Oracle
from dlq.pipeline.importing import import_model
from dlq.pipeline.options import ModelOptions
from dlq.quantizer.states import run_fed_back
from tests.support.tflite_files import Lite, options

RANDOM = np.random.default_rng(0)
SAME, VALID = 0, 1


def weights(*shape):
    return RANDOM.normal(0, 0.5, shape)


def elementwise(lite):
    x, y = lite.input(1, 3, 4), lite.input(1, 3, 4)
    positive, above = lite.EXP(x), lite.GREATER(x, y, dtype="bool")
    below = lite.LESS(x, 0.3, dtype="bool")
    plain = "ABS NEG SIN COS TANH RELU ELU FLOOR CEIL SIGN LOGISTIC HARD_SWISH RELU6 SQUARE"
    truths = [
        *(getattr(lite, f"{n}_EQUAL")(x, 0.1, dtype="bool") for n in ("GREATER", "LESS")),
        *(getattr(lite, n)(lite.FLOOR(x), 0.0, dtype="bool") for n in ("EQUAL", "NOT_EQUAL")),
        *(getattr(lite, f"LOGICAL_{n}")(above, below, dtype="bool") for n in ("AND", "OR")),
        lite.LOGICAL_NOT(above, dtype="bool"),
    ]
    return [
        *(getattr(lite, n)(x) for n in [*plain.split(), "RELU_N1_TO_1", "RELU_0_TO_1"]),
        *(getattr(lite, n)(positive) for n in ("LOG", "SQRT", "RSQRT", "LOG_SOFTMAX")),
        *(getattr(lite, n)(x, y) for n in ("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "ADD_N")),
        *(getattr(lite, n)(x, positive) for n in ("FLOOR_DIV", "FLOOR_MOD")),
        *(
            getattr(lite, kind.upper())(
                x, positive, options=options(kind, fusedActivationFunction=f)
            )
            for kind, f in (("Add", 1), ("Sub", 2), ("Mul", 3), ("Div", 0))
        ),
        *(lite.CAST(truth) for truth in truths),
        *(lite.POW(positive, y), lite.PRELU(x, weights(4)), lite.SELECT(above, x, y)),
        lite.SELECT_V2(below, lite.LOG(lite.SUB(0.3, x, shape=[1, 3, 4])), 2.0),
        lite.LEAKY_RELU(x, options=options("LeakyRelu", alpha=0.2)),
        *(lite.GELU(x, options=options("Gelu", approximate=each)) for each in (False, True)),
        lite.SOFTMAX(x, options=options("Softmax", beta=0.5)),
        lite.L2_NORMALIZATION(x, options=options("L2Norm")),
        lite.CUMSUM(x, np.array(1), options=options("Cumsum", exclusive=True, reverse=True)),
    ]


def reductions(lite):
    x, kept = lite.input(1, 3, 4, 2), options("Reducer", keepDims=True)
    return [
        *(getattr(lite, n)(x, [1, -2], options=kept) for n in ("MEAN", "SUM", "REDUCE_MAX")),
        lite.REDUCE_MIN(x, [3], options=options("Reducer")),
        *(
            getattr(lite, f"ARG_{n.upper()}")(
                x, [2], dtype="int32", options=options(f"Arg{n}", outputType=2)
            )
            for n in ("Max", "Min")
        ),
    ]


def windows(lite):
    x, outputs = lite.input(1, 7, 6, 4), []
    for padding, stride, dilation in ((SAME, 2, 1), (VALID, 1, 2), (SAME, 1, 2), (VALID, 3, 1)):
        window = {"padding": padding, "strideH": stride, "strideW": 2}
        spread = window | {"dilationHFactor": dilation, "dilationWFactor": 1}
        pool = options("Pool2D", filterHeight=3, filterWidth=2, **window)
        wanted = [1, 7 * stride + 2 * padding, 12, 3]
        outputs += [
            lite.CONV_2D(x, weights(6, 3, 2, 4), weights(6), options=options("Conv2D", **spread)),
            lite.CONV_2D(x, weights(6, 3, 2, 2), weights(6), options=options("Conv2D", **spread)),
            lite.DEPTHWISE_CONV_2D(
                x,
                weights(1, 2, 3, 8),
                weights(8),
                options=options("DepthwiseConv2D", depthMultiplier=2, **spread),
            ),
            *(getattr(lite, f"{n}_POOL_2D")(x, options=pool) for n in ("MAX", "AVERAGE", "L2")),
            lite.TRANSPOSE_CONV(
                wanted,
                weights(3, 3, 2, 4),
                x,
                weights(3),
                options=options("TransposeConv", **window),
            ),
        ]
    for name, kind in (("BILINEAR", "Bilinear"), ("NEAREST_NEIGHBOR", "NearestNeighbor")):
        for way in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
            resize = getattr(lite, f"RESIZE_{name}")
            outputs.append(resize(x, [13, 4], options=options(f"Resize{kind}", **way)))
    deep = lite.DEPTH_TO_SPACE(x, options=options("DepthToSpace", blockSize=2))
    kept = options("FullyConnected", keepNumDims=True, fusedActivationFunction=1)
    return [
        *outputs,
        deep,
        lite.SPACE_TO_DEPTH(lite.NEG(deep), options=options("SpaceToDepth", blockSize=2)),
        lite.FULLY_CONNECTED(x, weights(5, 24), None, options=options("FullyConnected")),
        lite.FULLY_CONNECTED(x, weights(5, 4), weights(5), options=kept),
        lite.BATCH_MATMUL(x, x, options=options("BatchMatMul", adjY=True)),
        lite.BATCH_MATMUL(x, weights(6, 2), options=options("BatchMatMul", adjX=True)),
    ]


def movement(lite):
    x, tokens = lite.input(1, 4, 6, 2), lite.input(3, dtype="int32")
    pads = [[0, 0], [1, 2], [2, 0], [0, 1]]
    shape = lite.SHAPE(x, shape=[4], dtype="int32", options=options("Shape", outType=2))
    batched = lite.SPACE_TO_BATCH_ND(x, [2, 3], [[1, 1], [0, 3]], shape=[6, 3, 3, 2])

    def strided(begin, end, steps, **masks):
        return lite.STRIDED_SLICE(x, begin, end, steps, options=options("StridedSlice", **masks))

    return [
        lite.RESHAPE(x, [1, -1, 3]),
        lite.RESHAPE(x, options=options("Reshape", newShape=[8, 6])),
        lite.SQUEEZE(x, options=options("Squeeze", squeezeDims=[0])),
        lite.EXPAND_DIMS(x, np.array(-2)),
        lite.TRANSPOSE(x, [0, 3, 1, 2]),
        lite.CONCATENATION(x, lite.NEG(x), options=options("Concatenation", axis=-2)),
        lite.PACK(x, lite.NEG(x), options=options("Pack", valuesCount=2, axis=1)),
        *lite.UNPACK(x, outputs=2, options=options("Unpack", num=2, axis=3)),
        *lite.SPLIT(np.array(2), x, outputs=3, options=options("Split", numSplits=3)),
        *lite.SPLIT_V(x, [1, -1], np.array(1), outputs=2, options=options("SplitV", numSplits=2)),
        lite.SLICE(x, [0, 1, 2, 0], [1, -1, 3, 1], shape=[1, 3, 3, 1]),
        strided([0, -1, 4, 0], [1, 0, 0, 2], [1, 1, -2, 1], shrinkAxisMask=2, endMask=4),
        strided([0, 0, 1], [0, 0, 2], [1, 1, 1], newAxisMask=1, ellipsisMask=2),
        lite.REVERSE_V2(x, [1]),
        lite.GATHER(x, [3, 0], options=options("Gather", axis=2)),
        lite.GATHER_ND(x, [[0, 2], [0, 1]]),
        lite.EMBEDDING_LOOKUP(tokens, weights(5, 4)),
        *(lite.PAD(x, pads), lite.PADV2(x, pads, np.array(0.5))),
        *(lite.MIRROR_PAD(x, pads, options=options("MirrorPad", mode=mode)) for mode in (0, 1)),
        *(lite.TILE(x, [1, 2, 1, 2]), lite.BROADCAST_TO(x, [3, 4, 6, 2])),
        lite.MAXIMUM(x, lite.FILL(shape, np.array(0.25))),
        lite.MINIMUM(x, lite.ZEROS_LIKE(x)),
        *(batched, lite.BATCH_TO_SPACE_ND(batched, [2, 3], [[0, 2], [1, 1]])),
    ]


def lstm_inputs(lite, x, kind):
    shown = 3 if kind == "projection" else 4
    inputs = [x, *(weights(4, 5) for _ in range(4)), *(weights(4, shown) for _ in range(4))]
    inputs += [weights(4) if kind == "peepholes" else None for _ in range(3)]
    inputs += [weights(4) + 2 for _ in range(4)]
    inputs += [weights(3, 4), weights(3)] if kind == "projection" else [None, None]
    inputs += [lite.tensor([2, units], variable=True) for units in (shown, 4)]
    inputs += [weights(4) if kind == "layer norm" else None for _ in range(4)]
    return [None if kind == "coupled" and i in (1, 5, 12) else v for i, v in enumerate(inputs)]


def recurrent(lite):
    x, step, tanh = lite.input(2, 6, 5), lite.input(2, 5), {"fusedActivationFunction": 4}
    sequence = options("UnidirectionalSequenceLSTM", cellClip=1.5, **tanh)

    def plain(source):
        return source, weights(4, 5), weights(4, 4), weights(4), lite.tensor([2, 4], variable=True)

    history = lite.tensor([2, 6 * 3], variable=True)
    return [
        *(
            lite.UNIDIRECTIONAL_SEQUENCE_LSTM(*lstm_inputs(lite, x, kind), options=sequence)
            for kind in ("plain", "coupled", "peepholes", "projection", "layer norm")
        ),
        lite.LSTM(*lstm_inputs(lite, step, "plain"), options=options("LSTM", **tanh)),
        lite.RNN(*plain(step), options=options("RNN", fusedActivationFunction=1)),
        lite.UNIDIRECTIONAL_SEQUENCE_RNN(*plain(x), options=options("SequenceRNN", **tanh)),
        lite.SVDF(
            step, weights(6, 5), weights(6, 3), weights(3), history, options=options("SVDF", rank=2)
        ),
    ]


def variables(lite):
    def handle():
        name = options("VarHandle", container="", sharedName="history")
        return lite.VAR_HANDLE(shape=[], dtype="resource", options=name)

    x = lite.input(1, 2)
    lite.CALL_ONCE(shape=[], outputs=0, options=options("CallOnce", initSubgraphIndex=1))
    kept = handle()
    joined = options("Concatenation", axis=1)
    both = lite.CONCATENATION(lite.READ_VARIABLE(kept, shape=[1, 4]), x, options=joined)
    lite.ASSIGN_VARIABLE(kept, lite.SLICE(both, [0, 2], [1, 4]), outputs=0)
    lite.begin_subgraph()
    lite.ASSIGN_VARIABLE(handle(), weights(1, 4), outputs=0)
    return [both]


def while_loop(lite):
    """An RNN as Keras 3 converts it."""
    calls = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
    _, last, _ = lite.WHILE(
        np.array(0), np.zeros((1, 4)), lite.input(6, 1, 4), outputs=3, options=calls
    )
    lite.graph.tensors[last - 1].type = schema.TensorType.INT32
    for is_body in (False, True):
        lite.begin_subgraph()
        count, state, x = lite.input(dtype="int32"), lite.input(1, 4), lite.input(6, 1, 4)
        if is_body:
            row = lite.GATHER(x, count, shape=[1, 4], options=options("Gather"))
            total = lite.FULLY_CONNECTED(
                state, weights(4, 4), None, options=options("FullyConnected")
            )
            state = lite.TANH(lite.ADD(total, row))
            lite.graph.outputs = [lite.ADD(count, np.array(1), dtype="int32"), state, x]
        else:
            lite.graph.outputs = [lite.LESS(count, np.array(6), dtype="bool")]
    return [last]


def stored_weights(lite):
    x, dense = lite.input(1, 4), options("FullyConnected")
    sparse = lite.constant(np.float32([1, 2, 3, 4]))
    rows, columns = schema.DimensionMetadataT(), schema.DimensionMetadataT()
    rows.denseSize, columns.format = 3, schema.DimensionType.SPARSE_CSR
    for name, values in (("arraySegments", [0, 2, 2, 4]), ("arrayIndices", [0, 3, 1, 2])):
        setattr(columns, name, vector := schema.Int32VectorT())
        setattr(columns, f"{name}Type", schema.SparseIndexVector.Int32Vector)
        vector.values = values
    tensor = lite.graph.tensors[sparse]
    tensor.shape, tensor.sparsity = [3, 4], schema.SparsityParametersT()
    tensor.sparsity.traversalOrder, tensor.sparsity.dimMetadata = [0, 1], [rows, columns]
    by_row = lite.constant(np.int8(weights(3, 4) * 50), scale=[0.1, 0.02, 0.003])
    tables = [
        lite.DENSIFY(sparse),
        lite.DEQUANTIZE(np.float16(weights(3, 4))),
        lite.DEQUANTIZE(by_row),
    ]
    return [lite.FULLY_CONNECTED(x, table, None, options=dense) for table in tables]


def spectra(lite):
    """Frames are cut to the first length, and padded to the second."""
    x, results = lite.input(1, 3, 1, 6), []
    for length in (4, 8):
        bins = length // 2 + 1
        full = lite.RFFT2D(x, [1, length], shape=[1, 3, 1, bins], dtype="complex64")
        rows = lite.RESHAPE(full, [1, 3, bins], shape=[1, 3, bins], dtype="complex64")
        results.append(lite.COMPLEX_ABS(rows))
    return results


FAMILIES = [
    spectra,
    elementwise,
    reductions,
    windows,
    movement,
    recurrent,
    variables,
    while_loop,
    stored_weights,
]
# QUANTIZE is in the shared files. The rest only compute on constants, or only in old files.
UNTESTED_HERE = {
    "QUANTIZE",
    "FAKE_QUANT",
    "RANGE",
    "RANK",
    "BROADCAST_ARGS",
    "REDUCE_PROD",
    "ROUND",
}


@pytest.mark.parametrize("family", FAMILIES)
def test_the_float_graph_matches_litert(tmp_path, family):
    lite = Lite()
    path = lite.save(tmp_path, *family(lite))
    imported = import_model(path, ModelOptions())
    graph, file = imported.graph, LiteRt(imported.original, imported.graph)
    oracle = Oracle(imported.onnx, graph)

    def sample(port):
        shape = (1, *port.sample_shape)
        values = RANDOM.integers(0, 5, shape) if port.is_integer else RANDOM.normal(size=shape)
        return values.astype(np.float32)

    steps = ([sample(port) for port in graph.inputs] for _ in range(4))
    fed = {number for number, port in enumerate(graph.inputs) if port.is_state}
    for inputs in run_fed_back(graph, steps, fed):
        names = [port.name for port in graph.outputs]
        ours = dict(zip(names, interpreter.run(graph, inputs), strict=True))
        translated = oracle.named_outputs(inputs)
        for name, expected in file.named_outputs(inputs).items():
            assert graph.outputs[names.index(name)].shape == expected.shape[1:], name
            for actual in (ours, translated):
                np.testing.assert_allclose(
                    actual[name].ravel(), expected.ravel(), 1e-4, 1e-4, err_msg=name
                )


def test_every_rule_is_tried(tmp_path):
    tried = set()
    for family in FAMILIES:
        lite = Lite()
        file = read_tflite(lite.save(tmp_path, *family(lite)).read_bytes())
        tried |= {operator.name for graph in file.subgraphs for operator in graph.operators}
    assert RULES.keys() - tried == UNTESTED_HERE


@pytest.mark.parametrize(("family", "layers"), [(while_loop, ["RNN"]), (recurrent, ["LSTM"] * 3)])
def test_loops_become_recurrent_layers(tmp_path, family, layers):
    lite = Lite()
    graph = import_model(lite.save(tmp_path, *family(lite)), ModelOptions()).graph
    assert [node.op.kind for node in graph.nodes if node.op.kind == layers[0]] == layers


def test_litert_gets_a_kept_state_back(tmp_path):
    lite = Lite()
    x, state = lite.input(1, 4), lite.input(1, 4)
    after = lite.TANH(lite.ADD(x, state, shape=[1, 4]), shape=[1, 4])
    file = lite.save(tmp_path, lite.NEG(after, shape=[1, 4]), after)
    names = [tensor.name for tensor in lite.graph.tensors]
    steps = np.random.default_rng(0).normal(size=(64, 4)).astype(np.float32)
    model = dlq.quantize(file, calibrate=steps, state=f"{names[state]}={names[after]}")
    assert model.graph.keeps_state and not model.verify(steps, on="python").failures

"""Builds small .tflite files, with the schema classes that come with LiteRT."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema


def options(kind, **fields):
    made = getattr(schema, f"{kind}OptionsT")()
    for name, value in fields.items():
        assert hasattr(made, name), name
        setattr(made, name, value)
    return made


class Lite:
    """`y = lite.ADD(x, array, shape=[1, 4], options=...)`. Tensors are numbers, None leaves one
    out, and arrays and lists become constants."""

    def __init__(self):
        self.model = schema.ModelT()
        self.model.version, self.model.buffers = 3, [schema.BufferT()]
        self.model.operatorCodes, self.model.subgraphs = [], []
        self.begin_subgraph()

    def begin_subgraph(self):
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators, self.graph.inputs = [], [], []
        self.graph.outputs = []
        self.model.subgraphs.append(self.graph)

    def tensor(self, shape, dtype="float32", scale=None, zero=0, variable=False, axis=0):
        tensor = schema.TensorT()
        tensor.name = f"t{len(self.model.subgraphs)}_{len(self.graph.tensors)}"
        tensor.shape, tensor.isVariable = list(shape), variable
        tensor.type = getattr(schema.TensorType, str(dtype).upper())
        if scale is not None:
            tensor.quantization = steps = schema.QuantizationParametersT()
            steps.scale, steps.quantizedDimension = np.ravel(scale).tolist(), axis
            steps.zeroPoint = [zero] * len(steps.scale)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, *shape, **kind):
        self.graph.inputs.append(self.tensor(shape, **kind))
        return self.graph.inputs[-1]

    def buffer(self, content):
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(content, np.uint8)
        return len(self.model.buffers) - 1

    def constant(self, values, **kind):
        array = np.asarray(values)
        array = array.astype({"float64": "f4", "int64": "i4"}.get(array.dtype.name, array.dtype))
        number = self.tensor(array.shape, **{"dtype": array.dtype} | kind)
        self.graph.tensors[number].buffer = self.buffer(array.tobytes())
        return number

    def __getattr__(self, name):
        def add(*inputs, shape=None, outputs=1, options=None, **kind):
            code, operator = schema.OperatorCodeT(), schema.OperatorT()
            code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
            code.deprecatedBuiltinCode = min(code.builtinCode, 127)
            code.version = 2 if name == "BROADCAST_TO" else 1
            code.customCode = None if name.isupper() else name
            operator.opcodeIndex = len(self.model.operatorCodes)
            self.model.operatorCodes.append(code)
            operator.inputs = [
                -1 if i is None else i if type(i) is int else self.constant(i) for i in inputs
            ]
            shape = self.graph.tensors[operator.inputs[0]].shape if shape is None else shape
            operator.outputs = [self.tensor(shape, **kind) for _ in range(outputs)]
            if options:
                operator.builtinOptions = options
                kinds = schema.BuiltinOptions
                operator.builtinOptionsType = getattr(kinds, type(options).__name__[:-1])
            self.graph.operators.append(operator)
            return operator.outputs[0] if outputs == 1 else operator.outputs

        return add

    def save(self, folder, *outputs, appended=b""):
        self.model.subgraphs[0].outputs = list(outputs)
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        (folder / "net.tflite").write_bytes(bytes(builder.Output()) + appended)
        return folder / "net.tflite"

"""What to do with a model that dlq cannot read as it is."""

# An open batch size makes recurrent layers need TensorFlow's own operators.
CONVERT_KERAS = """Convert it to .tflite with a batch size of 1:
    import keras, tensorflow as tf
    model = keras.models.load_model({file!r}, compile=False)
    x = [keras.Input(i.shape[1:], batch_size=1, dtype=i.dtype, name=i.name) for i in model.inputs]
    fixed = keras.Model(x, model(x if len(x) > 1 else x[0]))
    open("model.tflite", "wb").write(tf.lite.TFLiteConverter.from_keras_model(fixed).convert())"""

_OTHER_CHIPS = {
    "ethos-u": ("Arm's Ethos-U", "vela"),
    "edgetpu-custom-op": ("the Edge TPU", "edgetpu"),
}


def about_operator(name: str) -> str:
    """Why an operator that dlq lacks is refused, by its name in ONNX or in TFLite."""
    if name in _OTHER_CHIPS:
        chip, mark = _OTHER_CHIPS[name]
        return (
            f"the file was compiled for another chip, {chip}. Take the file from before that "
            f'step, which has no "{mark}" in its name'
        )
    if name.startswith("Flex"):
        return "it is one of TensorFlow's own, which no microcontroller runs"
    if name in ("TopK", "TOPK_V2"):
        return "the operator is not supported. For a YOLO, `dlq quantize --detect yolo` needs none"
    return "the operator is not supported"

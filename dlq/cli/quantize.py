"""dlq quantize"""

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import dlq
from dlq.chips.boards import BOARDS, DEFAULT_BOARD
from dlq.cli.accuracy import show_accuracy
from dlq.cli.common import (
    PATH,
    Numbers,
    Outcome,
    model_options,
    progress,
    reporting,
    say,
    table_options,
)
from dlq.core import partitions
from dlq.core.bundle import Bundle
from dlq.core.errors import DlqError
from dlq.core.files import check_destination
from dlq.core.image import COLORS, FITS
from dlq.emit.library import example_call, needed_partitions
from dlq.emit.sound import listener_layout
from dlq.emit.text import header_name
from dlq.engines.wasm import quantized_wasm, wasm_compiler
from dlq.folder.quantized import save
from dlq.pipeline.options import WEIGHT_BITS, parse_bytes

_FRAME_LINE = "dlq_frame frame = dlq_frame_of(pixels, bytes, width, height, DLQ_RGB565);"


def usage(bundle: Bundle) -> list[str]:
    """How to call the model from C."""
    lines = [
        f'#include "{header_name(bundle.name)}"',
        "dlq_context context;",
        f"dlq_arena_alloc(&context, &{bundle.name}_model);",
    ]
    if bundle.ends.head:
        name = bundle.name
        return [
            *lines,
            _FRAME_LINE,
            f"{name}_box boxes[8];",
            "int count;",
            f"{name}_detect(&context, &frame, {name.upper()}_MIN_SCORE, boxes, 8, &count);",
        ]
    if bundle.ends.sound:
        return [
            *lines,
            f"static {bundle.name}_listener listener;",
            f"{bundle.name}_listen(&context, &listener, pcm, count, on_step, NULL);",
        ]
    if bundle.ends.table and bundle.ends.table.window > 1:
        name, first = bundle.name, example_call(bundle)[1][0]
        lines.append(f"static {name}_window window;")
        lines.append(f"if (!{name}_window_add(&window, reading)) return; /* for each reading */")
        lines.append(f"const float *{first} = window.values;")
    elif bundle.ends.image:
        lines.append(_FRAME_LINE)
    return [*lines, f"dlq_status status = {example_call(bundle)[0]};"]


def summary(model: dlq.Model, out: Path) -> Outcome:
    bundle, profile = model.bundle, model.profile()
    accuracy, image = bundle.accuracy, bundle.ends.image
    floats = [
        layer
        for layer, node in zip(profile.layers, bundle.graph.nodes, strict=True)
        if node in bundle.graph.float_nodes
    ]
    facts = {
        "name": bundle.name,
        "out": str(out),
        "snr_db": min(accuracy.snr_db.values(), default=None),
        "calibrated": accuracy.basis != "synthetic",
        "accuracy": accuracy,
        "input_ranges": bundle.input_ranges,
        "image": image,
        "table": bundle.ends.table,
        "state_bytes": bundle.program.state_layout.bytes,
        "sound": bundle.ends.sound,
        "detect": bundle.ends.head and str(bundle.ends.head),
        "float_layers": [layer.name for layer in floats],
        "float_macs": sum(layer.macs for layer in floats),
        **{
            key: getattr(profile, key)
            for key in (
                "macs",
                "cycles",
                "flash_misses",
                "milliseconds",
                "milliseconds_with_stalls",
                "ram_bytes",
                "flash_bytes",
                "is_streamed",
            )
        },
        "verdict": bundle.verdict,
        "notes": bundle.notes,
    }

    def show() -> None:
        say(f"Wrote {bundle.name} to {out}")
        say(f"  Fit       {bundle.verdict.board}: {bundle.verdict.text}")
        streamed = ", streamed by rows" * profile.is_streamed
        say(f"            {profile.ram_bytes:,} bytes of RAM{streamed}")
        say(f"            about {profile.flash_bytes:,} bytes of flash")
        if layout := needed_partitions(bundle):
            table = out / partitions.FILE
            say(f"            {table} has room for it. In platformio.ini:")
            for line in layout.platformio_lines(table.resolve().as_posix()):
                say(f"              {line}")
        say(f"  Time      about {profile.milliseconds_with_stalls:.1f} ms on one core, modelled")
        say(f"            at {profile.clock_mhz} MHz with {profile.settings}")
        show_accuracy(
            accuracy, [layer.name for layer in floats], sum(layer.macs for layer in floats)
        )
        if image:
            mean, std = (",".join(f"{v:g}" for v in values) for values in (image.mean, image.std))
            fill = f" --fill {image.fill}" * bool(image.fill)
            say(
                f"  Image     {image.width}x{image.height}, --color {image.color} "
                f"--fit {image.fit}{fill} --mean {mean} --std {std}"
            )
        if state_bytes := bundle.program.state_layout.bytes:
            say(f"  State     {state_bytes:,} bytes of RAM are kept between calls, until a reset")
        if bundle.ends.table:
            say(f"  Features  {bundle.ends.table}")
        if bundle.ends.head:
            say(f"  Boxes     {bundle.ends.head}")
        if bundle.ends.sound:
            say(f"  Sound     {bundle.ends.sound}")
            size = listener_layout(bundle.ends.sound, bundle.graph.outputs)["bytes"]
            say(f"            Its listener takes {size:,} more bytes of RAM")
        if spotting := bundle.ends.sound and bundle.ends.sound.spotting:
            say(
                f"            It detects {spotting.word or 'a class'} when the mean of "
                f"{spotting.smoothing} scores passes {spotting.threshold:g}"
            )
        for note in bundle.notes:
            say("\n" + textwrap.fill(note, 100, break_on_hyphens=False))
        say("\nCall it from C:")
        say("\n".join(f"  {line}" for line in usage(bundle)))

    return Outcome(facts, show)


def _read_size(_: click.Context, __: click.Parameter, text: str | None) -> int | None:
    try:
        return None if text is None else parse_bytes(text)
    except DlqError as error:
        raise click.BadParameter(str(error)) from None


wasm_option = click.option(
    "--wasm", is_flag=True, help="Also build WebAssembly and its JavaScript loader, in DIR/wasm."
)
_INPUT_OPTIONS = (
    click.option(
        "--input-range", type=Numbers(2), metavar="LO,HI", help="The range of the input's values."
    ),
    click.option("--labels", type=PATH, metavar="FILE", help="Class names, one on each line."),
    click.option(
        "--mean", type=Numbers(), metavar="M[,M,M]", help="Subtracted from 0..255 pixels."
    ),
    click.option("--std", type=Numbers(), metavar="S[,S,S]", help="Divides the pixels after that."),
    click.option(
        "--color",
        type=click.Choice(COLORS),
        help="The model's channel order. [default: rgb or gray]",
    ),
    click.option(
        "--fit",
        type=click.Choice(FITS),
        help="How a picture meets the input's size. [default: stretch]",
    ),
)


def input_options(function: Callable[..., None]) -> Callable[..., None]:
    """What a model's inputs and classes mean."""
    function = table_options(function)
    for option in reversed(_INPUT_OPTIONS):
        function = option(function)
    return function


@click.command("quantize")
@click.argument("model", type=PATH)
@click.option("--out", type=PATH, required=True, metavar="DIR", help="The folder to write.")
@click.option(
    "--calibrate",
    type=PATH,
    metavar="DATA",
    help="Real samples: pictures, sounds, tables, .npy, .npz or a test_data_set_0 folder.",
)
@click.option(
    "--min-snr",
    type=float,
    metavar="DB",
    help="The least accuracy to accept. [default: 40; with --weights 8, that of ordinary int8]",
)
@click.option(
    "--ram-limit", callback=_read_size, metavar="96K", help="The largest arena to accept."
)
@click.option(
    "--no-stream",
    "stream",
    is_flag=True,
    flag_value=False,
    default=True,
    help="Run layer by layer, whatever RAM that takes.",
)
@click.option(
    "--no-prune",
    "prune",
    is_flag=True,
    flag_value=False,
    default=True,
    help="Keep channels that no output depends on.",
)
@click.option(
    "--board",
    type=click.Choice(list(BOARDS)),
    default=DEFAULT_BOARD,
    show_default=True,
    help="The board to fit.",
)
@click.option(
    "--psram", callback=_read_size, metavar="SIZE", help="The board's PSRAM, such as 8M, or 0."
)
@click.option(
    "--flash", callback=_read_size, metavar="SIZE", help="The board's whole flash, such as 16M."
)
@click.option(
    "--weights",
    type=click.Choice(WEIGHT_BITS),
    help="Bits for each stored weight. [default: 16, or 8 where the file has 8 or 16 do not fit]",
)
@click.option(
    "--fast-weights",
    callback=_read_size,
    metavar="SIZE",
    help="Keep up to this many bytes of the weights that matter most in internal RAM.",
)
@click.option(
    "--state", metavar="IN=OUT,...", help="Inputs and outputs that the model keeps between calls."
)
@click.option(
    "--audio",
    metavar="KIND[,KEY=VALUE...]",
    help="The features that the model hears: micro, logmel, mfcc or pcm. Such as micro,step=10.",
)
@click.option(
    "--detect",
    metavar="KIND[,KEY=VALUE...]",
    help="Decode boxes: fomo, yolo, ssd, yunet, fastestdet or blazeface.",
)
@click.option(
    "--fill",
    type=click.IntRange(0, 255),
    metavar="GREY",
    help="The margins of a fitted picture. [default: 114 for letterbox, 0 for pad]",
)
@input_options
@wasm_option
@click.option("--report", type=PATH, metavar="FILE.html", help="Also write a page on each layer.")
@model_options
@reporting
def command(model: Path, out: Path, report: Path | None, wasm: bool, **options: Any) -> Outcome:
    """Turn an ONNX or .tflite model into int16 C for the ESP32."""
    if report:
        check_destination(report, ".html")
    if wasm:
        wasm_compiler()  # refuse before the long work
    quantized = dlq.quantize(model, progress=progress, **options)
    save(quantized.bundle, out, quantized_wasm(quantized.bundle) if wasm else {})
    if report:
        quantized.report(report)
    return summary(quantized, out)

"""dlq demo"""

from pathlib import Path

import click
import numpy as np

from dlq.cli.common import PATH, Outcome, progress, reporting, say
from dlq.cli.evaluate import show_accuracy
from dlq.cli.quantize import summary
from dlq.cli.verify import show_checks
from dlq.demo import TEST_DIGITS, quantize_digits

_SHADES = " .:+#@"


@click.command("demo")
@click.option("--out", type=PATH, metavar="DIR", help="Keep the generated C here.")
@reporting
def command(out: Path | None) -> Outcome:
    """Quantize, check and run the bundled digit model."""
    progress("quantizing the bundled digit model")
    model = quantize_digits()
    if out:
        model.save(out)
    quantized = summary(model, out or Path("a temporary folder (keep it with --out DIR)"))
    checks = model.verify(TEST_DIGITS, cases=16, progress=progress)
    accuracy = model.evaluate(TEST_DIGITS)
    digit = np.load(TEST_DIGITS)["x"][0]
    scores = model.run(digit)["scores"][0]

    def show() -> None:
        quantized.show()
        say()
        show_checks(checks)
        say()
        show_accuracy(accuracy)
        for row in digit[::2]:
            say("".join(_SHADES[int(level) * len(_SHADES) // 256] for level in row).rstrip())
        say(f"The int16 model reads this as {scores.argmax()}, with score {scores.max():.3f}.")
        say("\nNext: dlq quantize YOUR_MODEL.onnx --out coeffs/ --calibrate YOUR_DATA")

    facts = {"quantize": quantized.facts, "verify": checks, "eval": accuracy}
    return Outcome(facts, show, checks.passed)

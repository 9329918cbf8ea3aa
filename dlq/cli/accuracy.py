"""The lines on accuracy in the summary of `dlq quantize`."""

from dlq.cli.common import say
from dlq.core.accuracy import Accuracy, Figures
from dlq.core.snr import EXACT_DB

_MOST_NAMED = 6


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more} more" * (more > 0)


def decibels(db: float) -> str:
    return "exact" if db >= EXACT_DB else f"{db:.1f} dB"


def _plainly(figures: Figures) -> str:
    if figures.largest_error is None:
        return "some values are not finite"
    error = f"off by at most {figures.largest_error:.2g}"
    if figures.is_in_pixels:
        return f"boxes and keypoints are {error} pixels"
    if figures.is_score:
        differs = f", and the top class differs in {figures.other_top_class} of {figures.samples}"
        return f"scores are {error}" + differs * (figures.other_top_class is not None)
    where = f"column {figures.worst_column}, the worst, is " * (figures.columns > 1)
    return f"{where}{error}" + f" in a spread of {figures.spread:.2g}" * bool(figures.spread)


def describe(figures: Figures, basis: str) -> str:
    """The error in the output's own units, then `basis`, then in dB."""
    if figures.is_constant:
        value = "zero" if figures.is_zero else "the same"
        return f"the float model's output is {value} in every sample, so it has no SNR"
    overall = f", and {decibels(figures.pooled_db)} over all values" * (
        figures.pooled_db != figures.judged_db
    )
    return f"{_plainly(figures)};{basis and basis + ':'} {decibels(figures.judged_db)}{overall}"


def show_accuracy(accuracy: Accuracy, floats: list[str], float_macs: int) -> None:
    basis = f" against float, on {accuracy.checked_count} {accuracy.basis} samples"
    ranked = sorted(accuracy.outputs.items(), key=lambda item: item[1].judged_db)
    constant = [item for item in ranked if item[1].is_constant]
    shown = [item for item in ranked if not item[1].is_constant][:1] + constant[:_MOST_NAMED]
    title = "Accuracy"
    for name, figures in shown:
        which = f"{name}{', the worst output' * (not figures.is_constant)}: " * (len(ranked) > 1)
        for line in (which + describe(figures, basis)).rsplit("; ", 1):
            say(f"  {title:10}{line}")
            title = ""
    if not shown:
        say("  Accuracy  unknown without real samples: use --calibrate or `dlq verify --data`")
    if accuracy.slower_samples:
        say(f"            {accuracy.slower_samples} of them left the ranges, and took longer")
    if accuracy.basis == "file":
        say("  Ranges    as the file states them, so no calibration data is needed")
    for mend in accuracy.mends:
        say(f"  Mended    {mend}")
    if floats:
        say(f"  Float     {_listed(floats)} ({float_macs:,} MACs)")
    if accuracy.kept_in_float:
        say(
            f"            {len(accuracy.kept_in_float)} of them for accuracy, which costs "
            f"{accuracy.extra_cycles:+,} cycles and, unstreamed, "
            f"{accuracy.extra_ram_bytes:+,} bytes of RAM"
        )

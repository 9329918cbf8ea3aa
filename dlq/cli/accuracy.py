"""The lines on accuracy in the summary of `dlq quantize`."""

from dlq.cli.common import say
from dlq.core.accuracy import Accuracy

_MOST_NAMED = 6


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more} more" * (more > 0)


def show_accuracy(accuracy: Accuracy, floats: list[str], float_macs: int) -> None:
    worst = ", for the worst output" * (len(accuracy.snr_db) > 1)
    say(
        f"  Accuracy  {min(accuracy.snr_db.values())} dB SNR against float{worst}, on "
        f"{accuracy.checked_count} {accuracy.basis} samples"
    )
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

"""dlq profile"""

from pathlib import Path

import click

import dlq
from dlq.chips.family import CHIPS
from dlq.cli.common import (
    PATH,
    Outcome,
    dimensions,
    engine_option,
    load_model,
    reporting,
    say,
    table,
)
from dlq.measure.profiling import LayerProfile, Profile
from dlq.solver.profiling import FloatProfile


def _row(layer: LayerProfile) -> list[object]:
    per_mac = f"{layer.cycles / layer.macs:.2f}" if layer.macs else ""
    row: list[object] = [
        layer.name,
        layer.kind,
        dimensions(layer.shape),
        layer.macs or "",
        layer.cycles,
        per_mac,
    ]
    row += [
        f"{layer.milliseconds_with_stalls:.2f}",
        layer.flash_misses,
        layer.weight_bytes or "",
        layer.ram_bytes or "",
    ]
    return row if layer.host_milliseconds is None else [*row, f"{layer.host_milliseconds:.3f}"]


def _show(profile: Profile) -> None:
    headings = [
        "Layer",
        "Kind",
        "Output",
        "MACs",
        "Cycles",
        "Per MAC",
        "ms",
        "Misses",
        "Weights",
        "RAM",
    ]
    table(
        headings + ["Host ms"] * (profile.host_milliseconds is not None), map(_row, profile.layers)
    )
    say(f"\nOn the {profile.engine} engine: {profile.method}.")
    say(f"Times include stalls, at {profile.clock_mhz} MHz with {profile.settings}.")
    say(f"One core      {profile.milliseconds_with_stalls:.1f} ms, for {profile.macs:,} MACs")
    say(f"{'Counted' if profile.engine == 'board' else 'Pipeline':13} {profile.cycles:,} cycles")
    if profile.engine != "board":
        say(f"Flash stalls  {profile.flash_stall_cycles:,} cycles, {profile.flash_misses:,} misses")
    if profile.psram_stall_cycles:
        say(f"PSRAM stalls  {profile.psram_stall_cycles:,} cycles")
    if profile.first_level_misses is not None:
        say(f"First cache   {profile.first_level_misses:,} misses, of unknown cost, left out")
    if CHIPS[profile.chip].cores > 1:
        say(
            f"Two cores     {profile.two_core_cycles:,} cycles, "
            f"{profile.cycles / profile.two_core_cycles:.2f} times as fast"
        )
    stack = f", and {profile.stack_bytes:,} of stack" if profile.stack_bytes else ""
    say(f"RAM           {profile.ram_bytes:,} bytes{stack}")
    say(
        f"Flash         {profile.flash_bytes:,} bytes, of which "
        f"{profile.iram_bytes:,} run from IRAM"
    )
    if profile.host_milliseconds is not None:
        say(f"This machine  {profile.host_milliseconds:.3f} ms, measured")


def _show_float(profile: FloatProfile) -> None:
    variants = [profile, *filter(None, [profile.unfused])]
    for each in variants:
        say("With fusion:" if each.is_fused else "Without fusion:")
        table(
            ["Layer", "Kind", "Output", "MACs", "Host us"],
            (
                [
                    t.name,
                    t.kind,
                    dimensions(t.shape),
                    t.macs or "",
                    f"{1000 * t.host_milliseconds:,.3f}",
                ]
                for t in each.layers
            ),
        )
        say()
    say(f"On the {profile.engine} engine: {profile.method}.")
    for each in variants:
        say(
            f"{'Fused' if each.is_fused else 'Unfused':8} {1000 * each.host_milliseconds:,.3f} us "
            f"in {len(each.layers)} layers, with a workspace of {each.ram_bytes:,} bytes"
        )


@click.command("profile")
@click.argument("folder", type=PATH, metavar="DIR")
@engine_option(
    None,
    "python estimates, emulator meters, board counts, and host also times this machine. "
    "[default: python for int16, host for float code]",
)
@reporting
def command(folder: Path, on: str | None, port: str | None) -> Outcome:
    """Show each layer's cycles, time and memory."""
    model = load_model(folder, None, port)
    if isinstance(model, dlq.GeneratedModel):
        times = model.profile(on or "host")
        return Outcome(times, lambda: _show_float(times))
    profile = model.profile(on or "python", port)
    return Outcome(profile, lambda: _show(profile))

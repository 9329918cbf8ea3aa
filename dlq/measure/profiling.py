"""Time and memory for each layer: estimated, or measured on an engine."""

from dataclasses import dataclass, replace

from dlq.core.bundle import Bundle
from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.emit.self_test import expected_self_test
from dlq.engines.board import BoardEngine
from dlq.engines.emulator import EmulatorEngine
from dlq.engines.host import HostEngine
from dlq.schedule import footprint
from dlq.schedule.estimate import Timing, estimate


@dataclass(frozen=True)
class LayerProfile:
    name: str
    kind: str
    shape: tuple[int, int, int]
    exponent: int | None
    macs: int
    weight_bytes: int
    ram_bytes: int  # its output's buffer
    cycles: int
    two_core_cycles: int
    flash_misses: int
    milliseconds: float  # of the pipeline alone
    milliseconds_with_stalls: float
    host_milliseconds: float | None = None


@dataclass(frozen=True)
class Profile:
    engine: str
    method: str
    chip: str
    clock_mhz: int
    unit: str  # what `cycles` counts
    settings: str  # of flash, PSRAM and the cache, which the stalls assume
    macs: int
    cycles: int  # on one core; modelled and without flash stalls, except on a board
    two_core_cycles: int
    flash_misses: int
    flash_stall_cycles: int
    psram_stall_cycles: int
    milliseconds: float
    milliseconds_with_stalls: float
    ram_bytes: int  # the arena, .data and .bss
    flash_bytes: int
    constant_bytes: int
    iram_bytes: int
    is_streamed: bool
    layers: list[LayerProfile]
    stack_bytes: int | None = None
    first_level_misses: int | None = None  # on the P4. What one costs is unknown
    host_milliseconds: float | None = None


def _profile(bundle: Bundle, timing: Timing, cycles: int, misses: int, stalls: int) -> Profile:
    program, chip, layers = bundle.program, bundle.program.chip, []
    for number, (node, call) in enumerate(zip(bundle.graph.nodes, program.calls, strict=True)):
        tensor, home = bundle.graph.tensors[node.output], program.homes.get(node.output)
        layers.append(
            LayerProfile(
                *(node.name, node.op.kind, tensor.shape, tensor.exponent),
                *(call.macs, call.constant_bytes, home.bytes if home else 0),
                timing.cycles[number],
                timing.two_core_cycles[number],
                timing.flash_misses[number],
                chip.milliseconds(timing.cycles[number]),
                chip.milliseconds(timing.cycles[number] + timing.stalls[number]),
            )
        )
    is_in_psram = program.plan.psram_blocks or program.plan.is_copied
    in_flash = program.cache.stall_cycles(misses) if is_in_psram else stalls
    return Profile(
        engine="python",
        method="modelled cycles, estimated by the cost model",
        chip=chip.name,
        unit="modelled cycles",
        settings=program.cache.settings(bool(is_in_psram)),
        clock_mhz=chip.clock_hz // 1_000_000,
        macs=sum(layer.macs for layer in layers),
        cycles=cycles,
        two_core_cycles=cycles - sum(timing.cycles) + sum(timing.two_core_cycles),
        flash_misses=misses,
        flash_stall_cycles=in_flash,
        psram_stall_cycles=stalls - in_flash,
        milliseconds=chip.milliseconds(cycles),
        milliseconds_with_stalls=chip.milliseconds(cycles + stalls),
        ram_bytes=program.plan.arena_bytes
        + program.state_layout.bytes
        + footprint.static_ram_bytes(program),
        flash_bytes=footprint.flash_bytes(program),
        constant_bytes=footprint.constant_bytes(program),
        iram_bytes=footprint.code_bytes(program).iram,
        is_streamed=program.plan.is_streamed,
        layers=layers,
    )


def estimated_profile(bundle: Bundle) -> Profile:
    timing = estimate(bundle.program)
    return _profile(
        bundle, timing, sum(timing.cycles), sum(timing.flash_misses), sum(timing.stalls)
    )


def _test_inputs(bundle: Bundle) -> list[Array]:
    return expected_self_test(bundle.program, bundle.ends.image, bundle.input_ranges).inputs


def host_profile(bundle: Bundle, engine: HostEngine) -> Profile:
    """The chip's figures are still estimates."""
    estimated = estimated_profile(bundle)
    seconds = engine.time_layers(_test_inputs(bundle))
    pairs = zip(estimated.layers, seconds, strict=True)
    layers = [replace(layer, host_milliseconds=1000 * time) for layer, time in pairs]
    return replace(
        estimated, engine=engine.name, layers=layers, host_milliseconds=1000 * sum(seconds)
    )


def board_profile(bundle: Bundle, engine: BoardEngine) -> Profile:
    """The chip's counts include its flash stalls. The number of misses is still an estimate."""
    inputs = _test_inputs(bundle)
    engine.require_self_test()
    one, two = (engine.on_cores(count).time_sample(inputs) for count in (1, 2))
    misses = estimate(bundle.program).flash_misses
    counted = _profile(bundle, Timing(one, two, misses, [0] * len(one)), sum(one), sum(misses), 0)
    return replace(
        counted,
        engine=engine.name,
        method="the chip's cycle counter, flash stalls included; misses and memory are estimates",
        unit="cycles",
        flash_stall_cycles=0,
        psram_stall_cycles=0,
        settings="the board's own settings",
    )


def metered_profile(bundle: Bundle, engine: EmulatorEngine) -> Profile:
    """Totals are metered around NAME_self_test, and layers in a run of their own."""
    inputs, image = _test_inputs(bundle), bundle.ends.image
    timing = engine.time_layers(inputs, image.exact_frame(inputs[image.port]) if image else None)
    run, sizes, cache = engine.self_test_run, engine.footprint(), engine.machine.cache
    if not run.passed:
        raise DlqError(f"{bundle.name}_self_test fails on the emulator; run `dlq verify`")
    return replace(
        _profile(
            bundle,
            timing,
            run.reading.cycles,
            run.reading.flash_misses,
            run.reading.stall_cycles(cache),
        ),
        first_level_misses=run.reading.first_level_misses if cache.first_level else None,
        engine=engine.name,
        method=engine.machine.method,
        ram_bytes=bundle.program.plan.arena_bytes
        + bundle.program.state_layout.bytes
        + sizes.static_ram_bytes,
        flash_bytes=sizes.flash_bytes,
        constant_bytes=sizes.constant_bytes or footprint.constant_bytes(bundle.program),
        iram_bytes=sizes.iram_bytes,
        stack_bytes=run.stack_bytes,
    )

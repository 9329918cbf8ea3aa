"""Random networks through the whole path: onnxruntime, the reference, the planner and C."""

import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import dlq
from dlq.core import interpreter
from dlq.measure.oracle import Oracle
from dlq.measure.verifying import first_difference
from dlq.pipeline.importing import import_model
from dlq.pipeline.options import ModelOptions
from tests.support import run_on_host
from tests.support.programs import GUARDED_RUN
from tests.support.random_graphs import ALL_LAYERS, TALL_NETWORKS, networks, planned, random_inputs


@settings(max_examples=300)
@given(networks(ALL_LAYERS, st.integers(1, 8)), st.booleans())
def test_the_float_graph_equals_onnxruntime(network, fuse):
    net, outputs = network
    with tempfile.TemporaryDirectory() as work:
        imported = import_model(net.save(Path(work), *outputs), ModelOptions(fuse=fuse))
    inputs = [random_inputs(net, 2)]
    expected = Oracle(imported.onnx, imported.graph).run(inputs)
    for truth, actual in zip(expected, interpreter.run(imported.graph, inputs), strict=True):
        np.testing.assert_allclose(actual, truth, rtol=0, atol=2e-4 * max(np.abs(truth).max(), 1))


@settings(max_examples=40)
@given(networks(ALL_LAYERS, st.integers(1, 8)), st.booleans())
def test_quantized_graphs_are_accurate_and_bit_exact(network, fuse):
    net, outputs = network
    data = random_inputs(net, 24)
    with tempfile.TemporaryDirectory() as work:
        model = dlq.quantize(net.save(Path(work), *outputs), calibrate=data, fuse=fuse, min_snr=30)
        model.save(Path(work, "out"))
        result = dlq.load(Path(work, "out")).verify(data, on="host")
    assert result.failures == []
    assert result.engines[0].samples == len(data)


@settings(max_examples=80)
@given(TALL_NETWORKS, st.floats(0, 1))
def test_plans_hold_their_limit_and_never_overlap(network, share):
    model, limit, _ = planned(network, share)
    plan = model.bundle.program.plan
    assert plan.peak_bytes <= plan.arena_bytes <= limit
    for a in plan.buffers:
        assert a.offset % 4 == a.block_offset % 4 == 0
        assert a.offset + a.bytes <= plan.arena_bytes
        assert a.block_offset + a.bytes <= plan.block_bytes[a.block]
    for a, b in combinations(plan.buffers, 2):
        if any(p <= s and r <= q for p, q in a.spans for r, s in b.spans):
            assert not -a.bytes < a.offset - b.offset < b.bytes
            assert a.block != b.block or not -a.bytes < a.block_offset - b.block_offset < b.bytes


@settings(max_examples=50)
@given(TALL_NETWORKS, st.sampled_from([0, 0, 0.3, 0.7]), st.booleans())
def test_streamed_plans_give_the_same_bits_in_garbage(network, share, two_cores):
    model, _, inputs = planned(network, share)
    engine = model.host(two_cores=two_cores, in_blocks=two_cores)
    assert first_difference(model.bundle.graph, inputs, engine.trace(inputs)) is None


@settings(max_examples=10)
@given(TALL_NETWORKS)
def test_streamed_plans_run_clean_under_sanitizers(network):
    model, _, _ = planned(network, 0)
    with tempfile.TemporaryDirectory() as work:
        assert run_on_host(GUARDED_RUN, model.folder, Path(work)) == "clean\n"

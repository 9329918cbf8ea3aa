"""model.dlq has a written schema, and a stored plan is checked before it is used."""

import dataclasses
import json

import pytest

import dlq
from dlq.chips import mac16
from dlq.core.stored import STORED, stored
from dlq.folder import records
from dlq.schedule.checking import is_plan_valid
from tests.support import run_on_host
from tests.support.networks import Network
from tests.support.programs import TWO_CORE_SELF_TEST
from tests.support.schema import SNAPSHOT, current_schema


def test_the_schema_is_as_written():
    """After a change on purpose, follow docs/developers/stored-format.md."""
    assert current_schema() == json.loads(SNAPSHOT.read_text())


def test_a_class_may_be_renamed_and_its_name_used_again(digits, monkeypatch):
    fields = [field.name for field in dataclasses.fields(STORED["Step"])]
    renamed = dataclasses.make_dataclass(
        "Stage", fields, bases=(STORED["Step"],), frozen=True, eq=False
    )
    monkeypatch.setitem(STORED, "Step", renamed)
    monkeypatch.setitem(STORED, "WindowOperator", dataclasses.make_dataclass("Window", []))
    packed = (digits.folder / records.FILE).read_bytes()
    bundle = records.unpack(packed)
    assert isinstance(bundle.program.plan.steps[0], renamed)
    assert records.pack(bundle) == packed


def test_a_stored_name_is_taken_once():
    with pytest.raises(TypeError, match="both stored as 'Window'"):
        stored("Window")(dataclasses.make_dataclass("Other", []))


def three_convolutions(folder, **options):
    net = Network()
    x = net.conv(net.conv(net.conv(net.picture(16, 8, 32), 16, 3), 16, 3), 16, 3)
    dlq.quantize(net.save(folder, x), input_range=(-1, 1), **options).save(folder / "out")
    return folder / "out"


def test_a_plan_that_no_longer_holds_is_made_again_in_the_same_ram(tmp_path, monkeypatch):
    folder = three_convolutions(tmp_path)
    arena = dlq.load(folder).bundle.program.plan.arena_bytes
    monkeypatch.setattr(mac16, "_STRIP_BYTES", 2 * mac16._STRIP_BYTES)
    assert not is_plan_valid(records.unpack((folder / records.FILE).read_bytes()).program)

    dlq.load(folder).save(folder)
    program = records.unpack((folder / records.FILE).read_bytes()).program
    assert is_plan_valid(program)
    assert program.plan.arena_bytes <= arena
    assert run_on_host(TWO_CORE_SELF_TEST.replace("NAME", "net"), folder, tmp_path) == "passed\n"


def test_slower_kernels_keep_a_model_within_its_ram(tmp_path, monkeypatch):
    net, folder = Network(), tmp_path / "out"
    path = net.save(tmp_path, net.conv(net.picture(8, 1, 6), kernel=5))
    with monkeypatch.context() as before_planes:
        before_planes.setattr(mac16, "_has_planes", lambda conv: False)
        model = dlq.quantize(path, input_range=(-1, 1))
        model.save(folder)
    dlq.load(folder).save(folder)
    assert dlq.load(folder).bundle.program.plan == model.bundle.program.plan
    assert run_on_host(TWO_CORE_SELF_TEST.replace("NAME", "net"), folder, tmp_path) == "passed\n"


def test_a_plan_that_needs_more_ram_today_gets_the_least(tmp_path, monkeypatch):
    folder = three_convolutions(tmp_path, ram_limit="13K")
    monkeypatch.setattr(mac16, "_STRIP_BYTES", 8 * mac16._STRIP_BYTES)
    dlq.load(folder).save(folder)
    model = dlq.load(folder)
    assert model.bundle.program.plan.is_streamed
    assert model.verify(on="host").failures == []

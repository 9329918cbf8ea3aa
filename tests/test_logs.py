"""Logs as firmware prints them give their readings, or a refusal that names the line."""

import numpy as np
import pytest

import dlq
from tests.support import Net
from tests.support.reported import reported

READINGS = np.random.default_rng(0).normal(size=(30, 3)).round(2)
BOOT = [
    "ets Jun  8 2016 00:22:57",
    "rst:0x1 (POWERON_RESET),boot:0x13 (SPI_FAST_FLASH_BOOT)",
    "configsip: 0, SPIWP:0xee",
    "mode:DIO, clock div:2",
    "load:0x3fff0030,len:1184",
    "load:0x40078000,len:13232",
    "load:0x40080400,len:3028",
    "I (29) boot: ESP-IDF v5.1 2nd stage bootloader",
    "I (61) boot:  0 nvs              WiFi data        01 02 00009000 00006000",
    "I (300) imu: sampling at 100 Hz",
    "Started!",
]
FORMS = [
    "ax:{},ay:{},az:{}",
    "ax:{}\tay:{}\taz:{}",
    "ax={} ay={} az={}",
    "ax = {}; ay = {}; az = {}",
    "Accel X: {}, Y: {}, Z: {} m/s^2",
    "Temp: {} \xb0C | Hum: {}% | PM2.5 (ug/m3): {}",
    "accel: {}, {}, {}",
    "accel[g]: ({}, {}, {})",
    "[{}, {}, {}]",
    '{{"ax": {}, "ay": {}, "az": {}}}',
    '{{"t": {n}00, "acc": [{}, {}, {}], "label": "idle"}}',
    "time:12:00:{n:02} ax:{} ay:{} az:{}",
    "I (1{n}0) imu: {},{},{}",
    "I (1{n}0) imu: {} {} {}",
    '"I (1{n}0) imu: {}","{}","{}"',
    " I (1{n}0)\xa0imu: {},{},{}",
    "I (12:00:{n:02}.000) imu: {};{};{}",
    "\x1b[0;32mI (1{n}0) imu: x={} y={} z={}\x1b[0m",
    "12:00:{n:02}.123 -> ax:{},ay:{},az:{}",
    "12:00:{n:02}.123 > I (1{n}0) imu: {},{},{}",
    "[2025-01-02 12:00:{n:02}.123] {},{},{}",
    "[  1{n}0][I][main.cpp:42] loop(): {},{},{}",
    "[12:00:{n:02}][D][imu:077]: x={}, y={}, z={}",
]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    net = Net()
    path = net.save(tmp_path_factory.mktemp("logs"), net.Mul(net.input(1, 3), 2.0))
    return dlq.quantize(path, input_range=(-4, 4))


def lines_of(form):
    return [form.format(*row, n=n) for n, row in enumerate(READINGS)]


def read(model, folder, lines, **options):
    (folder / "log.txt").write_text("\r\n".join(lines), encoding="utf-8", newline="")
    (doubled,) = model.run(folder / "log.txt", **options).values()
    return doubled / 2


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_its_readings(model, tmp_path, form):
    np.testing.assert_allclose(read(model, tmp_path, lines_of(form)), READINGS, atol=1e-3)


@pytest.mark.parametrize("form", ["ax:{},ay:{},az:{}", "I (1{n}0) imu: {},{},{}"])
def test_other_messages_are_skipped(model, tmp_path, form):
    lines = lines_of(form)
    lines[20:20] = ["W (900) wifi: retry 2 of 5", "Calibrating..."]
    np.testing.assert_allclose(read(model, tmp_path, BOOT + lines), READINGS, atol=1e-3)


@pytest.mark.parametrize(
    "lines",
    [
        lines_of("ax:{},ay:{},az:{}"),
        lines_of("{n}00 ax:{} ay:{} az:{}"),
        ["I (9) imu: ax,ay,az", *lines_of("I (1{n}0) imu: {},{},{}")],
    ],
)
def test_names_choose_the_columns(model, tmp_path, lines):
    found = read(model, tmp_path, lines, columns="az,ax,ay", csv=tmp_path / "out.csv")
    np.testing.assert_allclose(found, READINGS[:, [2, 0, 1]], atol=1e-3)
    assert "ax,ay,az,predicted" in (tmp_path / "out.csv").read_text()


@pytest.mark.parametrize(
    ("form", "damaged"),
    [
        ("ax:{},ay:{},az:{}", "ax:1,ay:2"),
        ("ax:{},ay:{},az:{}", "ay:1,ax:2,az:3"),
        ("ax:{},ay:{},az:{}", "ax:1,ay:2,azax:1,ay:2,az:3"),
        ("ax:{},ay:{},az:{}", "ax:nan,ay:nan,az:nan"),
        ("ax:{},ay:{},az:{}", "ax:,ay:,az:"),
        ("ax:{},ay:{},az:{}", "ax:1.2.3,ay:2,az:3"),
        ("ax:{},ay:{},az:{}", "ax:0x10,ay:2,az:3"),
        ("a: {} V, b: {} V, c: {} V", "a: 900 mV, b: 2 V, c: 3 V"),
        ("I (1{n}0) imu: {},{},{}", "I (120) imu: 1,2"),
        ("I (1{n}0) imu: {},{},{}", "I (120) imu: nan,nan,nan"),
        ("I (1{n}0) imu: {},{},{}", "0) imu: 1,2,3"),
    ],
)
def test_a_damaged_reading_is_named(model, tmp_path, form, damaged):
    lines = lines_of(form)
    lines[11] = damaged
    with pytest.raises(dlq.DlqError, match="row 12"):
        read(model, tmp_path, lines)


@pytest.mark.parametrize(
    "forms",
    [
        ("accel: {},{},{}", "gyro: {},{},{}"),
        ("I (1{n}0) accel: {},{},{}", "I (1{n}0) gyro: {},{},{}"),
        (">ax:{0}", ">ay:{1}", ">az:{2}"),
    ],
)
def test_a_sample_on_several_lines_is_refused(model, tmp_path, forms):
    lines = [line for sample in zip(*map(lines_of, forms), strict=True) for line in sample]
    with pytest.raises(dlq.DlqError, match="two kinds of readings"):
        read(model, tmp_path, lines)


def test_decimal_commas_make_no_columns(model, tmp_path):
    lines = [line.replace(".", ",") for line in lines_of("a: {:.2f} b: {:.2f} c: {:.2f}")]
    np.testing.assert_allclose(read(model, tmp_path, lines), READINGS, atol=1e-3)


@pytest.mark.parametrize("case", ["serial_plotter_log", "esp_log_prefix"])
def test_reported_logs(shared, tmp_path, case):
    path, data = reported(case, tmp_path)
    (doubled,) = dlq.quantize(path, calibrate=data).run(data).values()
    lines = (data / "log.csv").read_text().splitlines()
    numbers = [[float(cell.split(":")[-1]) for cell in line.split(",")] for line in lines]
    np.testing.assert_allclose(doubled, 2 * np.array(numbers), atol=2e-3)


def test_a_first_line_may_be_cut_but_not_altered(model, tmp_path):
    first, *lines = lines_of("ax:{},ay:{},az:{}")
    for cut in range(1, len(first)):
        assert len(read(model, tmp_path, [first[cut:], *lines])) == len(lines)
    with pytest.raises(dlq.DlqError, match="row 1:"):
        read(model, tmp_path, [first.upper(), *lines])

"""Tables of readings: each variant gives the clean table's samples, or a message on the cause."""

import csv

import numpy as np
import pytest

import dlq
from dlq.data import tables
from tests.support import Net, cli, cli_json, run_on_host

RANDOM = np.random.default_rng(0)
X = np.round(RANDOM.normal(size=(40, 3)) * [30, 2, 0.5] + [1000, 0, 0], 2)
WEIGHTS = np.array([[0.01, 0, -0.01], [0.2, -0.3, 0], [0, 1, -1]])
NAMES = ["low", "mid", "high"]
CLASSES = ((X - [1000, 0, 0]) @ WEIGHTS).argmax(1)
HEADER = ["p", "temp", "h", "label"]
ROWS = [[*map(str, x), NAMES[c]] for x, c in zip(X, CLASSES, strict=True)]


def text_of(rows, delimiter=",", end="\n"):
    return "".join(delimiter.join(map(str, row)) + end for row in rows)


def write(folder, text, name="table.csv"):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(text.encode())
    return folder / name


def with_first(name, cell, header=True):
    return text_of([[name, *HEADER]] * header + [[cell(i), *row] for i, row in enumerate(ROWS)])


def with_cell(row, column, cell, header=True):
    rows = [list(each) for each in ROWS]
    rows[row][column] = cell
    return text_of([HEADER] * header + rows)


def samples_of(model, data, **options):
    samples = model._samples(model._open(data, options))
    return samples.read(samples.indices)[0]


CLEAN = text_of([HEADER, *ROWS])
VARIANTS = {
    "clean": CLEAN,
    "decimal commas": text_of([HEADER, *ROWS], ";").replace(".", ","),
    "semicolons": text_of([HEADER, *ROWS], ";"),
    "tabs": text_of([HEADER, *ROWS], "\t"),
    "tabs and decimal commas": text_of([HEADER, *ROWS], "\t").replace(".", ","),
    "spaces": text_of([HEADER, *ROWS], "  "),
    "padded": text_of([HEADER, *ROWS], " , "),
    "quoted commas": text_of([f'"{c}"'.replace(".", ",") for c in r] for r in [HEADER, *ROWS]),
    "thousands": text_of([HEADER, *([f'"{float(r[0]):,}"', *r[1:]] for r in ROWS)]),
    "French": text_of([HEADER, *([f"{float(r[0]):_}", *r[1:]] for r in ROWS)], ";").translate(
        {95: 0xA0, 46: 44}
    ),
    "Windows": "\ufeff" + text_of([HEADER, *ROWS], end="\r\n"),
    "titles": "My log, day 2\nRate,50\n\n" + CLEAN,
    "padded title": "My log,,,\n,,,\n" + CLEAN,
    "units": text_of([HEADER, ["(hPa)", "[C]", "(%)", ""], *ROWS]),
    "no header": text_of(ROWS),
    "title alone": "My log\n" + text_of(ROWS),
    "numpy header": "# " + CLEAN,
    "pandas numbers": text_of([[0, 1, 2, "label"], *ROWS]),
    "empty rows": text_of([HEADER, *ROWS], end="\n\n,,,\n  \n"),
    "trailing delimiter": text_of([HEADER, *ROWS], end=",\n"),
    "header again": text_of([HEADER, *ROWS[:9], HEADER, *ROWS[9:]]),
    "time": with_first("Time (ms)", lambda i: 20 * i),
    "time in another tongue": with_first("Zeit", lambda i: 0.02 * i),
    "dates": with_first("when", lambda i: f"2024-01-02 10:00:{i:02}"),
    "time with no header": with_first("", lambda i: 1000 + 20 * i, header=False),
    "shuffled index": with_first("", lambda i: 7 * i % 40),
    "index with no header": with_first("", lambda i: i, header=False),
    "serial monitor": "".join(f"12:00:01.123 -> {line}\n" for line in CLEAN.splitlines()),
    "label first": text_of([row[-1], *row[:-1]] for row in [HEADER, *ROWS]),
    "class numbers first": text_of([c, *row[:3]] for row, c in zip(ROWS, CLASSES, strict=True)),
    "numbers as labels": text_of([*row[:3], c] for row, c in zip(ROWS, CLASSES, strict=True)),
}


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    net = Net()
    scores = net.Softmax(net.MatMul(net.Sub(net.input(1, 3), np.array([1000.0, 0, 0])), WEIGHTS))
    return net.save(tmp_path_factory.mktemp("net"), scores)


@pytest.fixture(scope="module")
def forgetful(network):
    """It has seen no table."""
    return dlq.quantize(network, calibrate=X, labels=NAMES)


@pytest.fixture(scope="module")
def model(network):
    table = write(network.parent, CLEAN)
    dlq.quantize(network, calibrate=table, labels=NAMES).save(network.parent / "out")
    return dlq.load(network.parent / "out")


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_give_the_clean_samples_and_labels(model, forgetful, tmp_path, variant):
    path = write(tmp_path, VARIANTS[variant])
    for each in (model, forgetful):
        assert np.array_equal(samples_of(each, path), np.float32(X))
        assert each.evaluate(path).float_top1 == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (with_cell(5, 1, ""), "row 7, column 2 ('temp'): the cell is empty"),
        (with_cell(5, 2, "oops"), "row 7, column 3 ('h'): 'oops'"),
        (with_cell(39, 0, "nan"), "row 41, column 1 ('p'): 'nan'"),
        (with_cell(0, 1, "1_0"), "row 2, column 2 ('temp'): '1_0'"),
        (with_cell(0, 1, "err", header=False), "row 1, column 2: 'err'"),
        (with_cell(0, 0, "", header=False), "row 1, column 1: the cell is empty"),
        (with_cell(3, 3, ""), "row 5, column 4 ('label'): the cell is empty"),
        (with_cell(3, 1, "1,5"), "row 5, column 5: the row has 5 cells"),
        (with_cell(3, 3, '"low'), "check its quotes"),
        (text_of([HEADER, ["err"] * 4, *ROWS]), "row 2, column 1 ('p'): 'err'"),
        (CLEAN + "1001.5,0.", "row 42, column 3 ('h'): the row ends"),
        (with_first("id", str) + "Total,1,2,3,low\n", "row 42: 'Total' is no reading"),
        (text_of([HEADER, *[["1,013", "2,500", "1", "low"]] * 4], "\t"), "separator of thousands"),
        (text_of([HEADER, *[["1.013", "2,5", "1", "low"]] * 4], ";"), "row 2, column 1 ('p')"),
        (text_of([HEADER, *([r[0], f"{r[1]} C", *r[2:]] for r in ROWS)]), "row 2, column 2"),
        (text_of([*row[:3], "4.5"] for row in ROWS), "--target 4"),
        (text_of([1 + i % 2, *row[:2], i % 3] for i, row in enumerate(ROWS)), "--target 4 or"),
        (text_of(row[1:] for row in [HEADER, *ROWS]), "2 columns of readings (temp,h)"),
        (text_of(row[:3] for row in [HEADER, *ROWS]), "Name it with --target"),
        ("0,1,2\n3,4,5\n6,7,8\n", "row 1: this may be a header"),
        ("p\n1,5\n2,25\n3,5\n", "commas may be decimal marks"),
        (text_of([HEADER]), "no rows of numbers"),
        ("\n\n", "is empty"),
    ],
    ids=lambda value: value[:24],
)
def test_what_cannot_be_read_is_named(forgetful, tmp_path, text, cause):
    with pytest.raises(dlq.DlqError) as refusal:
        forgetful.evaluate(write(tmp_path, text))
    assert cause in str(refusal.value)


def test_labels_that_look_like_headings_lose_no_row(forgetful, tmp_path):
    for first in (["no"], ["gesture"] * 9):
        labels = first + ["yes"] * (len(X) - len(first))
        path = write(tmp_path, text_of([*x, label] for x, label in zip(X, labels, strict=True)))
        assert np.array_equal(samples_of(forgetful, path), np.float32(X))


def test_a_bad_cell_that_nothing_uses_is_no_obstacle(model, tmp_path):
    assert len(*model.run(write(tmp_path, with_cell(3, 3, ""))).values()) == len(X)


def test_columns_are_chosen_by_name_or_number_and_remembered(network, model, tmp_path):
    order = [["note", "H", "label", "P", "extra", "temp"]]
    order += [["x", h, label, p, i % 7, temp] for i, (p, temp, h, label) in enumerate(ROWS)]
    shuffled, bare = write(tmp_path, text_of(order)), write(tmp_path, text_of(order[1:]), "b.csv")
    assert np.array_equal(samples_of(model, shuffled), np.float32(X))
    for columns in ("4,6,2", [4, "temp", "h"]):
        chosen = dlq.quantize(network, calibrate=shuffled, columns=columns, labels=NAMES)
        assert chosen.evaluate(bare).float_top1 == 1
    with pytest.raises(dlq.DlqError, match="does not show where P, temp, H are"):
        chosen.run(write(tmp_path, text_of(ROWS)))
    with pytest.raises(dlq.DlqError, match=r"no column 'temp'.*give --columns"):
        model.run(write(tmp_path, CLEAN.replace("temp", "other")))
    assert np.array_equal(samples_of(model, tmp_path / "table.csv", columns="1-3"), np.float32(X))
    with pytest.raises(dlq.DlqError, match="count up from 1"):
        model.run(shuffled, columns="0,1,2")
    with pytest.raises(dlq.DlqError, match="are for tables"):
        model.run(X, columns="1-3")


@pytest.fixture(scope="module")
def regression(tmp_path_factory):
    folder, net = tmp_path_factory.mktemp("regression"), Net()
    path = net.save(folder, net.MatMul(net.input(1, 2), np.array([[2.0, 0], [1, -50]]), name="out"))
    exact = X[:, 1:] @ [[2.0, 0], [1, -50]]
    errors = np.tile([[0.5, 3], [-1.5, -3]], (20, 1))
    rows = [["temp", "h", "u", "v"], *np.hstack([X[:, 1:], exact + errors])]
    return path, write(folder, text_of(rows))


@pytest.mark.parametrize("command", ["quantize", "generate"])
def test_regression_through_every_command(regression, tmp_path, command):
    (path, table), out = regression, tmp_path / "out"
    calibration = ["--calibrate", table, "--target", "u,v"] * (command == "quantize")
    cli_json(command, path, "--out", out, *calibration)
    options = ["--target", "u,v"] * (command == "generate")
    u, v = cli_json("eval", out, table, "--csv", tmp_path / "each.csv", *options)["outputs"]
    for figures, expected in ((u, [1, 1.25**0.5, 1.5]), (v, [3, 3, 3])):
        for kind, tolerance in (("", 0.05), ("float_", 1e-4)):
            found = [figures[kind + name] for name in ("mae", "rmse", "max_error")]
            np.testing.assert_allclose(found, expected, atol=tolerance)
    assert "Largest error" in cli("eval", out, table, *options).stdout
    assert len((tmp_path / "each.csv").read_text().splitlines()) == 41
    assert cli_json("verify", out, "--data", table, "--on", "host", *options)["passed"]

    german = write(tmp_path, table.read_text().replace(",", ";").replace(".", ","))
    cli_json("run", out, german, "--csv", tmp_path / "run.csv", "--columns", "temp,h")
    rows = list(csv.DictReader((tmp_path / "run.csv").read_text().splitlines(), delimiter=";"))
    assert [row["h"] for row in rows] == [str(h).replace(".", ",") for h in X[:, 2]]
    predicted = [float(row["predicted out[1]"].replace(",", ".")) for row in rows]
    np.testing.assert_allclose(predicted, -50 * X[:, 2], atol=0.01 * np.std(50 * X[:, 2]))
    assert (
        "also an input"
        in cli_json("run", out, german, "--csv", german, *options, status=1)["error"]
    )


def test_eval_counts_bad_statuses_and_run_names_the_row(tmp_path):
    net, level = Net(), np.linspace(-1, 1, 64)
    path = net.save(tmp_path, net.MatMul(net.input(1, 2), np.array([[1.0], [-1.0]])))
    alike = np.transpose([level, level + np.sin(40 * level) / 200])
    dlq.quantize(path, calibrate=alike, min_snr=10).save(out := tmp_path / "out")
    table = write(
        tmp_path, "a,b,target\n0.5,0.5,0.25\n3e4,-3e4,2\n1e9,0,0\n-3e4,3e4,-2\n0,0,0.25\n"
    )
    for engine in ("python", "host"):
        facts = cli_json("eval", out, table, "--on", engine)
        assert (facts["samples"], facts["saturated"], facts["out_of_range"]) == (5, 2, 1)
        assert facts["outputs"][0]["max_error"] == pytest.approx(0.25, abs=1e-3)
        error = cli_json("run", out, table, "--on", engine, status=1)["error"]
        assert error.startswith("row 3 of") and "DLQ_ERROR_SATURATED" in error
    assert "2 samples saturated" in cli("eval", out, table).stdout


def test_a_sample_with_a_bad_status_counts_as_wrong(model):
    result = model.evaluate({"x": np.vstack([X[:3], [[1e9, 0, 0]]]), "y": [*CLASSES[:3], 0]})
    assert (result.top1, result.float_top1, result.out_of_range) == (0.75, 1, 1)
    assert np.sum(result.confusion) == 3


SERIES = np.round(RANDOM.uniform(-1, 1, (60, 2)), 3)
RUNS = {"up": SERIES[:23], "down": SERIES[23:26], "left": SERIES[26:]}


def windowed(folder, shape, **options):
    net, size = Net(), np.prod(shape)
    weights = np.random.default_rng(1).normal(size=(size, 3))
    path = net.save(folder, net.MatMul(net.Flatten(net.input(1, *shape)), weights))
    rows = [[*row, name] for name, run in RUNS.items() for row in run]
    table = write(folder, text_of([["a x", 'b*/"y', "label"], *rows]))
    return dlq.quantize(path, calibrate=table, labels=list(RUNS), **options), table


def windows_of(runs, hop):
    return np.float32([run[i : i + 5] for run in runs for i in range(0, len(run) - 4, hop)])


@pytest.mark.parametrize("shape", [(5, 2), (2, 5), (10,)])
@pytest.mark.parametrize("hop", [2, 5, 7])
def test_windows_in_python_and_in_c(tmp_path, monkeypatch, shape, hop):
    monkeypatch.setattr(tables, "_CHUNK_CELLS", 1)
    monkeypatch.setattr(tables, "_LEAST_CHUNK_ROWS", 7)  # windows and labels span chunks
    options = {"window": 5} if shape == (10,) else {}
    model, table = windowed(tmp_path, shape, hop=None if hop == 5 else hop, **options)

    def expected(runs):
        windows = windows_of(runs, hop)
        return (windows.swapaxes(1, 2) if shape == (2, 5) else windows).reshape(-1, *shape)

    assert np.array_equal(samples_of(model, table), expected(RUNS.values()))
    readings = ", ".join(f"{{{a}f, {b}f}}" for a, b in SERIES)
    source = f"""
        #include <stdio.h>
        #include "net.h"
        static const float series[][2] = {{{readings}}};
        int main(void) {{
            static net_window window;
            const char *names[] = NET_FEATURE_NAMES;
            printf("%s|%s|", names[NET_FEATURE_A_X], names[NET_FEATURE_B_Y]);
            printf("%d\\n", NET_FEATURE_COUNT);
            for (int t = 0; t < {len(SERIES)}; t++)
                if (net_window_add(&window, series[t]))
                    for (int i = 0; i < NET_INPUT_X_SIZE; i++) printf("%.9g\\n", window.values[i]);
        }}"""
    names, *values = run_on_host(source, model.folder, tmp_path).splitlines()
    assert names == 'a x|b*/"y|2'
    assert np.array_equal(np.float32(values), expected([SERIES]).ravel())


def test_a_file_for_each_class(tmp_path):
    model, table = windowed(tmp_path, (5, 2), hop=3)
    for name, run in RUNS.items():
        write(tmp_path, text_of(run), f"files/{name}.csv")
        write(tmp_path / "files", "", ".DS_Store")
        (tmp_path / "folders").mkdir(exist_ok=True)
        write(tmp_path / "folders", text_of(run[:, ::-1], "\t"), f"{name}/take 1.tsv")
    assert model.evaluate(tmp_path / "files").confusion == model.evaluate(table).confusion
    swapped = model.evaluate(tmp_path / "folders", columns="2,1")
    assert swapped.confusion == model.evaluate(table).confusion

    for name, run in RUNS.items():  # a column that is left over is no label
        write(
            tmp_path, text_of([*row, i % 3, 0.5] for i, row in enumerate(run)), f"wider/{name}.csv"
        )
    wider = model.evaluate(tmp_path / "wider", columns="1,2")
    assert wider.confusion == model.evaluate(table).confusion

    model.run(tmp_path / "files", csv=tmp_path / "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    ends = [i for i, row in enumerate(rows) if row["predicted"]]
    assert ends == [*range(3 + 4, 3 + 34, 3), *range(37 + 4, 60, 3)]  # down, left, up
    with pytest.raises(dlq.DlqError, match="no recording has that many"):
        model.run(tmp_path / "files" / "down.csv")


def test_a_flat_input_asks_for_its_window(tmp_path):
    with pytest.raises(dlq.DlqError, match="give --window 5"):
        windowed(tmp_path, (10,))
    with pytest.raises(dlq.DlqError, match="do not suit"):
        windowed(tmp_path, (2, 5, 3), window=15)


def test_inputs_are_matched_by_name_and_states_need_no_column(tmp_path):
    net = Net()
    total = net.Sub(net.Relu(net.input(1, 1, name="b")), net.input(1, 1, name="a"))
    table = write(tmp_path, "a,z,b\n-1,0,2\n3,1,4\n")
    (outputs,) = dlq.quantize(net.save(tmp_path, total), calibrate=table).run(table).values()
    np.testing.assert_allclose(outputs, [[3], [1]], atol=0.01)

    net = Net()
    state = net.Tanh(net.Add(net.input(1, 2), net.input(1, 2, name="state")), name="state_out")
    model = dlq.quantize(net.save(tmp_path, state), calibrate=write(tmp_path, text_of(SERIES)))
    assert len(model.table.features) == 2
    np.testing.assert_allclose(model.run(table)["state_out"][0], np.tanh(SERIES[0]), atol=0.01)


def test_the_window_helper_needs_no_table(tmp_path):
    net = Net()
    model = dlq.quantize(net.save(tmp_path, net.Relu(net.input(1, 10))), window=5, hop=1)
    assert "#define NET_HOP 1" in (model.folder / "src" / "net.h").read_text()
    assert np.array_equal(
        samples_of(model, write(tmp_path, text_of(SERIES))), windows_of([SERIES], 1).reshape(-1, 10)
    )

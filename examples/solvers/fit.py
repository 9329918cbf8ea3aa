"""Fits the four example networks, and writes them as ONNX: `python fit.py FOLDER`.

Each function repeats the physics of the solver that has its name.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser


def save(path, graph, **weights):
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> network {graph}')
    for name, values in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(np.float32(values), name))
    onnx.save(model, path)


def ridge(features, targets, penalty):
    gram = features.T @ features
    return np.linalg.solve(gram + penalty * np.eye(len(gram)), features.T @ targets)


def fit_perceptron(path, x, target, hidden, random):
    """One layer of tanh, by Levenberg-Marquardt on a sample of the rows."""
    chosen = random.choice(len(x), 2000, replace=False)
    x, target = np.c_[x[chosen], np.ones(len(chosen))], target[chosen]

    def forward(flat):
        first, second = flat[: -hidden - 1].reshape(-1, hidden), flat[-hidden - 1 :]
        units = np.tanh(x @ first)
        return first, second, units, target - units @ second[:-1] - second[-1]

    flat, damping = random.normal(0, 0.3, (x.shape[1] + 1) * hidden + 1), 1.0
    for _ in range(120):
        first, second, units, error = forward(flat)
        slopes = x[:, :, None] * ((1 - units**2) * second[:-1])[:, None]
        tried = flat + ridge(np.c_[slopes.reshape(len(x), -1), units, x[:, -1]], error, damping)
        is_better = np.sum(forward(tried)[3] ** 2) < np.sum(error**2)
        flat, damping = (tried, max(damping / 3, 1e-4)) if is_better else (flat, damping * 4)
    first, second = forward(flat)[:2]
    graph = f"""(float[1, {x.shape[1] - 1}] stencil) => (float[1, 1] result) {{
        sums = Gemm(stencil, w1, b1)
        units = Tanh(sums)
        result = Gemm(units, w2, b2)
    }}"""
    save(path, graph, w1=first[:-1], b1=first[-1], w2=second[:-1, None], b2=second[-1:])


def burgers(path, random, fine=512, coarse=32, viscosity=0.02, dt=0.001):
    """From four coarse cells, what the coarse flux between the middle two lacks."""

    def flux(u):
        right = np.roll(u, -1, 1)
        return (u + right) ** 2 / 8 - viscosity * (right - u) * u.shape[1] / (2 * np.pi)

    x, ratio = (np.arange(fine) + 0.5) * 2 * np.pi / fine, fine // coarse
    u = random.uniform(-0.4, 0.4, (24, 1)) + sum(
        random.uniform(0, 1.2 / k, (24, 1)) * np.sin(k * x + random.uniform(0, 7, (24, 1)))
        for k in (1, 2, 3)
    )
    stencils, lacks = [], []
    for step in range(2500):
        fluxes = flux(u)
        if step % 50 == 0:
            means = u.reshape(len(u), coarse, ratio).mean(2)
            stencils.append(np.stack([np.roll(means, -i, 1).ravel() for i in (-1, 0, 1, 2)], 1))
            lacks.append((fluxes[:, ratio - 1 :: ratio] - flux(means)).ravel())
        u = u - dt * (fluxes - np.roll(fluxes, 1, 1)) * fine / (2 * np.pi)
    fit_perceptron(path, np.concatenate(stencils), np.concatenate(lacks), 16, random)


def reaction(path, random, size=32, diffusion=0.01, rate=0.02, substeps=10):
    """From a 3x3 patch of an Allen-Cahn field, its centre's change over ten small steps."""
    waves = np.fft.fftfreq(size) ** 2
    noise = np.fft.fft2(random.normal(size=(4, size, size)))
    u = np.fft.ifft2(noise * np.exp(-120 * (waves + waves[:, None]))).real
    u *= random.uniform(0.3, 1, (4, 1, 1)) / np.abs(u).max()
    patches, changes = [], []
    for _ in range(40):
        before = u
        for _ in range(substeps):
            around = sum(np.roll(u, shift, axis) for shift in (-1, 1) for axis in (1, 2))
            u = u + diffusion * (around - 4 * u) + rate * (u - u**3)
        shifts = [(-dy, -dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1)]
        patches.append(np.stack([np.roll(before, shift, (1, 2)).ravel() for shift in shifts], 1))
        changes.append((u - before).ravel())
    fit_perceptron(path, np.concatenate(patches), np.concatenate(changes), 10, random)


def viscoelastic(path, random, hidden=24, runs=32, steps=400):
    """From a strain and a GRU's state, a stress with memory. Only the last layer is fitted."""
    weights, recurrent, bias = (np.zeros((3, hidden, n)) for n in (1, hidden, 1))
    bias[0, :, 0] = np.linspace(-4, 4, hidden)  # each unit forgets at its own pace
    weights[2, :, 0] = random.uniform(0.8, 1.2, hidden)
    recurrent[2] = random.normal(0, 0.01, (hidden, hidden))

    sizes, paces = random.uniform(-0.8, 0.8, (2, runs)), random.uniform(0.01, 0.3, (2, runs))
    state, fast, slow, states, stresses = np.zeros((runs, hidden)), 0, 0, [], []
    for step in range(1, steps + 1):
        strain = np.sum(sizes * np.sin(paces * step), 0)
        keep, reset = 1 / (1 + np.exp(-bias[:2, :, 0]))
        new = np.tanh(strain[:, None] * weights[2, :, 0] + (reset * state) @ recurrent[2].T)
        state = (1 - keep) * new + keep * state
        elastic = np.tanh(strain)
        fast, slow = fast + 0.2 * (elastic - fast), slow + 0.03 * (elastic - slow)
        states.append(state)
        stresses.append(elastic - 0.5 * fast - 0.3 * slow)
    graph = f"""(float[1, 1, 1] strain, float[1, 1, {hidden}] state)
        => (float[1, 1, 1] stress, float[1, 1, {hidden}] state_after) {{
        every, state_after = GRU<hidden_size = {hidden}>(strain, w, r, b, "", state)
        stress = MatMul(state_after, readout)
    }}"""
    save(
        path,
        graph,
        w=weights.reshape(1, -1, 1),
        r=recurrent.reshape(1, -1, hidden),
        b=np.c_[bias.reshape(1, -1), np.zeros((1, 3 * hidden))],
        readout=ridge(np.concatenate(states), np.concatenate(stresses), 1e-3)[:, None],
    )


def poisson(path, random, size=64, coarse=16, count=1000):
    """From a whole source field, its potential: pool, one dense layer, and enlarge again."""
    angles = np.arange(1, size + 1) * np.pi / (size + 1)
    modes = np.sin(np.outer(angles, np.arange(1, size + 1)))
    stiffness = (2 - 2 * np.cos(angles)) * (size + 1) ** 2
    stiffness = stiffness + stiffness[:, None]
    spectra = random.normal(size=(count, size, size)) / stiffness**0.75

    def pooled(spectra):
        fields = (modes @ spectra @ modes.T).reshape(count, coarse, -1, coarse, size // coarse)
        return fields.mean((2, 4)).reshape(count, -1)

    graph = f"""(float[1, 1, {size}, {size}] source) => (float[1, 1, {size}, {size}] potential)
        <int64[4] small = {{1, 1, {coarse}, {coarse}}}, int64[4] full = {{1, 1, {size}, {size}}}> {{
        pooled = AveragePool<kernel_shape = [4, 4], strides = [4, 4]>(source)
        flat = Flatten(pooled)
        solved = MatMul(flat, inverse)
        field = Reshape(solved, small)
        potential = Resize<mode = "linear">(field, "", "", full)
    }}"""
    save(path, graph, inverse=ridge(pooled(spectra), pooled(spectra / stiffness), 1e-6))


if __name__ == "__main__":
    for fit in (burgers, reaction, viscoelastic, poisson):
        fit(Path(sys.argv[1], f"{fit.__name__}.onnx"), np.random.default_rng(0))

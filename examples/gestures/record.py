"""Makes up what a serial logger would record from an accelerometer at 50 Hz, in g."""

from pathlib import Path

import numpy as np

RATE = 50
random = np.random.default_rng(0)


def perform(gesture, seconds):
    """Rows of ax, ay and az."""
    phase = 2 * np.pi * np.arange(seconds * RATE) / RATE * random.uniform(0.8, 1.2)
    phase += random.uniform(0, 2 * np.pi)
    still = np.zeros_like(phase)
    motion = {
        "rest": [still, still, still],
        "shake": [1.5 * np.sin(4 * phase), still, still],
        "circle": [0.6 * np.cos(1.5 * phase), 0.6 * np.sin(1.5 * phase), still],
    }[gesture]
    noise = random.normal(0, 0.05, (len(phase), 3))
    return np.transpose(motion) * random.uniform(0.7, 1.3) + [0, 0, 1] + noise


def record(path, rounds):
    lines = ["time_ms,ax,ay,az,label"]
    for gesture in ["rest", "shake", "circle"] * rounds:
        for x, y, z in perform(gesture, seconds=4):
            lines.append(f"{len(lines) * 1000 // RATE},{x:.3f},{y:.3f},{z:.3f},{gesture}")
    path.write_text("\n".join(lines) + "\n")


Path("data").mkdir(exist_ok=True)
record(Path("data/train.csv"), rounds=20)
record(Path("data/test.csv"), rounds=5)

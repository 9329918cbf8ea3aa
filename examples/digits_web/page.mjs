import { load } from "./wasm/digits.mjs";

// MNIST's digits fill 20 of 28 pixels, and their strokes are about 2.5 wide.
const SIDE = 112, FILLED = 80, STROKE = 10, PEN = 18;

const find = (id) => document.getElementById(id);
const pad = find("pad"), answer = find("answer");
const framed = new OffscreenCanvas(SIDE, SIDE).getContext("2d", { willReadFrequently: true });

const model = await load().catch((error) => {
  answer.textContent = error.message;
  throw error;
});
const rows = model.labels.map((label) => {
  const row = find("row").content.firstElementChild.cloneNode(true);
  row.firstElementChild.textContent = row.querySelector("progress").ariaLabel = label;
  return find("scores").appendChild(row);
});

let strokes = [];
const open = new Map(); // each pointer that is down, and its stroke

function paint(context, width, place = (point) => point) {
  context.fillRect(0, 0, context.canvas.width, context.canvas.height);
  Object.assign(context, { strokeStyle: "#fff", lineWidth: width, lineCap: "round", lineJoin: "round" });
  for (const stroke of strokes) {
    const points = stroke.map(place);
    context.beginPath();
    context.moveTo(points[0][0] - 0.01, points[0][1]); // so that a tap leaves a dot
    for (const point of points) context.lineTo(...point);
    context.stroke();
  }
}

// Scales and centres the drawing as the training digits were.
function framedImage() {
  const points = strokes.flat();
  const spans = [0, 1].map((axis) => points.map((point) => point[axis]));
  const [lows, highs] = [Math.min, Math.max].map((end) => spans.map((span) => end(...span)));
  const scale = (FILLED - STROKE) / Math.max(highs[0] - lows[0], highs[1] - lows[1], PEN);
  paint(framed, STROKE, (point) =>
    point.map((value, axis) => SIDE / 2 + scale * (value - (lows[axis] + highs[axis]) / 2)));
  return framed.getImageData(0, 0, SIDE, SIDE);
}

function update() {
  paint(pad.getContext("2d"), PEN);
  const scores = strokes.length ? model.runImage(framedImage()).scores : [];
  const best = scores.indexOf(Math.max(...scores));
  rows.forEach((row, number) => {
    row.classList.toggle("best", number === best);
    row.querySelector("progress").value = scores[number] ?? 0;
    row.querySelector("output").value = scores[number]?.toFixed(3) ?? "";
  });
  answer.textContent = best < 0 ? "Draw with mouse or finger" : `It reads ${model.labels[best]}`;
}

function extend(event) {
  if (!open.has(event.pointerId)) return;
  const zoom = pad.width / pad.clientWidth;
  const inside = (value) => Math.min(Math.max(value * zoom, 0), pad.width);
  open.get(event.pointerId).push([inside(event.offsetX), inside(event.offsetY)]);
  update();
}

pad.onpointerdown = (event) => {
  if (event.button !== 0) return;
  pad.setPointerCapture(event.pointerId);
  strokes.push([]);
  open.set(event.pointerId, strokes.at(-1));
  extend(event);
};
pad.onpointermove = extend;
// Else Chromium takes a brisk stroke for a fling, and spends the next tap on stopping it.
pad.addEventListener("touchstart", (event) => event.preventDefault(), { passive: false });
pad.onpointerup = pad.onpointercancel = (event) => open.delete(event.pointerId);
find("clear").onclick = () => {
  strokes = [];
  update();
};
update();

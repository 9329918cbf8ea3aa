/* The live page, as a raw string: GCC has them in C too. */
/* clang-format off */
static const char live_page_html[] = R"html(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>Faces</title>
<style>
  body { max-width: 800px; margin: auto; padding: 0 1rem; background: #16181c; color: #eee;
         font: 1rem/1.4 system-ui, sans-serif; }
  h1 { margin: .5rem 0 0; font-size: 1.5rem; }
  #status { margin: 0 0 .3rem; min-height: 2.8em; overflow-wrap: anywhere; }
  canvas { display: block; max-width: 100%; max-height: calc(100vh - 7rem); background: #000; }
  .stale { opacity: 0.3; }
</style>
<h1>Faces</h1>
<p id="status">Connecting</p>
<canvas width="800" height="600" role="img" aria-label="The camera's picture"></canvas>
<script type="module">
const view = document.querySelector("canvas"), pen = view.getContext("2d");
const status = document.querySelector("#status");

function picture(rgb565, width, height) {
  const image = new ImageData(width, height);
  for (let i = 0; i < width * height; i++) {
    const word = rgb565[2 * i] << 8 | rgb565[2 * i + 1];
    image.data[4 * i] = (word >> 11) * 255 / 31;
    image.data[4 * i + 1] = (word >> 5 & 63) * 255 / 63;
    image.data[4 * i + 2] = (word & 31) * 255 / 31;
    image.data[4 * i + 3] = 255;
  }
  return createImageBitmap(image);
}

// On a plate of its own, inside the picture, and as large on a phone as on a desk.
function caption(text, left, top, bottom) {
  const size = 15 * view.width / view.clientWidth, pad = size / 4, height = size + 2 * pad;
  pen.font = `bold ${size}px sans-serif`;
  pen.textBaseline = "middle";
  const width = Math.min(pen.measureText(text).width + 2 * pad, view.width);
  const x = Math.max(Math.min(left, view.width - width), 0);
  const y = Math.min(top >= height + 2 ? top - height - 2 : bottom + 2, view.height - height);
  pen.fillStyle = "#000";
  pen.fillRect(x, y, width, height);
  pen.fillStyle = "#fff";
  pen.fillText(text, x + pad, y + height / 2, width - 2 * pad);
}

async function draw({pixels, width, height, faces}) {
  const bitmap = await picture(pixels, width, height), zoom = view.width / width;
  view.height = height * zoom;
  pen.drawImage(bitmap, 0, 0, view.width, view.height);
  bitmap.close();
  pen.strokeStyle = pen.fillStyle = "#3ddc84";
  pen.lineWidth = 4;
  for (const {box, landmarks} of faces) {
    pen.strokeRect(...box.map(length => length * zoom));
    for (const [x, y] of landmarks) pen.fillRect(x * zoom - 2, y * zoom - 2, 4, 4);
  }
  for (const {score, name, too_far, box: [left, top, , tall]} of faces) {
    const text = too_far ? "too far" : name === undefined ? score.toFixed(2) : name ?? "stranger";
    caption(text, left * zoom - 2, top * zoom, (top + tall) * zoom);
  }
}

function summary({faces, ms, enrolling}) {
  const names = faces.map(face => face.name).filter(Boolean).join(", ");
  return `${faces.length} face${faces.length == 1 ? "" : "s"} in ${ms} ms${names && ": " + names}` +
    (enrolling ? `. Waiting to enrol: ${enrolling}` : "");
}

const pause = ms => new Promise(resume => setTimeout(resume, ms));
let seen = 0;

async function nextFrame() {
  const path = location.pathname.replace(/\/?$/, "/frame");
  try {
    for (const start = Date.now(); Date.now() - start < 30000; await pause(50)) {
      const reply = await fetch(`${path}?seen=${seen}`, {signal: AbortSignal.timeout(10000)});
      if (reply.status == 404) return {error: "the board has another key now"};
      if (reply.status == 204) continue;
      const bytes = new Uint8Array(await reply.arrayBuffer()), end = bytes.indexOf(10);
      const report = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
      seen = reply.headers.get("Frame-Number");
      return {...report, pixels: bytes.subarray(end + 1)};
    }
    return {error: "the board answers, but has no new frame"};
  } catch {
    return {error: "the board does not answer"};
  }
}

for (;;) {
  const frame = await nextFrame();
  view.classList.toggle("stale", Boolean(frame.error));
  if (!frame.error) await draw(frame);
  status.textContent = frame.error ? `No picture: ${frame.error}. Trying again.` : summary(frame);
  if (frame.error) await pause(1000);
}
</script>
</html>
)html";

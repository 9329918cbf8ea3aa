/* The live page, as a raw string: GCC has them in C too. */
/* clang-format off */
static const char live_page_html[] = R"html(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>Faces</title>
<style>
  body { max-width: 800px; margin: auto; padding: 1rem; background: #16181c; color: #eee;
         font: 1rem system-ui, sans-serif; }
  canvas { width: 100%; background: #000; }
  .stale { opacity: 0.3; }
</style>
<h1>Faces</h1>
<canvas width="800" height="600" role="img" aria-label="The camera's picture"></canvas>
<p id="status">Connecting</p>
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

function mark({score, name, box, landmarks}, zoom) {
  const [left, top, width, height] = box.map(length => length * zoom);
  pen.strokeStyle = pen.fillStyle = "#3ddc84";
  pen.lineWidth = 4;
  pen.font = "bold 20px sans-serif";
  pen.strokeRect(left, top, width, height);
  const label = name === undefined ? score.toFixed(2) : name ?? "stranger";
  pen.fillText(label, Math.max(left, 0), Math.max(top - 8, 20));
  for (const [x, y] of landmarks) pen.fillRect(x * zoom - 2, y * zoom - 2, 4, 4);
}

async function fetchFrame() {
  try {
    const reply = await fetch(location.pathname + "/frame", {signal: AbortSignal.timeout(10000)});
    const bytes = new Uint8Array(await reply.arrayBuffer()), end = bytes.indexOf(10);
    const report = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
    return {...report, pixels: bytes.subarray(end + 1)};
  } catch {
    return {error: "the board does not answer"};
  }
}

for (;;) {
  const {error, pixels, width, height, ms, faces} = await fetchFrame();
  view.classList.toggle("stale", Boolean(error));
  if (error) {
    status.textContent = `No picture: ${error}. Trying again.`;
    await new Promise(resume => setTimeout(resume, 1000));
    continue;
  }
  const bitmap = await picture(pixels, width, height), zoom = view.width / width;
  view.height = height * zoom;
  pen.drawImage(bitmap, 0, 0, view.width, view.height);
  bitmap.close();
  for (const face of faces) mark(face, zoom);
  const names = faces.map(face => face.name).filter(Boolean).join(", ");
  status.textContent =
    `${faces.length} face${faces.length == 1 ? "" : "s"} in ${ms} ms${names && ": " + names}`;
}
</script>
</html>
)html";

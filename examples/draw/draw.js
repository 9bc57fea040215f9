const LOAD_SECONDS = 30;

const [canvas, output, button, input, note, scores] = ['canvas', 'output', 'button', 'input', '#note', '#scores'].map(
  (selector) => document.querySelector(selector),
);
const pen = canvas.getContext('2d', { willReadFrequently: true });
Object.assign(pen, { lineWidth: 14, lineCap: 'round', lineJoin: 'round', fillStyle: 'white' });

let model;
/** The one pointer that is drawing, and its last point. */
let stroke;
let hasInk = false;
/** A chosen file, and its pixels. The model reads these at their own size, and the canvas only shows them. */
let picture;
/** Counts changes of the drawing, so that a late answer to an earlier one is dropped. */
let version = 0;

async function loadModel() {
  const [{ createPredictor }, response] = await Promise.all([import('./runtime.js'), fetch('model.safetensors')]);
  // The server keeps the weights if the runtime cannot run them, or if a proxy stands in between.
  if ([403, 501].includes(response.status)) return serverModel();
  if (!response.ok) throw new Error(`model.safetensors gave status ${response.status}`);
  const predictor = await createPredictor(await response.arrayBuffer());
  const read = async () => (await predictor.predict(picture?.pixels ?? pixelsOf(pen)))[0];
  return { classes: predictor.classes, read };
}

async function serverModel() {
  const read = async () => {
    const body = picture?.file ?? (await new Promise((resolve) => canvas.toBlob(resolve)));
    return (await fetch('predict', { method: 'POST', body })).json();
  };
  return { classes: await (await fetch('classes')).json(), read };
}

function pixelsOf(context) {
  return context.getImageData(0, 0, context.canvas.width, context.canvas.height);
}

function say(text, isMessage = true) {
  output.textContent = text;
  output.classList.toggle('message', isMessage);
  note.textContent = '';
  scores.replaceChildren();
}

function tableOf({ class: best, probabilities }) {
  const table = document.createElement('table');
  for (const [index, name] of model.classes.entries()) {
    const row = table.insertRow();
    row.classList.toggle('best', name === best);
    row.append(Object.assign(document.createElement('th'), { scope: 'row', textContent: name }));
    row.insertCell().append(Object.assign(document.createElement('meter'), { value: probabilities[index] }));
    row.insertCell().textContent = `${(100 * probabilities[index]).toFixed(1)}%`;
  }
  return table;
}

async function showAnswer() {
  const asked = ++version;
  if (!model) return;
  if (!hasInk && !picture) return say('Ready');
  const answer = await model.read().catch((error) => ({ error: error.message }));
  if (asked !== version) return;
  if (answer.error !== undefined) return say(answer.error);
  say(answer.class, false);
  if (answer.unfamiliar) note.textContent = 'This is unlike the training images, so the answer may mean little.';
  else if (answer.warning) note.textContent = 'This was read as one character. Leave more space between characters.';
  scores.replaceChildren(...(answer.characters ?? [answer]).map(tableOf));
}

function clear() {
  pen.fillRect(0, 0, canvas.width, canvas.height);
  hasInk = false;
  picture = undefined;
  showAnswer();
}

function startAgain() {
  input.value = '';
  clear();
}

async function choose(file) {
  const bitmap = await createImageBitmap(file).catch(() => undefined);
  clear();
  if (!bitmap) return say(`The browser cannot read ${file.name} as a picture. Choose a PNG, JPEG or WebP file.`);
  const whole = new OffscreenCanvas(bitmap.width, bitmap.height).getContext('2d');
  whole.drawImage(bitmap, 0, 0);
  picture = { file, pixels: pixelsOf(whole) };
  const scale = Math.min(canvas.width / bitmap.width, canvas.height / bitmap.height);
  const [width, height] = [bitmap.width * scale, bitmap.height * scale];
  pen.drawImage(bitmap, (canvas.width - width) / 2, (canvas.height - height) / 2, width, height);
  showAnswer();
}

function drawTo({ offsetX, offsetY }) {
  const point = [offsetX, offsetY].map((offset) => (offset * canvas.width) / canvas.clientWidth);
  pen.beginPath();
  pen.moveTo(...(stroke.last ?? point));
  pen.lineTo(...point);
  pen.stroke();
  stroke.last = point;
  hasInk = true;
}

canvas.addEventListener('pointerdown', (event) => {
  if (stroke || event.button !== 0) return;
  if (picture) startAgain();
  stroke = { pointerId: event.pointerId };
  canvas.setPointerCapture(event.pointerId);
  drawTo(event);
});
canvas.addEventListener('pointermove', (event) => {
  // The main button may be released while another is still held.
  if (event.pointerId === stroke?.pointerId && event.buttons & 1) drawTo(event);
});
for (const type of ['pointerup', 'pointercancel', 'lostpointercapture']) {
  canvas.addEventListener(type, (event) => {
    if (event.pointerId !== stroke?.pointerId) return;
    stroke = undefined;
    showAnswer();
  });
}
button.addEventListener('click', startAgain);
input.addEventListener('change', () => input.files[0] && choose(input.files[0]));
clear();

const timer = setTimeout(
  () => say(`The model has not arrived in ${LOAD_SECONDS} seconds. Reload the page.`),
  1000 * LOAD_SECONDS,
);
try {
  model = await loadModel();
  showAnswer();
} catch (error) {
  say(`Cannot load the model (${error.message}). Check that the server is running, and reload the page.`);
}
clearTimeout(timer);

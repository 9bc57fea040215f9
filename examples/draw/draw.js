import { preparePicture } from 'mnist-train/pictures';

const { tf } = globalThis;
const [canvas, output, button] = ['canvas', 'output', 'button'].map((tag) => document.querySelector(tag));
const pen = canvas.getContext('2d', { willReadFrequently: true });
Object.assign(pen, { lineWidth: 14, lineCap: 'round', lineJoin: 'round', fillStyle: 'white' });

// For one small image at a time, the CPU backend answers sooner than WebGL can start.
await tf.setBackend('cpu');
const model = await tf.loadLayersModel('model/model.json').catch((error) => {
  output.textContent = 'No model. Export one into examples/draw/model.';
  throw error;
});
const { classes, mnistTrain } = model.getUserDefinedMetadata();

function read() {
  const marks = preparePicture(pen.getImageData(0, 0, canvas.width, canvas.height), mnistTrain, { several: true });
  const classOf = (pixels) => model.predict(tf.tensor(pixels, [1, ...model.inputs[0].shape.slice(1)])).argMax(1);
  return marks.map((pixels) => classes[tf.tidy(() => classOf(pixels).dataSync()[0])]).join('');
}

function clear() {
  pen.fillRect(0, 0, canvas.width, canvas.height);
  output.textContent = 'Ready';
}

function drawTo({ offsetX, offsetY }) {
  const scale = canvas.width / canvas.clientWidth;
  pen.lineTo(offsetX * scale, offsetY * scale);
  pen.stroke();
}

canvas.addEventListener('pointerdown', (event) => {
  canvas.setPointerCapture(event.pointerId);
  pen.beginPath();
  drawTo(event);
});
canvas.addEventListener('pointermove', (event) => canvas.hasPointerCapture(event.pointerId) && drawTo(event));
canvas.addEventListener('pointerup', (event) => {
  drawTo(event);
  try {
    output.textContent = read();
  } catch (error) {
    output.textContent = error.message;
  }
});
button.addEventListener('click', clear);
clear();

// Prints the seconds in which 50 concurrent pictures of 280 x 280 are answered, loading the model included.
// Usage: node bench/requests.js loadModel|predict LIBRARY RUN [drawings|photos]
import { pathToFileURL } from 'node:url';
import sharp from 'sharp';

const [call, library, run, kind] = process.argv.slice(2);
const { loadModel, predict } = await import(pathToFileURL(library));
const drawing = (slant) =>
  `<svg xmlns="http://www.w3.org/2000/svg" width="280" height="280"><rect width="280" height="280" fill="white"/>
  <path d="M80 60H200L${90 + slant} 230" fill="none" stroke="black" stroke-width="16"/></svg>`;
const noise = { type: 'gaussian', mean: 220, sigma: 6 };
const paper = { input: { create: { width: 280, height: 280, channels: 3, noise } }, blend: 'multiply' };
const pictures = [];
for (let slant = 0; slant < 50; slant++) {
  const picture = sharp(Buffer.from(drawing(slant)));
  pictures.push(await (kind === 'photos' ? picture.composite([paper]).jpeg() : picture.png()).toBuffer());
}

const started = performance.now();
const model = call === 'loadModel' ? await loadModel(run) : { predict: (picture) => predict(run, picture) };
const answers = await Promise.all(pictures.map((picture) => model.predict(picture)));
console.log((performance.now() - started) / 1000);
await model.close?.();
if (answers.flat().some(({ error }) => error)) throw new Error('A picture was not answered.');

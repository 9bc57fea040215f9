import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { json } from 'node:stream/consumers';
import { predict } from 'mnist-train';
import sharp from 'sharp';
import { expect, onTestFinished, test } from 'vitest';
import { BatchQueue } from '#src/cli/serve/batch-queue.js';
import { AREA, digit, grey, onPage, sharedRun } from '../engine/inference/support.js';
import { CHROMIUM, launchBrowser } from '../plugins/rerun/browser.js';
import { runCommand, startCommand } from '../support/command.js';
import { describeWithTool } from '../support/outside-tool.js';

const run = sharedRun({ backend: 'native', epochs: 2 });
const SEVEN = await grey(digit(0)).png().toBuffer();

async function serve(...flags: string[]) {
  const command = startCommand(['serve', run.dir, '--port', '0', ...flags]);
  const [url] = await command.printed(/http:\/\/127\.0\.0\.1:\d+\//);
  const post = async (body, query = '') => {
    const response = await fetch(`${url}predict${query}`, { method: 'POST', body, duplex: 'half' });
    return { status: response.status, ...(await response.json()) };
  };
  /** A request that the server has accepted, and whose body is still to come. */
  const begin = async () => {
    const sending = request(`${url}predict`, { method: 'POST', headers: { expect: '100-continue' } });
    const answer = once(sending, 'response').then(async ([it]) => ({ status: it.statusCode, ...(await json(it)) }));
    await once(sending, 'continue');
    return { sending, answer };
  };
  return { ...command, url, post, begin };
}

const refusal = (status: number, message: RegExp) => ({ status, error: expect.stringMatching(message) });

test('answers concurrent pictures as predict does, and names what is wrong with a request', async () => {
  const { url, post } = await serve();
  const line = Uint8Array.from(
    { length: 2 * AREA },
    (_, at) => digit(Math.floor(at / 28) % 2)[28 * Math.floor(at / 56) + (at % 28)],
  );
  const pictures = await Promise.all([
    ...Array.from({ length: 20 }, (_, index) => grey(digit(index)).png().toBuffer()),
    grey(new Uint8Array(AREA)).png().toBuffer(),
    grey(line, 56).png().toBuffer(),
    grey(await onPage(digit(3), 200, [400, 300]), 400)
      .negate()
      .jpeg()
      .toBuffer(),
  ]);
  const expected = JSON.parse(JSON.stringify(await predict(run.dir, pictures)));
  expect(expected.slice(20)).toMatchObject([
    { error: expect.stringMatching(/blank/) },
    { class: '72' },
    { class: '0' },
  ]);
  expect(await Promise.all(pictures.map((it) => post(it)))).toEqual(
    expected.map((it) => ({ status: it.error ? 400 : 200, ...it })),
  );
  expect((await post(pictures[21], '?several=false')).class).toHaveLength(1);

  const form = new FormData();
  form.set('file', new Blob([SEVEN]));
  for (const [body, message] of [
    ['', /not a PNG/],
    ['<svg width="9" height="9"/>', /not a PNG/],
    [SEVEN.subarray(0, 80), /cut short/],
    [form, /is a form/],
    [
      await sharp({ create: { width: 8100, height: 8000, channels: 3, background: 'white' } })
        .jpeg({ optimiseCoding: false })
        .toBuffer(),
      /limit is 64 million/,
    ],
  ]) {
    expect(await post(body)).toEqual(refusal(400, message));
  }
  expect(await post(SEVEN, '?crop=maybe')).toEqual(refusal(400, /true or false/));
  const statuses = ['healthz', 'predict', 'run.json', ''].map(async (path) => (await fetch(url + path)).status);
  expect(await Promise.all(statuses)).toEqual([200, 405, 404, 200]);
  const [rebound] = await once(
    request(`${url}model.safetensors`, { headers: { host: 'elsewhere.invalid' } }).end(),
    'response',
  );
  expect(rebound.resume().statusCode).toBe(403);
  expect(await runCommand(['serve', run.dir, '--port', new URL(url).port])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/in use/),
  });
});

test('enforces its limits, and recovers from each', async () => {
  const { url, post, begin } = await serve('--max-body', '0.01', '--max-requests', '1', '--timeout', '2', '--no-page');
  for (const body of [new Uint8Array(10_001), new Blob([new Uint8Array(50_000)]).stream()])
    expect(await post(body)).toEqual(refusal(413, /0.01 MB/));
  const stalled = await begin();
  stalled.sending.on('error', () => undefined);
  expect(await post(SEVEN)).toEqual(refusal(503, /limit of 1 /));
  expect((await fetch(`${url}healthz`)).status).toBe(200);
  expect(await stalled.answer).toEqual(refusal(408, /within 2 s/));
  expect(await post(SEVEN)).toMatchObject({ status: 200, class: '7' });
  expect((await fetch(`${url}model.safetensors`)).status).toBe(404);
});

test.skipIf(process.platform === 'win32')(
  'on SIGTERM it answers the requests in flight, and exits with 0',
  async () => {
    const { url, begin, child, ended } = await serve();
    const idle = connect(Number(new URL(url).port), '127.0.0.1').resume();
    await once(idle, 'connect');
    const { sending, answer } = await begin();
    child.kill('SIGTERM');
    await once(idle, 'close');
    await expect(fetch(`${url}healthz`)).rejects.toThrow();
    sending.end(SEVEN);
    expect(await answer).toMatchObject({ status: 200, class: '7' });
    expect(await ended).toMatchObject({ code: 0, stderr: '' });
  },
);

test('waiting items share a batch, a slow one runs alone, and a cancelled one never runs', async () => {
  const batches = [];
  const queue = new BatchQueue({
    lanes: 1,
    runsAlone: (item) => item === 'slow',
    run: async (items) => batches.push(items) && items,
  });
  const added = ['a', 'cancelled', 'b', 'slow', 'c'].map((item) => queue.add(item));
  added.splice(1, 1)[0].cancel();
  expect(await Promise.all(added.map(({ result }) => result))).toEqual(['a', 'b', 'slow', 'c']);
  expect(batches).toEqual([['a', 'b'], ['slow'], ['c']]);
});

describeWithTool('the drawing page', CHROMIUM, () => {
  /** As fractions of the canvas. */
  const SEVEN_STROKE = [
    [0.12, 0.2],
    [0.33, 0.2],
    [0.2, 0.8],
  ];
  const ZERO_STROKE = Array.from({ length: 13 }, (_, i) => [
    0.6 + 0.1 * Math.sin((i * Math.PI) / 6),
    0.5 - 0.3 * Math.cos((i * Math.PI) / 6),
  ]);

  async function open(options = {}) {
    const [{ url }, browser] = await Promise.all([serve(), launchBrowser()]);
    onTestFinished(() => browser.close());
    const page = await browser.newPage(options);
    const shows = (text: RegExp) => page.locator('output', { hasText: text }).waitFor();
    await page.goto(url);
    await shows(/^Ready$/);
    const box = await page.locator('canvas').boundingBox();
    const pointAt = ([x, y]: number[]) => ({ x: box.x + x * box.width, y: box.y + y * box.height });
    return { page, shows, pointAt, drawing: () => page.locator('canvas').evaluate((canvas) => canvas.toDataURL()) };
  }

  test('reads a chosen picture, and says if the file is none', async () => {
    const { page, shows } = await open();
    const choose = (buffer) => page.setInputFiles('input', { name: 'mine.png', mimeType: 'image/png', buffer });
    await choose(SEVEN);
    await shows(/^7$/);
    await choose(Buffer.from('no picture'));
    await shows(/cannot read mine\.png/);
    expect(await page.locator('table').count()).toBe(0);
  });

  test("reads a mouse's left button, shows each class's probability, and says when the model does not load", async () => {
    const { page, shows, pointAt, drawing } = await open();
    const draw = async (points: number[][], button = 'left') => {
      for (const [index, { x, y }] of points.map(pointAt).entries()) {
        await page.mouse.move(x, y);
        if (index === 0) await page.mouse.down({ button });
      }
      await page.mouse.up({ button });
    };
    await draw(SEVEN_STROKE);
    await shows(/^7$/);
    expect(await page.locator('th').allTextContents()).toEqual([...'0123456789']);
    const shares = (await page.locator('td:last-child').allTextContents()).map(Number.parseFloat);
    expect([shares.indexOf(Math.max(...shares)), Math.round(shares.reduce((a, b) => a + b))]).toEqual([7, 100]);
    await draw(ZERO_STROKE);
    await shows(/^70$/);
    expect(await page.locator('table').count()).toBe(2);
    const before = await drawing();
    await draw(
      [
        [0.8, 0.2],
        [0.9, 0.8],
      ],
      'right',
    );
    expect(await drawing()).toBe(before);

    // Without the weights, the page asks the server.
    await page.route('**/model.safetensors', (route) => route.fulfill({ status: 501 }));
    await page.reload();
    await shows(/^Ready$/);
    await draw(SEVEN_STROKE);
    await shows(/^7$/);
    for (const file of ['model.safetensors', 'runtime.js']) {
      await page.unrouteAll();
      await page.route(`**/${file}`, (route) => route.abort());
      await page.reload();
      await shows(/^Cannot load the model/);
    }
  });

  test("at a phone's width it reads one finger, and ignores a second", async () => {
    const { page, shows, pointAt, drawing } = await open({
      viewport: { width: 360, height: 700 },
      hasTouch: true,
      isMobile: true,
    });
    const session = await page.context().newCDPSession(page);
    const touch = (type: string, ...points: number[][]) =>
      session.send('Input.dispatchTouchEvent', { type, touchPoints: points.map((it, id) => ({ ...pointAt(it), id })) });
    const drawSeven = async (...second: number[][]) => {
      await touch('touchStart', SEVEN_STROKE[0]);
      if (second.length > 0) await touch('touchStart', SEVEN_STROKE[0], ...second);
      for (const point of SEVEN_STROKE.slice(1)) await touch('touchMove', point, ...second.map(([x]) => [x, point[1]]));
      await touch('touchEnd');
      await shows(/^7$/);
      return drawing();
    };
    const alone = await drawSeven();
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
    await page.getByRole('button', { name: 'Clear' }).click();
    await shows(/^Ready$/);
    expect(await drawSeven([0.8, 0.5])).toBe(alone);
  });
});

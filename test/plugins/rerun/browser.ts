import { chromium } from 'playwright-core';
import { succeeds } from '../../support/outside-tool.js';

const executablePath = process.env.MNIST_TRAIN_CHROMIUM;

export const CHROMIUM = {
  name: 'Chromium',
  found: succeeds(executablePath, '--version'),
  howToGet: 'source .ci/tools.sh, or set MNIST_TRAIN_CHROMIUM to its path',
};

/** No name resolves, and whatever is not for loopback goes to a proxy whose name does not resolve either. */
const OFFLINE = [
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  '--proxy-server=http://nowhere.invalid',
  '--disable-background-networking',
  '--disable-component-update',
];

export function launchBrowser() {
  return chromium.launch({ executablePath, args: OFFLINE, chromiumSandbox: false });
}

/** Opens the bundled viewer, and waits until it has a recording. */
export async function openViewer(browser, url: string, viewport = { width: 640, height: 400 }) {
  const page = await browser.newPage({ viewport });
  const [requests, problems]: string[][] = [[], []];
  page.on('request', (request) => requests.push(request.url()));
  page.on('pageerror', (error) => problems.push(String(error)));
  page.on('console', (message) => {
    const text = message.text();
    const graphics = /adapters|rasterizer|GPU stall|RequestUserAttention|WebGL|WebGPU/i.test(text);
    if (!graphics && /WARN|ERROR|Content Security/.test(text)) problems.push(text);
  });
  await page.goto(url);
  const opened = () => window.viewer?.ready && window.viewer.get_active_recording_id();
  const id = await (await page.waitForFunction(opened, null, { timeout: 170_000, polling: 250 })).jsonValue();
  return {
    page,
    requests,
    problems,
    range: (timeline: string) => page.evaluate(([id, name]) => window.viewer.get_time_range(id, name), [id, timeline]),
    timeline: () => page.evaluate((id) => window.viewer.get_active_timeline(id), id),
  };
}

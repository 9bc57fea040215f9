import { setTimeout as sleep } from 'node:timers/promises';
import { playRun } from 'mnist-train/testing';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { listener } from '../../support/listener.js';

const throwing = (name: string, hook: string, value: unknown) => ({
  name,
  [hook]() {
    throw value;
  },
});

function revokedProxy() {
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  return proxy;
}

test.each([
  ['an object with no prototype', () => Object.assign(Object.create(null), { code: 7 }), '{"code":7}'],
  ['a plain object', () => ({ message: 'quota exceeded' }), 'quota exceeded'],
  ['an error with no message', () => new RangeError(), 'RangeError'],
  ['a symbol', () => Symbol('odd'), 'Symbol(odd)'],
  ['undefined', () => undefined, 'undefined'],
  ['a revoked proxy', revokedProxy, 'a value that cannot be shown'],
])(
  "a hook that throws %s fails the run with the plugin's name, and other plugins get onRunEnd",
  async (_name, make, shown) => {
    const other = listener();
    const { code, message } = await playRun([throwing('odd', 'onEpochEnd', make()), other]).catch((error) => error);
    expect([code, message]).toEqual(['PLUGIN_FAILED', `Plugin "odd" failed in onEpochEnd: ${shown}`]);
    expect(other.heard.at(-1)).toBe('failed');
  },
);

test("a second plugin's failure in onRunEnd is appended to the first, which stays the cause", async () => {
  const cause = new Error('no luck');
  const plugins = [throwing('first', 'onStep', cause), throwing('second', 'onRunEnd', new Error('upload refused'))];
  await expect(playRun(plugins)).rejects.toMatchObject({
    cause,
    message: 'Plugin "first" failed in onStep: no luck\nAlso: Plugin "second" failed in onRunEnd: upload refused',
  });
});

test('after an interruption, a hook aborted by context.signal causes a warning only if it was saving', async () => {
  const wait = (_event, { signal }) => sleep(0, undefined, { signal });
  const played = await playRun({ name: 'uploader', onSplitEnd: wait, onRunEnd: wait }, { interruptAt: 1 });
  expect([played.status, played.warnings]).toEqual([
    'interrupted',
    [expect.stringMatching(/^Plugin "uploader" did not finish onRunEnd, since context.signal had aborted/)],
  ]);
});

test('no checkpoint is written if context.signal aborts a saveState', async () => {
  let signal: AbortSignal;
  const plugin = {
    name: 'remote',
    onRunStart(_run, context) {
      ({ signal } = context);
    },
    saveState: () => sleep(0, 1, { signal }),
  };
  const { checkpoints, warnings } = await playRun(plugin, { interruptAt: 1 });
  expect([checkpoints, warnings]).toEqual([[], [expect.stringContaining('did not finish saveState')]]);
});

describe('a hook that does not return', () => {
  afterEach(() => void vi.useRealTimers());

  /** Lets `seconds` pass inside the hook, which then returns only if it `recovers`. */
  function stuckIn(hook: string, seconds: number, recovers = false) {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    return {
      name: 'sleeper',
      async [hook]() {
        await sleep(0);
        vi.advanceTimersByTime(seconds * 1000);
        if (!recovers) await new Promise(() => {});
      },
    };
  }

  test('causes a warning after a minute, and is still awaited', async () => {
    const { status, warnings } = await playRun(stuckIn('onTrainEnd', 600, true));
    expect([status, warnings]).toEqual(['completed', [expect.stringMatching(/"sleeper" .* onTrainEnd in 60 seconds/)]]);
  });

  test.each([
    ['onSplitEnd', 10, 1],
    ['saveState', 10, 0],
    ['onRunEnd', 60, 1],
  ])('from %s is abandoned %i seconds after an interruption', async (hook, seconds, checkpoints) => {
    const other = listener();
    const played = await playRun([stuckIn(hook, seconds), other], { interruptAt: 2 });
    expect([other.heard.at(-1), played.checkpoints.length]).toEqual(['interrupted', checkpoints]);
    expect(played.warnings).toEqual([
      expect.stringContaining(`waits at most ${seconds} seconds`),
      `Plugin "sleeper" has not returned from ${hook}, so the run ends without it.`,
    ]);
  });
});

test('200,000 values from one hook arrive in order', async () => {
  const values = Array.from({ length: 200_000 }, (_, i) => i);
  const onTrainEnd = (_at, { log }) => {
    for (const value of values) log('many', value);
  };
  expect((await playRun({ name: 'many', onTrainEnd })).values('many').join()).toBe(values.join());
});

import { spawn } from 'node:child_process';
import type { GpuProbe, GpuReading } from './probe.js';

const QUERY = ['--query-gpu=index,uuid,utilization.gpu,power.draw,memory.used', '--format=csv,noheader,nounits'];
const TIME_LIMIT_MILLISECONDS = 2000;

/** Runs `command` once for each reading. */
export function openNvidiaSmi(gpus: readonly string[], command: string): GpuProbe {
  let giveUp: (() => void) | undefined;

  const query = () =>
    new Promise<string>((resolve, reject) => {
      const child = spawn(command, QUERY, { stdio: ['ignore', 'pipe', 'ignore'], windowsHide: true });
      // A process that is stuck in the driver survives even SIGKILL, so release every handle that would wait for it.
      const fail = (error: Error): void => {
        clearTimeout(timer);
        child.kill('SIGKILL');
        child.stdout?.destroy();
        child.unref();
        reject(error);
      };
      giveUp = () => fail(new Error('it did not answer in time'));
      const timer = setTimeout(giveUp, TIME_LIMIT_MILLISECONDS);
      let output = '';
      child.stdout?.setEncoding('utf8').on('data', (text: string) => {
        output += text;
      });
      // Ignore the exit code: if one GPU is broken, nvidia-smi fails but still prints the others.
      child.on('error', fail).on('close', () => {
        clearTimeout(timer);
        resolve(output);
      });
    });

  return {
    async read() {
      const rows = (await query()).split('\n').map((row) => row.split(',').map((field) => field.trim()));
      return gpus.map((gpu) => readingOf(rows.find(([index, uuid]) => gpu === index || gpu === uuid)));
    },
    close: () => giveUp?.(),
  };
}

function readingOf(row: string[] = []): GpuReading {
  // Any field may be [N/A], [Not Supported] or [Insufficient Permissions].
  const numbers = row.slice(2).map((field) => (/^\d+(\.\d+)?$/.test(field) ? Number(field) : undefined));
  const [utilizationPercent, powerWatts, memoryUsedMib] = numbers;
  return { utilizationPercent, powerWatts, memoryUsedMib };
}

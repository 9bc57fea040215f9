import { type Context, type Device, messageOf } from '../../index.js';
import { waitAtMost } from '../support.js';
import { openNvidiaSmi } from './nvidia-smi.js';
import { openNvml } from './nvml.js';
import { EnergyMeter, type GpuProbe, type GpuReading, isBlank } from './probe.js';

/** The end of a run waits this long for a last sample. With no sample yet, it waits until the run is a second old. */
const LAST_SAMPLE_MILLISECONDS = 200;
const FIRST_SAMPLE_MILLISECONDS = 1000;

/** A GPU's NVML id (UUID or index), and its position among the run's GPUs. */
interface Watched {
  id: string;
  position: number;
}

/** Samples the GPUs of one process of a run, in the background and one sample at a time. */
export class GpuWatch {
  readonly #gpus: string[];
  readonly #names: string[];
  readonly #meters: EnergyMeter[];
  readonly #startedAt = performance.now();
  #probe?: GpuProbe;
  #pending?: Promise<void>;
  #sampled = false;
  #warned = false;
  #closed = false;

  constructor(
    private readonly context: Pick<Context, 'log' | 'warn'>,
    gpus: Watched[],
    private readonly tools: { nvmlLibrary: string; nvidiaSmi: string },
  ) {
    this.#gpus = gpus.map(({ id }) => id);
    this.#names = gpus.map(({ position }) => (position === 0 ? 'gpu' : `gpu_${position}`));
    this.#meters = this.#gpus.map(() => new EnergyMeter(this.#startedAt));
    this.#track(this.#open());
  }

  /** The total energy of all GPUs so far; undefined if none reports it. */
  get joules(): number | undefined {
    const known = this.#meters.map((meter) => meter.joules(performance.now())).filter((it) => it !== undefined);
    return known.length === 0 ? undefined : known.reduce((sum, joules) => sum + joules);
  }

  /** Starts a sample, unless one is under way. */
  sample(): void {
    if (!this.#pending && this.#probe && !this.#closed) this.#track(this.#read(this.#probe));
  }

  async finish(): Promise<void> {
    const untilFirst = this.#sampled ? 0 : this.#startedAt + FIRST_SAMPLE_MILLISECONDS - performance.now();
    this.sample();
    await waitAtMost(Math.max(LAST_SAMPLE_MILLISECONDS, untilFirst), this.#pending ?? Promise.resolve());
    if (!this.#sampled) this.#warn('the driver did not answer in time');
    this.#closed = true;
    this.#probe?.close();
  }

  async #open(): Promise<void> {
    let nvmlProblem: string;
    try {
      this.#probe = openNvml(this.#gpus, this.tools.nvmlLibrary);
      return await this.#read(this.#probe);
    } catch (error) {
      nvmlProblem = messageOf(error);
    }
    if (this.#closed) return;
    this.#probe?.close();
    this.#probe = openNvidiaSmi(this.#gpus, this.tools.nvidiaSmi);
    await this.#read(this.#probe).catch((error: NodeJS.ErrnoException) => {
      // A timeout may be temporary, but a missing program is not.
      if (error.code === 'ENOENT') this.#probe = undefined;
      throw new Error(`NVML: ${nvmlProblem}; nvidia-smi: ${error.message}`);
    });
  }

  async #read(probe: GpuProbe): Promise<void> {
    const readings = await probe.read();
    if (this.#closed) return;
    if (readings.every(isBlank)) throw new Error(`it reports no values for ${this.#gpus.join(', ')}`);
    this.#sampled = true;
    readings.forEach((reading, index) => {
      this.#meters[index].add(reading, performance.now());
      this.#log(this.#names[index], reading);
    });
  }

  #log(gpu: string, { utilizationPercent, powerWatts, memoryUsedMib }: GpuReading): void {
    const log = (name: string, value: number | undefined, goal: 'min' | 'max'): void => {
      if (value !== undefined) this.context.log(`${gpu}_${name}`, value, { split: 'system', goal });
    };
    log('utilization_pct', utilizationPercent, 'max');
    log('power_watts', powerWatts, 'min');
    log('memory_used_mib', memoryUsedMib, 'min');
  }

  #track(work: Promise<void>): void {
    this.#pending = work
      .catch((error: unknown) => this.#warn(messageOf(error)))
      .finally(() => {
        this.#pending = undefined;
      });
  }

  #warn(problem: string): void {
    if (this.#warned || this.#closed) return;
    this.#warned = true;
    this.context.warn(`Cannot sample the GPU (${problem}). Training goes on.`);
  }
}

/** NVML ignores CUDA_VISIBLE_DEVICES, so the index of a GPU without a UUID is mapped through that variable. */
export function gpusOf(devices: Device[], owner: number, indices?: readonly number[]): Watched[] {
  const visible = process.env.CUDA_VISIBLE_DEVICES?.split(',') ?? [];
  const gpus = devices.filter(({ kind }) => kind === 'gpu');
  return gpus.flatMap(({ uuid, process: user = 0 }, position) => {
    const index = indices?.[position] ?? position;
    return user === owner ? { id: uuid ?? (visible[index]?.trim() || String(index)), position } : [];
  });
}

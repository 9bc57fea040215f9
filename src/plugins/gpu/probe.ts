/** One sample of one GPU. Fields that the GPU or its driver does not report are absent. */
export interface GpuReading {
  utilizationPercent?: number;
  powerWatts?: number;
  memoryUsedMib?: number;
  /** A counter that runs from when the driver was loaded. */
  energyJoules?: number;
}

/** Reads GPUs, identified by UUID or NVML index, without blocking the main thread. */
export interface GpuProbe {
  /** One reading for each GPU that the probe was opened for. */
  read(): Promise<GpuReading[]>;
  close(): void;
}

export function isBlank(reading: GpuReading): boolean {
  return Object.values(reading).every((value) => value === undefined);
}

/** One GPU's energy since `startedAt`: from its energy counter, or else by integrating power. Times are in ms. */
export class EnergyMeter {
  #counter?: { first: number; last: number };
  #power?: { watts: number; at: number };
  #integral = 0;

  constructor(private readonly startedAt: number) {}

  add({ energyJoules, powerWatts }: GpuReading, at: number): void {
    if (energyJoules !== undefined) this.#counter = { first: this.#counter?.first ?? energyJoules, last: energyJoules };
    if (powerWatts === undefined) return;
    const before = this.#power ?? { watts: powerWatts, at: this.startedAt };
    this.#integral += (((before.watts + powerWatts) / 2) * (at - before.at)) / 1000;
    this.#power = { watts: powerWatts, at };
  }

  /** Undefined if the GPU reports neither. The counter updates in jumps, so a very short run may see no change. */
  joules(now: number): number | undefined {
    if (this.#counter && this.#counter.last > this.#counter.first) return this.#counter.last - this.#counter.first;
    return this.#power && this.#integral + (this.#power.watts * (now - this.#power.at)) / 1000;
  }
}

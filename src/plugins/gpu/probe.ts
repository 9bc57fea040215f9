/** One look at one GPU. What the GPU or its driver does not report is absent. */
export interface GpuReading {
  utilizationPercent?: number;
  powerWatts?: number;
  memoryUsedMib?: number;
  /** A counter that runs from when the driver was loaded. */
  energyJoules?: number;
}

/** A way to read GPUs, which are named by UUID or by NVML's index. It never blocks the main thread. */
export interface GpuProbe {
  /** One reading for each GPU that the probe was opened for. */
  read(): Promise<GpuReading[]>;
  close(): void;
}

export function isBlank(reading: GpuReading): boolean {
  return Object.values(reading).every((value) => value === undefined);
}

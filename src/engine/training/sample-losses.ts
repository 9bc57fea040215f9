// Each training sample's latest loss. The workers keep an epoch's losses until they are asked, so steps pay nothing for this.

import type { WorkerGroup } from '../parallel/worker-group.js';

export class SampleLosses {
  readonly #byRow: Float32Array;
  #collected: Promise<void> = Promise.resolve();
  #isCurrent = true;

  constructor(
    private readonly group: WorkerGroup,
    samples: number,
  ) {
    this.#byRow = new Float32Array(samples).fill(Number.NaN);
  }

  restore(losses: Float32Array): void {
    this.#byRow.set(losses);
  }

  stepsSent(): void {
    this.#isCurrent = false;
  }

  async read(): Promise<Float32Array> {
    await this.collect();
    return this.#byRow.slice();
  }

  /** Call it before each epoch's first steps. Of a row's repeats, the one that came last in the order counts. */
  collect(): Promise<void> {
    if (this.#isCurrent) return this.#collected;
    this.#isCurrent = true;
    this.#collected = this.group.all('takeLosses').then((byRank) => {
      const rows = byRank[0]?.rows ?? [];
      const parts = byRank.flatMap((recent) => (recent ? [recent.losses] : []));
      const [losses] = parts;
      for (const other of parts.slice(1))
        for (let i = 0; i < rows.length; i++) if (!Number.isNaN(other[i])) losses[i] = other[i];
      for (let i = 0; i < rows.length; i++) this.#byRow[rows[i]] = losses[i];
    });
    return this.#collected;
  }
}

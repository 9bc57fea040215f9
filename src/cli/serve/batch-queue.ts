interface Waiting<Item, Result> {
  item: Item;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

export interface BatchWork<Item, Result> {
  /** How many batches may run at once. */
  lanes: number;
  /** Gives one result for each item. */
  run(items: Item[]): Promise<Result[]>;
  /** An item that takes long runs alone, so that no other waits for it. */
  runsAlone?(item: Item): boolean;
}

const MOST_IN_A_BATCH = 64;

/** Runs the items that arrive while the lanes are busy as one batch. An item never waits for a batch to fill. */
export class BatchQueue<Item, Result> {
  readonly #waiting = new Set<Waiting<Item, Result>>();
  #running = 0;
  #isScheduled = false;

  constructor(private readonly work: BatchWork<Item, Result>) {}

  /** `cancel` drops the item if it has not started. Its result then never settles. */
  add(item: Item): { result: Promise<Result>; cancel(): void } {
    let waiting: Waiting<Item, Result>;
    const result = new Promise<Result>((resolve, reject) => {
      waiting = { item, resolve, reject };
      this.#waiting.add(waiting);
    });
    this.#schedule();
    return { result, cancel: () => void this.#waiting.delete(waiting) };
  }

  /** Starts after this turn of the event loop, so that requests that arrived together share a batch. */
  #schedule(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    setImmediate(() => {
      this.#isScheduled = false;
      while (this.#running < this.work.lanes && this.#waiting.size > 0) void this.#run(this.#take());
    });
  }

  #take(): Waiting<Item, Result>[] {
    const batch: Waiting<Item, Result>[] = [];
    for (const waiting of this.#waiting) {
      const isAlone = this.work.runsAlone?.(waiting.item);
      if (isAlone && batch.length > 0) break;
      batch.push(waiting);
      this.#waiting.delete(waiting);
      if (isAlone || batch.length === MOST_IN_A_BATCH) break;
    }
    return batch;
  }

  async #run(batch: Waiting<Item, Result>[]): Promise<void> {
    this.#running++;
    try {
      const results = await this.work.run(batch.map(({ item }) => item));
      for (const [index, { resolve }] of batch.entries()) resolve(results[index]);
    } catch (error) {
      for (const { reject } of batch) reject(error);
    }
    this.#running--;
    this.#schedule();
  }
}

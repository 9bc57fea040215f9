/** Data that several runs share, so that its files are read once. */
export class Readings {
  readonly #kept = new Map<string, Promise<unknown>>();

  /** `choices` are all that the result depends on. Data in memory is the same for all runs. */
  once<Value>(choices: unknown[], read: () => Promise<Value>): Promise<Value> {
    const key = JSON.stringify(choices, (_, value) => ((value?.pixels ?? value?.splits) ? 'in memory' : value));
    if (!this.#kept.has(key)) this.#kept.set(key, read());
    return this.#kept.get(key) as Promise<Value>;
  }
}

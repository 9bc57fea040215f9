// The worker's side of `profile`. A worker's time is split into named sections that never overlap, so they sum to the
// total.

/** The sections that are not layers, in the order in which a profile lists them. */
export const Section = {
  input: 'input',
  augmentation: 'augmentation',
  hooks: 'transformBatch',
  weightLayout: 'weight layout',
  loss: 'loss',
  gradientSum: 'gradient sum',
  sumAndUpdate: 'gradient sum and update',
  update: 'update',
  launches: 'launches',
  waiting: 'waiting',
  plugins: 'plugins',
  coordination: 'coordination',
  profiler: 'profiler',
} as const;

/** Section `sections[i]` lasts from `times[i]` to `times[i + 1]`, in milliseconds after `origin`. */
export interface Timeline {
  /** The worker thread's `performance.timeOrigin`. */
  origin: number;
  names: string[];
  /** Indices into `names`. */
  sections: Int32Array;
  times: Float64Array;
}

/** Only created when `profile` is set, so that other runs never pay for reading the clock. */
export class Profiler {
  readonly #indices = new Map<string, number>();
  #sections: number[] = [];
  #times: number[] = [];
  #current: string = Section.coordination;

  /** Starts a new timeline and discards the previous one. */
  start(): void {
    this.#sections = [];
    this.#times = [];
    this.enter(Section.coordination);
  }

  /**
   * Starts section `name`, and returns the previous section's name. `at` may be in the past, but not before the
   * previous section began.
   */
  enter(name: string, at = performance.now()): string {
    const left = this.#current;
    if (name === left && this.#times.length > 0) return left;
    if (!this.#indices.has(name)) this.#indices.set(name, this.#indices.size);
    this.#sections.push(this.#indices.get(name) as number);
    this.#times.push(Math.max(at, this.#times.at(-1) ?? at));
    this.#current = name;
    return left;
  }

  finish(): Timeline {
    this.#times.push(performance.now());
    const [sections, times] = [new Int32Array(this.#sections), new Float64Array(this.#times)];
    return { origin: performance.timeOrigin, names: [...this.#indices.keys()], sections, times };
  }
}

export function inputSection(augments: boolean): string {
  return augments ? Section.augmentation : Section.input;
}

// A worker's side of `profile`. Its time is cut into named sections that never overlap, so they add up to the whole.

/** The sections that are not layers, in the order in which a profile lists them. */
export const Section = {
  input: 'input',
  augmentation: 'augmentation',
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
  /** As `performance.timeOrigin`. */
  origin: number;
  names: string[];
  /** Indices into `names`. */
  sections: Int32Array;
  times: Float64Array;
}

/** A run without `profile` has none, and so reads no clock. */
export class Profiler {
  readonly #indices = new Map<string, number>();
  #sections: number[] = [];
  #times: number[] = [];
  #current: string = Section.coordination;

  /** Starts a timeline, and forgets what came before. */
  start(): void {
    this.#sections = [];
    this.#times = [];
    this.enter(Section.coordination);
  }

  /** Ends the current section, and returns its name. `at` may lie in the past, but never before that section began. */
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

import type { Component } from './components.js';

export interface Store {
  kind: 'recording' | 'blueprint';
  id: string;
}

export type Timeline = 'step' | 'epoch' | 'sample' | 'gpu_sample' | 'elapsed' | 'blueprint';

/** What a file's footer says about a chunk. */
export interface ChunkOutline {
  store: Store;
  /** In hex. */
  id: string;
  entity: string;
  rows: number;
  payloadBytes: number;
  components: Component[];
  ranges: TimeRange[];
}

export interface TimeRange {
  timeline: Timeline;
  start: number;
  end: number;
}

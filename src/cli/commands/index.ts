import type { Command } from '../command.js';

/** Each is loaded only when it is used. */
export const COMMANDS: Record<string, { summary: string; load(): Promise<{ command: Command }> }> = {
  train: { summary: 'Train a model (the default)', load: () => import('./train.js') },
};

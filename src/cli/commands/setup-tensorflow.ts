import type { Command } from '../command.js';

export const command: Command = {
  flags: {},
  run: () => Promise.reject(new Error('setup-tensorflow is not built yet')),
};

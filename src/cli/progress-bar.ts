import type { Terminal } from './terminal.js';

const REDRAW_MILLISECONDS = 80;
const MAX_BAR_WIDTH = 24;

export interface Bar {
  label: string;
  /** From 0 to 1. */
  share: number;
  /** The first are left out where the terminal is narrow. */
  details: string[];
}

/** Returns what redraws the bar, where there is a terminal and it is time to. Only then is the bar asked for. */
export function progressBar(terminal: Terminal): (barOf: () => Bar) => void {
  let drawnAt = -Infinity;
  return (barOf) => {
    if (!terminal.live || performance.now() - drawnAt < REDRAW_MILLISECONDS) return;
    drawnAt = performance.now();
    const { label, share, details } = barOf();
    const room = terminal.columns - 1;
    while (details.length > 0 && [label, ...details].join('  ').length + MAX_BAR_WIDTH / 4 + 2 > room) details.shift();
    const width = Math.max(0, Math.min(MAX_BAR_WIDTH, room - [label, '', ...details].join('  ').length));
    const filled = Math.round(share * width);
    const bar = terminal.style('cyan', '█'.repeat(filled)) + terminal.style('dim', '░'.repeat(width - filled));
    terminal.showStatus([label.slice(0, room), bar, ...details].join('  ').trimEnd());
  };
}

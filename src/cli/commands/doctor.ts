import { setting } from '../../engine/core/settings.js';
import { examine } from '../checkup.js';
import type { Command } from '../command.js';

export const command: Command = {
  flags: { Flags: { json: setting.toggle({ help: 'Print the findings as one JSON object' }) } },
  async run({ values, terminal }) {
    const { system, backends } = await examine();
    if (values.json) terminal.printJson({ system, backends });
    else {
      for (const [heading, findings] of Object.entries({ System: system, Backends: backends })) {
        terminal.print(terminal.style('bold', heading));
        for (const [name, { ok, detail }] of Object.entries(findings)) {
          const verdict = ok ? terminal.style('green', 'ok') : terminal.style('yellow', 'no');
          terminal.print(`  ${verdict}  ${name.padEnd(11)} ${terminal.style('reset', terminal.wording.of(detail))}`);
        }
      }
    }
    return Object.values(backends).some(({ ok }) => ok) ? 0 : 1;
  },
};

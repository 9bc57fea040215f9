import { buildBinding, checkPrefix } from '../../engine/backends/tensorflow/build-binding.js';
import { openBinding } from '../../engine/backends/tensorflow/device.js';
import { installPackage, projectFor } from '../../engine/backends/tensorflow/install-package.js';
import { addonPath, findPackage, PACKAGE } from '../../engine/backends/tensorflow/installation.js';
import { setting } from '../../engine/core/settings.js';
import type { Command } from '../command.js';
import { commandLine } from '../format.js';
import { watchSignals } from '../signals.js';

export const command: Command = {
  flags: {
    Flags: {
      prefix: setting.path({
        help: 'Build against the libtensorflow in this folder, instead of downloading one',
        of: 'the folder that holds its include/ and lib/',
      }),
    },
  },
  examples: ['mnist-train setup-tensorflow', 'mnist-train setup-tensorflow --prefix /usr/local'],
  async run({ values, terminal }) {
    const prefix = values.prefix as string | undefined;
    let folder = findPackage();
    if (prefix !== undefined) checkPrefix(prefix, folder);
    const { signal, exitCode } = watchSignals();
    let log = '';
    const onOutput = (output: string): void => {
      log += output;
    };
    try {
      if (folder === undefined) {
        const project = projectFor();
        terminal.print(`Installing ${PACKAGE} in ${project}`);
        folder = await installPackage(project, { signal, onOutput });
      }
      terminal.print(prefix ? `Building the binding against ${prefix}` : 'Downloading libtensorflow and the binding');
      await buildBinding(folder, { prefix, signal, onOutput });
    } catch (error) {
      if (signal.aborted) return exitCode();
      if (log) terminal.print(terminal.style('dim', log.replaceAll('\r', '').trim()));
      throw error;
    }
    const { version, device } = openBinding(addonPath(folder));
    const place = `${device.name} (${device.kind.toUpperCase()})`;
    terminal.print(`The binding is ready: libtensorflow ${version}, on ${place}.`);
    terminal.print(`Train with it: ${commandLine('--backend', 'tensorflow')}`);
    return 0;
  },
};

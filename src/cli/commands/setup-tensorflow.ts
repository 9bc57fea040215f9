import { buildBinding } from '../../engine/backends/tensorflow/build-binding.js';
import { openBinding } from '../../engine/backends/tensorflow/device.js';
import { addonPath, packageFolder } from '../../engine/backends/tensorflow/installation.js';
import { MnistTrainError, messageOf } from '../../engine/core/errors.js';
import { setting } from '../../engine/core/settings.js';
import type { Command } from '../command.js';
import { commandLine } from '../format.js';
import { watchSignals } from '../signals.js';

export const command: Command = {
  flags: {
    Flags: {
      prefix: setting.path({
        help: 'Build against the libtensorflow in this folder, and download nothing',
        of: 'the folder that holds its include/ and lib/',
      }),
    },
  },
  examples: ['mnist-train setup-tensorflow', 'mnist-train setup-tensorflow --prefix /usr/local'],
  async run({ values, terminal }) {
    const prefix = values.prefix as string | undefined;
    const folder = findPackage();
    const { signal, exitCode } = watchSignals();
    terminal.print(prefix ? `Building the binding against ${prefix}` : 'Downloading libtensorflow and the binding');
    let log = '';
    const onOutput = (output: string): void => {
      log += output;
    };
    try {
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

function findPackage(): string {
  try {
    return packageFolder();
  } catch (cause) {
    throw new MnistTrainError('BACKEND_UNAVAILABLE', `The binding cannot be built: ${messageOf(cause)}`, { cause });
  }
}

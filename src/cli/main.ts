#!/usr/bin/env node
import { runCommandLine } from './command-line.js';

process.exitCode = await runCommandLine(process.argv.slice(2));

// A timer or socket that a plugin left open must not keep the command alive.
process.exit();

// Lowers a plan to a program: which operations run in which order, in both directions, and on which buffers.

import { type Shape, sizeOf, vector } from '../core/shape.js';
import { type Fusions, fusedGroups, type Group, lastOf } from './fusion.js';
import { IMAGE, isTrained, type Layer, type Plan, weightsOf } from './plan.js';

/** Where a tensor lies, as [samples, ...], and its gradient. It has none unless a trained weight lies before it. */
export interface Port<Address> {
  values: Address;
  gradient?: Address;
}

/** Going backward, it reads its output's gradient and any of its values, and overwrites its inputs' gradients. */
export interface Operation<Address> {
  layers: Group;
  inputs: Port<Address>[];
  output: Port<Address>;
}

/** A backend. `Code` is whatever it runs for one direction of one operation. */
export interface Target<Address, Code> extends Fusions {
  /** Room for this many floats of each sample. */
  allocate(floats: number): Address;
  build(operation: Operation<Address>): Record<Direction, Code>;
}

export interface Program<Address, Code> {
  input: Address;
  /** In training, the loss writes their gradient between the two directions. */
  logits: Port<Address>;
  forward: Code[];
  backward: Code[];
  /** What a profile calls each of those. */
  names: Record<Direction, string[]>;
}

type Direction = 'forward' | 'backward';

/** Until it has an address, a buffer is known by its identity. */
interface Buffer {
  floats: number;
}

interface Task {
  operation: Operation<Buffer>;
  direction: Direction;
}

export function lower<Address, Code>(
  plan: Plan,
  target: Target<Address, Code>,
  training: boolean,
): Program<Address, Code> {
  const input = bufferFor(plan.input);
  const operations = connect(fusedGroups(plan, target, training), input, training);
  const forward = operations.map((operation): Task => ({ operation, direction: 'forward' }));
  const backward = differentiate(operations);
  const last = operations.at(-1)?.output ?? { values: input };
  const logits = { gradient: training ? { ...last.values } : undefined, ...last };

  const timeline = [[input], ...forward.map(buffersOf), Object.values(logits), ...backward.map(buffersOf)];
  const addresses = share(timeline, target.allocate);
  const locate = ({ values, gradient }: Port<Buffer>): Port<Address> => ({
    values: addresses.get(values) as Address,
    gradient: gradient && addresses.get(gradient),
  });
  const built = new Map<Operation<Buffer>, Record<Direction, Code>>();
  const codeOf = ({ operation, direction }: Task): Code => {
    const { layers, inputs, output } = operation;
    const code = built.get(operation) ?? target.build({ layers, inputs: inputs.map(locate), output: locate(output) });
    built.set(operation, code);
    return code[direction];
  };
  return {
    input: locate({ values: input }).values,
    logits: locate(logits),
    forward: forward.map(codeOf),
    backward: backward.map(codeOf),
    names: {
      forward: forward.map((task) => nameOf(task, 'forward')),
      backward: backward.map((task) => nameOf(task, 'backward')),
    },
  };
}

/** An activation may have the name of the layer that it is a setting of. */
function nameOf({ operation: { layers } }: Task, direction: Direction): string {
  const names = layers.map((layer) =>
    layer.type === 'activation' ? `${layer.name} (${layer.activation})` : layer.name,
  );
  return `${names.join(' + ')} ${direction}`;
}

function bufferFor(shape: Shape): Buffer {
  return { floats: sizeOf(shape) };
}

function connect(groups: readonly Group[], image: Buffer, training: boolean): Operation<Buffer>[] {
  const ports = new Map<number, Port<Buffer>>([[IMAGE, { values: image }]]);
  return groups.map((layers) => {
    const { id, output: shape } = lastOf(layers);
    const inputs = layers[0].inputs.map((source) => ({ ...ports.get(source) }) as Port<Buffer>);
    const learns = training && (layers.flatMap(weightsOf).some(isTrained) || inputs.some(({ gradient }) => gradient));
    const output = { values: bufferFor(shape), ...(learns && { gradient: bufferFor(shape) }) };
    ports.set(id, output);
    return { layers, inputs, output };
  });
}

/** Of a tensor's readers, the last writes its gradient. Each of the others gets a buffer of its own, which is added. */
function differentiate(operations: readonly Operation<Buffer>[]): Task[] {
  const tasks: Task[] = [];
  const written = new Set<Buffer>();
  for (const operation of operations.filter(({ output }) => output.gradient).reverse()) {
    tasks.push({ operation, direction: 'backward' });
    for (const port of operation.inputs) {
      const sum = port.gradient;
      if (sum && written.has(sum)) {
        port.gradient = { ...sum };
        tasks.push({ operation: accumulation(operation.layers[0], sum, port.gradient), direction: 'forward' });
      } else if (sum) written.add(sum);
    }
  }
  return tasks;
}

function accumulation({ name, id }: Layer, sum: Buffer, addend: Buffer): Operation<Buffer> {
  const input = vector(sum.floats);
  const add: Layer = { type: 'add', name, id, inputs: [id, id], input, output: input };
  return { layers: [add], inputs: [{ values: sum }, { values: addend }], output: { values: sum } };
}

function buffersOf({ operation: { inputs, output }, direction }: Task): (Buffer | undefined)[] {
  return [...inputs, output].flatMap(({ values, gradient }) => (direction === 'forward' ? values : [values, gradient]));
}

/** `timeline` has the buffers that each task touches. Those that are never alive together get one address. */
function share<Address>(
  timeline: (Buffer | undefined)[][],
  allocate: (floats: number) => Address,
): Map<Buffer, Address> {
  const rooms: { tenants: Buffer[]; floats: number; freeAfter: number }[] = [];
  for (const buffer of new Set(timeline.flat().filter((buffer) => buffer !== undefined))) {
    const touches = (buffers: (Buffer | undefined)[]): boolean => buffers.includes(buffer);
    const misfit = ({ floats }: Buffer): number => Math.abs(floats - buffer.floats);
    const free = rooms.filter(({ freeAfter }) => freeAfter < timeline.findIndex(touches));
    if (free.length === 0) rooms.push({ tenants: [], floats: 0, freeAfter: 0 });
    const room = free.sort((a, b) => misfit(a) - misfit(b))[0] ?? rooms[rooms.length - 1];
    room.tenants.push(buffer);
    room.floats = Math.max(room.floats, buffer.floats);
    room.freeAfter = timeline.findLastIndex(touches);
  }
  return new Map(
    rooms.flatMap(({ tenants, floats }) => {
      const address = allocate(floats);
      return tenants.map((buffer) => [buffer, address] as const);
    }),
  );
}

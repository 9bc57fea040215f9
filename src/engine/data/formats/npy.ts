// NumPy's .npy, alone or inside an .npz. Its header is a Python literal, which is matched and never evaluated.
import { FETCH_AGAIN } from '../../files/signatures.js';
import { roleInName } from '../detect/file-names.js';
import { refuse } from '../errors.js';
import type { Input } from '../inputs/input.js';
import { arrayPart, elementType } from './array.js';
import type { Part } from './format.js';

const VERSION_AT = 6;
const LENGTH_AT = 8;

export async function partOf(input: Input): Promise<Part | undefined> {
  const head = await input.head();
  const lengthBytes = head[VERSION_AT] === 1 ? 2 : 4;
  const start = LENGTH_AT + lengthBytes;
  const offset = head.length < start ? Infinity : start + head.readUIntLE(LENGTH_AT, lengthBytes);
  const header = offset > head.length ? '' : head.toString('latin1', start, offset);

  const descr = header.match(/['"]descr['"]: *(?:['"]([^'"]*)['"]|\[)/);
  const order = header.match(/['"]fortran_order['"]: *(True|False)/);
  const axes = header.match(/['"]shape['"]: *\(((?:\d+L?, *)*(?:\d+L?)?)\)/);
  if (!descr || !order || !axes) refuse(input.where, `Its NumPy header is cut short or damaged. ${FETCH_AGAIN}`);
  const shape = (axes[1].match(/\d+/g) ?? []).map(Number);
  if (descr[1] === '|O') {
    const problem = 'It holds pickled Python objects, which are never loaded. Save plain arrays of numbers or text.';
    return { holds: roleInName(input) ?? 'images', read: async () => refuse(input.where, problem) };
  }
  const type = () => elementType(input.where, descr[1] ?? 'structured');
  return arrayPart({ input, offset, shape, isFortran: order[1] === 'True', type });
}

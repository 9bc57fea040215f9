// IDX: two zero bytes, a type, the number of axes, each axis's length, then the values. Everything is big-endian.
import { FETCH_AGAIN } from '../../files/signatures.js';
import { refuse } from '../errors.js';
import type { Input } from '../inputs/input.js';
import { arrayPart, elementType } from './array.js';
import type { Part } from './format.js';

const TYPES: Record<number, string> = { 8: '>u1', 9: '>i1', 11: '>i2', 12: '>i4', 13: '>f4', 14: '>f8' };

export async function partOf(input: Input): Promise<Part | undefined> {
  const head = await input.head();
  const [, , typeCode, axes = 1] = head;
  const offset = 4 + 4 * axes;
  if (head.length < offset) refuse(input.where, `It is cut short in its IDX header. ${FETCH_AGAIN}`);
  if (!(typeCode in TYPES) || axes < 1 || axes > 4) refuse(input.where, `Its IDX header is damaged. ${FETCH_AGAIN}`);
  const shape = Array.from({ length: axes }, (_, axis) => head.readUInt32BE(4 + 4 * axis));
  return arrayPart({ input, offset, shape, isFortran: false, type: () => elementType(input.where, TYPES[typeCode]) });
}

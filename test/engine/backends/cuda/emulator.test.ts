// The interpreter can be trusted only if it catches the mistakes that would fail on a GPU, and accepts valid code.
import { describe, expect, test } from 'vitest';
import { Arena } from '#src/engine/backends/cuda/arena.js';
import { Stream } from '#src/engine/backends/cuda/stream.js';
import { Driver, driverPath } from '#src/engine/backends/nvidia/driver.js';
import { describeOnEmulatedGpu, emulate, lastFault } from './emulation.js';

/** `%rd1` is the output, `%r2` the shared cells, and `%rd3` and `%r3` this thread's word in each. `%p1` marks thread 0. */
const kernelOf = (body: string) => `
.target sm_60
.visible .entry probe(
  .param .u64 out
)
.maxntid 64, 1, 1
{
  .reg .pred %p<9>;
  .reg .b32 %r<9>;
  .reg .b64 %rd<9>;
  .shared .align 16 .b8 cells[256];
  ld.param.u64 %rd1, [out];
  mov.u32 %r1, %tid.x;
  mov.u32 %r2, cells;
  mad.lo.s32 %r3, %r1, 4, %r2;
  mul.wide.u32 %rd2, %r1, 4;
  add.s64 %rd3, %rd1, %rd2;
  setp.eq.s32 %p1, %r1, 0;
  ${body.replace(/[;:]/g, '$&\n')}
  ret;
}`;

/** Runs 64 threads on 64 words of output, which start as zeros unless they are `fresh`. */
function run(body: string, { fresh = false, overlap = false, ...launch } = {}) {
  const stream = new Stream(Driver.load(driverPath()), 0, { ptx: { layers: kernelOf(body) }, overlap });
  const out = new Arena(stream)[fresh ? 'floats' : 'zeros'](64);
  stream.run(
    [{ program: 'layers', kernel: 'probe', blocks: [1], threads: 64, parameters: {}, args: {}, ...launch }],
    out,
  );
  return stream.download(out, new Int32Array(64));
}

const TWO_BLOCKS = { blocks: [2] };
const SHARE = '@%p1 st.shared.u32 [%r2], 7;';
const TAKE = 'ld.shared.u32 %r4, [%r2];';
const BARRIER = 'bar.sync 0;';
const COPY = '@%p1 cp.async.cg.shared.global [%r2], [%rd1], 16, 16;';
const AWAIT = 'cp.async.wait_all;';

const FAULTS = {
  'out of bounds': [
    ['a store past an allocation', 'st.global.u32 [%rd3+4], 1;'],
    ['a load before an allocation', 'ld.global.u32 %r4, [%rd3+-4];'],
    ['a store past a shared variable', 'st.shared.u32 [%r3+4], 1;'],
    ['a null pointer', 'ld.global.u32 %r4, [%rd2];'],
  ],
  misaligned: [
    ['a global vector', '@%p1 st.global.v4.u32 [%rd1+8], {1, 2, 3, 4};'],
    ['a shared word', '@%p1 st.shared.u32 [%r2+2], 1;'],
    ["a matrix's row", 'ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r4, %r5, %r6, %r7}, [%r2+4];'],
  ],
  'races with|nothing wrote': [['a shared load with no barrier after the store', SHARE + TAKE]],
  'races with': [
    ['a shared store with no barrier after the loads', SHARE + BARRIER + TAKE + SHARE],
    ['a load of a copy with no barrier after the wait', COPY + BARRIER + AWAIT + TAKE],
    ['a copy with no barrier after the loads', SHARE + BARRIER + TAKE + COPY],
    ['two threads that store to one word', 'st.global.u32 [%rd1], %r1;'],
    ['a byte inside the word of another thread', 'st.shared.u32 [%r3], 1; @%p1 st.shared.u8 [%r2+5], 1;'],
    ['two blocks that store to one word, despite a barrier', `${BARRIER} st.global.u32 [%rd3], 1;`, TWO_BLOCKS],
    [
      'a block that stores what another loads',
      'ld.global.u32 %r4, [%rd3]; setp.eq.s32 %p2, %ctaid.x, 1; @%p2 st.global.u32 [%rd3], 1;',
      TWO_BLOCKS,
    ],
  ],
  'reads as constant': [
    ['a store after a cached load', `ld.global.nc.u32 %r4, [%rd3]; ${BARRIER} st.global.u32 [%rd3], 1;`],
    ['a cached load after a store', `st.global.u32 [%rd3], 1; ${BARRIER} ld.global.nc.u32 %r4, [%rd3];`],
  ],
  'nothing wrote': [
    ['fresh shared memory', TAKE],
    ['fresh global memory', 'ld.global.u32 %r4, [%rd3]; st.global.u32 [%rd3], 1;', { fresh: true }],
    ['a word of which one byte was written', 'st.shared.u8 [%r3], 1; ld.shared.u32 %r4, [%r3];'],
    [
      'what another block left in shared memory',
      'setp.eq.s32 %p2, %ctaid.x, 0; @%p2 st.shared.u32 [%r3], 1; ld.shared.u32 %r4, [%r3];',
      TWO_BLOCKS,
    ],
    ['a download of what a kernel left out', '@%p1 st.global.u32 [%rd3], 1;', { fresh: true }],
  ],
  'only some': [
    ['a barrier that one warp skips', `setp.lt.u32 %p2, %r1, 32; @%p2 bra DONE; ${BARRIER} DONE:`],
    ['a shuffle that one lane skips', '@%p1 bra DONE; shfl.sync.bfly.b32 %r4|%p2, %r1, 1, 31, -1; DONE:'],
  ],
  'does not know': [['an unknown instruction', 'atom.global.add.u32 %r4, [%rd1], 1;']],
};

describeOnEmulatedGpu('the PTX interpreter', () => {
  describe.each([false, true])('with the order of warps reversed: %s', (reversed) => {
    const cases = Object.entries(FAULTS).flatMap(([fault, rows]) =>
      rows.map(([title, body, launch]) => ({ fault, title, body, launch })),
    );
    test.each(cases)('catches $title', ({ fault, body, launch }) => {
      emulate({ reversed });
      expect(() => run(body, launch)).toThrow(/CUDA_ERROR_(LAUNCH_FAILED|INVALID_VALUE|INVALID_PTX)/);
      expect(lastFault()).toMatch(new RegExp(fault));
    });

    test('passes a value from one thread to all, across a barrier', () => {
      emulate({ reversed });
      expect([...run(`${SHARE} ${BARRIER} ${TAKE} st.global.u32 [%rd3], %r4;`)]).toEqual(Array(64).fill(7));
    });
  });

  test('lets neighbouring threads write the bytes of one word', () => {
    const body = `add.s32 %r4, %r2, %r1; st.shared.u8 [%r4], %r1; ${BARRIER} ld.shared.u32 %r5, [%r2+4];`;
    expect(run(`${body} st.global.u32 [%rd3], %r5;`)[0]).toBe(0x07060504);
  });

  test('completes an asynchronous copy only once its thread has waited for it', () => {
    const taken = (wait: string) => run(`${COPY} ${wait} ${BARRIER} ${TAKE} st.global.u32 [%rd3], %r4;`)[9];
    expect([taken(AWAIT), taken('')]).toEqual([0, -1]);
  });

  test('reconverges lanes with different loop counts at a shuffle', () => {
    const triangle = 'mov.u32 %r4, 0; mov.u32 %r5, %r1; bra LOOP; AFTER: shfl.sync.bfly.b32 %r6|%p3, %r4, 1, 31, -1;';
    const loop = 'LOOP: setp.eq.s32 %p2, %r5, 0; @%p2 bra AFTER; add.s32 %r4, %r4, %r5; sub.s32 %r5, %r5, 1; bra LOOP;';
    const sums = run(`${triangle} st.global.u32 [%rd3], %r6; ret; ${loop}`);
    expect([...sums]).toEqual(Array.from(sums.keys(), (thread) => ((thread ^ 1) * ((thread ^ 1) + 1)) / 2));
  });

  test('a fault names the kernel and the line', () => {
    expect(() => run(TAKE)).toThrow('CUDA_ERROR_LAUNCH_FAILED');
    expect(lastFault()).toBe('in probe at line 19, it reads memory that nothing wrote');
  });

  test.each([
    { threads: 96 },
    { blocks: [0] },
    { sharedBytes: 2 ** 20 },
    { parameters: { extra: 'int' } },
    { overlap: true },
  ])('%j is refused', (launch) => {
    expect(() => run('', launch)).toThrow('CUDA_ERROR_INVALID_VALUE');
  });
});

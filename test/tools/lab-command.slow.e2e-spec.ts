import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from '../../src/tools/launcher/programs.js';
import { breakwaterCommand, eventually, runBreakwater } from '../../src/tools/rig/index.js';
import { atEndOfFile, freshFolder } from '../support/cleanup.js';
import { ensureBuilt } from '../support/stack.js';

let out;
const lab = (...args) => runBreakwater(['lab', '--out', out, ...args], process.env);

async function traceOf(text) {
  const file = join(out, 'trace.txt');
  await writeFile(file, text);
  return file;
}

async function expectRefusal(args, message) {
  const refusal = { code: 1, stdout: '', stderr: expect.stringMatching(message) };
  await expect(lab(...args)).rejects.toMatchObject(refusal);
}

async function processes() {
  const { stdout } = await run('ps', ['-A', '-o', 'pid=,ppid=,stat=,args=']);
  const rows = stdout
    .trim()
    .split('\n')
    .map((line) => line.trim().split(/\s+/));
  return rows
    .filter(([, , state]) => !state.startsWith('Z'))
    .map(([pid, parent, , ...args]) => ({ pid: +pid, parent: +parent, args: args.join(' ') }));
}

beforeAll(async () => {
  await ensureBuilt();
  out = await freshFolder();
});

describe('before it starts anything', () => {
  it('refuses an unknown drill, and lists the drills', async () => {
    await expectRefusal(['crash', 'stampeed'], /no drill "stampeed"[^]*hot-key/);
  });

  it('refuses a seed that is no whole number', async () => {
    await expectRefusal(['--seed', '1.5'], /--seed.*whole number/);
  });

  it('refuses a trace that is missing', async () => {
    await expectRefusal(['--trace', join(out, 'none.txt')], /Cannot use the trace .*no such file/);
  });

  it.each([
    ['1\n2\nthree\n', /Line 3 .* is not a product id/],
    ['\n', /holds no ids/],
    ['1\n99999999999\n', /ids above 1,000,000/],
  ])('refuses the trace %j', async (text, message) => {
    await expectRefusal(['--trace', await traceOf(text)], message);
  });

  it('refuses a folder that it cannot write to', async () => {
    await expectRefusal(['--charts', await traceOf('1')], /Cannot write to the folder/);
  });
});

it('leaves no server or instance behind after Ctrl-C', async () => {
  const command = breakwaterCommand(['lab', '--quick', 'crash', '--out', out], process.env);
  const child = spawn(command.file, command.args, { env: command.env, stdio: 'ignore' });
  atEndOfFile(() => child.kill());
  const started = await eventually(
    async () => {
      const children = (await processes()).filter(({ parent }) => parent === child.pid);
      expect(children.filter(({ args }) => args.endsWith(' serve'))).toHaveLength(2);
      return children.map(({ pid }) => pid);
    },
    { timeoutMs: 240_000, intervalMs: 250 },
  );

  child.kill('SIGINT');
  await once(child, 'exit');

  await eventually(async () => {
    expect((await processes()).filter(({ pid }) => started.includes(pid))).toEqual([]);
  });
}, 300_000);

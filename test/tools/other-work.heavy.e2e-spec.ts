import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { run } from '../../src/tools/launcher/programs.js';
import { PACKAGE_ROOT, watchOtherWork } from '../../src/tools/rig/index.js';
import { atEndOfFile } from '../support/cleanup.js';
import { ensureBuilt } from '../support/stack.js';

const SPIN = `
  while (performance.now() < 1500);
  const { user, system } = process.cpuUsage();
  console.log((user + system) / 1000);`;

/** Says when it has begun, and prints the share when its input ends. */
const WATCH = `
  const { watchOtherWork } = await import(process.argv[1]);
  const otherWork = watchOtherWork();
  console.log('begun');
  process.stdin.resume().on('end', () => console.log(otherWork()));`;

/** Keeps every core busy, and gives the share of the machine that this really took. */
async function spin() {
  const startedAt = performance.now();
  const runs = await Promise.all(cpus().map(() => run(process.execPath, ['-e', SPIN])));
  const usedMs = runs.reduce((sum, { stdout }) => sum + Number(stdout), 0);
  return usedMs / runs.length / (performance.now() - startedAt);
}

const describeOnLinux = process.platform === 'linux' ? describe : describe.skip;

describeOnLinux('the measure of a busy machine', () => {
  it('counts the work of other programs', async () => {
    await ensureBuilt();
    const machine = pathToFileURL(join(PACKAGE_ROOT, 'dist/src/tools/rig/machine.js')).href;
    const watcher = spawn(process.execPath, ['--input-type=module', '-e', WATCH, machine]);
    atEndOfFile(() => watcher.kill());
    await once(watcher.stdout, 'data');

    const spun = await spin();
    watcher.stdin.end();
    const [share] = await once(watcher.stdout, 'data');

    expect(Number(share.toString())).toBeGreaterThan(spun * 0.7);
  });

  it('leaves out the programs that the lab itself started', async () => {
    const otherWork = watchOtherWork();
    const spun = await spin();

    expect(otherWork()).toBeLessThan(1 - spun * 0.7);
  });
});

// What the docs and the core's manifest say of versions must be what the test of the stacks runs.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, STACKS } from './stacks.js';

const read = (file) => readFileSync(join(ROOT, file), 'utf8');

it('lists in the docs the versions that are run', () => {
  const rows = [...read('docs/databases.md').matchAll(/^\| `(\S+)` +\|(.+)\|$/gm)];
  expect(rows.length).toBeGreaterThan(5);
  for (const [, name, cells] of rows) {
    const listed = cells.split('|').map((cell) => cell.trim());
    expect([name, listed]).toEqual([name, STACKS.map(({ packages }) => packages[name] ?? '')]);
  }
});

it("starts each of the core's peer ranges at the oldest stack", () => {
  const { peerDependencies } = JSON.parse(read('core/package.json'));
  const { packages } = STACKS[0];
  // The library imports neither of these, so any version may stand beside it.
  const unbounded = ['@nestjs/terminus', 'prom-client'];
  const names = Object.keys(packages).filter(
    (name) => name in peerDependencies && !unbounded.includes(name),
  );
  expect(names).toContain('@nestjs/core');
  for (const name of names) {
    expect([name, peerDependencies[name].split(' || ')[0]]).toEqual([name, `^${packages[name]}`]);
  }
});

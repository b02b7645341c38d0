// Runs publint and attw on the tarballs of both packages, as a host would get them.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

// The full package is an ES module, like the Nest 12 that it needs. attw says that `require` cannot
// load one, but every Node that we support can. The core has no such exception.
const PACKAGES = [
  { pack: ['pack'], attw: ['--ignore-rules', 'cjs-resolves-to-esm'] },
  { pack: ['run', 'pack:core', '--'], attw: [] },
];

for (const { pack, attw } of PACKAGES) {
  const folder = mkdtempSync(join(tmpdir(), 'breakwater-lint-'));
  if (run('npm', '--silent', ...pack, '--pack-destination', folder)) {
    const tarball = join(folder, readdirSync(folder)[0]);
    run('publint', '--strict', tarball);
    run('attw', tarball, '--no-definitely-typed', ...attw);
  }
  rmSync(folder, { recursive: true });
}

function run(program, ...args) {
  const passed = spawnSync(program, args, { stdio: 'inherit' }).status === 0;
  if (!passed) process.exitCode = 1;
  return passed;
}

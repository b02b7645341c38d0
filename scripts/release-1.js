// Builds release 1 from its commit, once, and prints the folder. Tests and benchmarks run it there.
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const COMMIT = 'fee72d2513c83e4200d4fa9158a584dca8a5b0b4';
const ROOT = fileURLToPath(new URL('..', import.meta.url));
const CACHE = join(ROOT, '.breakwater');

const sharesPackages = includes(
  fs.readFileSync(join(ROOT, 'package-lock.json')),
  git('show', `${COMMIT}:package-lock.json`),
);
// The name changes on the day that our packages stop being the ones that release 1 was built on.
const folder = join(CACHE, sharesPackages ? 'release-1' : 'release-1-with-packages');
if (!fs.existsSync(folder)) build();
console.log(folder);

/** The folder gets its name only when it is whole, so a build that was cut short is never used. */
function build() {
  console.error('Building release 1…');
  fs.mkdirSync(CACHE, { recursive: true });
  const cwd = fs.mkdtempSync(`${folder}.`);
  const run = (file, ...args) => execFileSync(file, args, { cwd, stdio: ['ignore', 2, 2] });
  try {
    execFileSync('tar', ['-x'], { cwd, input: git('archive', COMMIT) });
    if (sharesPackages) fs.symlinkSync('../../node_modules', join(cwd, 'node_modules'));
    else run('npm', 'ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund');
    run('npm', 'run', '--silent', 'build');
    // Another process may have built it meanwhile.
    if (!fs.existsSync(folder)) fs.renameSync(cwd, folder);
  } finally {
    fs.rmSync(cwd, { recursive: true, force: true });
  }
}

/** Whether one lock file has every package of another, at the same version. */
function includes(ourLock, theirLock) {
  const [ours, theirs] = [ourLock, theirLock].map((lock) => JSON.parse(lock).packages);
  return Object.entries(theirs).every(
    ([path, { version }]) => !path || ours[path]?.version === version,
  );
}

function git(...args) {
  try {
    return execFileSync('git', args, { cwd: ROOT, stdio: 'pipe', maxBuffer: Infinity });
  } catch (error) {
    console.error(
      `Release 1 is built from commit ${COMMIT}, and git cannot read it here.\n` +
        'In a shallow clone, run `git fetch --unshallow`. A copy without `.git`, such as the ' +
        'Docker image, cannot build it.\n' +
        String(error.stderr ?? error.message).trim(),
    );
    process.exit(1);
  }
}

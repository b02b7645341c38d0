import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { freshFolder } from '../support/index.js';

/** A checkout that holds our scripts, and an `npm` that runs `npmScript`. */
async function checkout(npmScript) {
  const root = await freshFolder();
  const write = (file, text) => {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), text, { mode: 0o755 });
  };
  for (const path of ['scripts/bootstrap.js', '.ci', 'package.json']) {
    cpSync(join(import.meta.dirname, '../..', path), join(root, path), { recursive: true });
  }
  write('bin/npm', `#!/bin/sh\n${npmScript}`);
  for (const tool of ['chromium', 'promtool', 'openssl', 'curl']) write(`bin/${tool}`, '');
  const env = { PATH: `${root}/bin:${process.env.PATH}` };
  return {
    write,
    run: (file, ...args) => spawnSync(file, args, { cwd: root, env, encoding: 'utf8' }),
  };
}

describe('the bootstrap', () => {
  it('installs and builds only what has changed', async () => {
    const { write, run } = await checkout(`
      if [ "$1" = ci ]; then mkdir -p node_modules; cp package-lock.json node_modules/.package-lock.json
      else mkdir -p dist/src; cp src/main.ts dist/src/main.js; fi`);
    const lock = (version) => JSON.stringify({ packages: { 'node_modules/a': { version } } });
    const after = (file, text) => {
      write(file, text);
      return run('node', 'scripts/bootstrap.js').stderr.match(/Installing|Building|Error/g);
    };
    for (const file of [
      'ormconfig.ts',
      'tsconfig.json',
      'tsconfig.build.json',
      'nest-cli.json',
      'src/main.ts',
    ])
      write(file, '');

    expect(after('package-lock.json', lock('1'))).toEqual(['Installing', 'Building']);
    expect(after('src/main.spec.ts', 'a test')).toBeNull();
    expect(after('src/main.ts', 'an edit')).toEqual(['Building']);
    expect(after('dist/src/main.js', 'another build')).toEqual(['Building']);
    expect(after('package-lock.json', lock('2'))).toEqual(['Installing', 'Building']);
  });
});

describe('.ci/run', () => {
  it.each([
    ['all is well', { numPassedTests: 3 }, 'exit 0', 0, '6 passed, 0 failed'],
    [
      'tests are skipped',
      { numPassedTests: 3, numPendingTests: 1 },
      'exit 0',
      0,
      '6 passed, 0 failed, 2 skipped',
    ],
    ['tests fail', { numFailedTests: 2 }, '[ "$1" != test ]', 1, '0 passed, 4 failed'],
    ['only lint fails', { numPassedTests: 3 }, '[ "$3" != lint ]', 1, '6 passed, 1 failed'],
  ])('sums up when %s', async (_case, report, ending, status, lastLine) => {
    const { run } = await checkout(`
      for word; do case $word in --outputFile=*) echo '${JSON.stringify(report)}' > "\${word#*=}";; esac; done
      ${ending}`);
    const result = run('.ci/run');
    expect([result.status, result.stdout.trim().split('\n').at(-1)]).toEqual([status, lastLine]);
  });
});

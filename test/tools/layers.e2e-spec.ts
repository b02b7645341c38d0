import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { freshFolder } from '../support/index.js';

const ROOT = join(import.meta.dirname, '../..');

/** Runs a command in a checkout whose `src/lib` holds only these files. */
async function runOn(files, ...command) {
  const cwd = await freshFolder();
  cpSync(join(ROOT, '.oxlintrc.json'), join(cwd, '.oxlintrc.json'));
  for (const [file, text] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, 'src/lib', file)), { recursive: true });
    writeFileSync(join(cwd, 'src/lib', file), text);
  }
  return spawnSync(process.execPath, command, { cwd, encoding: 'utf8' });
}

const checkLayers = (files) => runOn(files, join(ROOT, 'scripts/check-layers.js'));

it('lets imports run down, and between sub-folders in one direction', async () => {
  const result = await checkLayers({
    'index.ts': "export * from './nest/modules/a.js';",
    'nest/modules/a.ts': "import '../cache/a.js'; import '../../cache/a.js';",
    'nest/support/a.ts': "import '../lock/a.js';",
    'cache/a.ts': "import './copies/a.js'; import '../support/a.js';",
    'cache/copies/a.ts': "import '../b.js';",
  });
  expect(result).toMatchObject({ status: 0, stderr: '' });
});

it('names every import that runs up, sideways, out of the library or in a ring', async () => {
  const { status, stderr } = await checkLayers({
    'changes/binlog/up.ts': "import type { A } from '../../cache/a.js';",
    'lock/sideways.ts': "export * from '../throttle/a.js';",
    'cache/out.ts': "await import('../../database/a.js');",
    'extra/new.ts': "import '../support/a.js';",
    'cache/a/deep/one.ts': "import '../../b/other.js';",
    'cache/b/one.ts': "import '../c/other.js';",
    'cache/c/one.ts': "import '../a/other.js';",
    'cache/d/bystander.ts': "import '../a/other.js';",
  });
  expect(status).toBe(1);
  expect(stderr.trim().split('\n').toSorted()).toEqual([
    'cache/a/deep/one.ts imports cache/b/other.js: cache/a/ and cache/b/ are in a cycle',
    'cache/b/one.ts imports cache/c/other.js: cache/b/ and cache/c/ are in a cycle',
    'cache/c/one.ts imports cache/a/other.js: cache/c/ and cache/a/ are in a cycle',
    'cache/out.ts imports ../database/a.js: the library must not import from the service',
    'changes/binlog/up.ts imports cache/a.js: cache/ is not below changes/',
    'extra/new.ts imports support/a.js: extra is in none of the layers in scripts/check-layers.js',
    'lock/sideways.ts imports throttle/a.js: throttle/ is not below lock/',
  ]);
});

it("names a ring between the service's folders", async () => {
  const { stderr } = await checkLayers({
    'index.ts': '',
    '../main.ts': "import './cli/a.js';",
    '../cli/a.ts': "import '../lab/rig/a.js'; import '../serve.js'; import '../lib/index.js';",
    '../lab/rig/a.ts': "import '../../cli/launcher/a.js';",
  });
  expect(stderr.trim().split('\n').toSorted()).toEqual([
    'cli/a.ts imports lab/rig/a.js: cli/ and lab/ are in a cycle',
    'lab/rig/a.ts imports cli/launcher/a.js: lab/ and cli/ are in a cycle',
  ]);
});

it('keeps TypeORM in database/, and the HTTP pipeline in nest/', async () => {
  const typeorm = "export { DataSource } from 'typeorm';";
  const pipeline = "export type { ExecutionContext } from '@nestjs/common';";
  const files = {
    'database/typeorm.ts': typeorm,
    'database/pipeline.ts': pipeline,
    'cache/typeorm.ts': typeorm,
    'cache/pipeline.ts': pipeline,
    'cache/types.ts': "export type { DataSource } from 'typeorm';",
    'nest/typeorm.ts': typeorm,
    'nest/pipeline.ts': pipeline,
  };
  const { stdout } = await runOn(files, join(ROOT, 'node_modules/.bin/oxlint'), '--format=json');
  expect(
    JSON.parse(stdout)
      .diagnostics.map(({ filename }) => filename)
      .toSorted(),
  ).toEqual([
    'src/lib/caches/pipeline.ts',
    'src/lib/caches/typeorm.ts',
    'src/lib/stores/database/pipeline.ts',
    'src/lib/nest/typeorm.ts',
  ]);
});

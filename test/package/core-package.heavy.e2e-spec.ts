// The core's tarball, beside only the packages that each test names. They are links to this
// repository's, so nothing is downloaded, and Nest is version 12, an ES module.
import { mkdir, readdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import ts from 'typescript';
import { run } from '../../src/tools/launcher/programs.js';
import * as library from '../../src/lib/index.js';
import {
  ensureBuilt,
  freshDatabase,
  freshFolder,
  freshRedis,
  PACKAGE_ROOT,
} from '../support/index.js';

const CORE = 'nestjs-breakwater-core';
const BUILD_MS = 600_000;
let destination, tarball;

beforeAll(async () => {
  await ensureBuilt();
  destination = join(await freshFolder(), 'not there yet');
  const args = ['run', 'pack:core', '--', '--pack-destination', destination];
  await Promise.all([1, 2].map(() => run('npm', args, { cwd: PACKAGE_ROOT })));
  tarball = join(destination, (await readdir(destination))[0]);
}, BUILD_MS);

async function hostWith(...optionalPeers) {
  const folder = await freshFolder();
  const core = join(folder, 'node_modules', CORE);
  await mkdir(core, { recursive: true });
  await run('tar', ['-xzf', tarball, '--strip-components=1', '-C', core]);
  const manifest = JSON.parse(await readFile(join(core, 'package.json'), 'utf8'));
  const required = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }).filter(
    (name) => !manifest.peerDependenciesMeta[name],
  );
  for (const name of [...required, '@types/node', ...optionalPeers]) {
    const link = join(folder, 'node_modules', name);
    await mkdir(dirname(link), { recursive: true });
    await symlink(join(PACKAGE_ROOT, 'node_modules', name), link);
  }
  const write = (file, source) => writeFile(join(folder, file), source);
  const node = (args, env) => run(process.execPath, args, { cwd: folder, env });
  return { folder, core, manifest, write, node };
}

/** In the host's files and in our declarations, as with `skipLibCheck: false`. */
function typeErrors({ folder, core }, module, moduleResolution, names) {
  const settings = { module, moduleResolution, strict: true, lib: ['es2022'], types: ['node'] };
  const { options } = ts.convertCompilerOptionsFromJson(settings, folder);
  const files = names.map((name) => join(folder, name));
  const program = ts.createProgram(files, options);
  return program
    .getSourceFiles()
    .filter(({ fileName }) => files.includes(fileName) || fileName.startsWith(core))
    .flatMap((file) => program.getSemanticDiagnostics(file))
    .map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n'));
}

it('leaves one whole tarball when it is packed twice at once', async () => {
  expect(await readdir(destination)).toEqual([expect.stringMatching(`^${CORE}-.+\\.tgz$`)]);
  expect((await readdir((await hostWith()).core)).sort()).toEqual([
    'CHANGELOG.md',
    'LICENSE',
    'README.md',
    'THIRD-PARTY-LICENSES',
    'dist',
    'docs',
    'package.json',
  ]);
});

it('brings nothing of the service along', async () => {
  expect(Object.keys((await hostWith()).manifest.dependencies).sort()).toEqual([
    '@guanmingchiu/sqlparser-ts',
    '@opentelemetry/api',
    'commander',
    'dotenv',
    'ioredis',
    'ipaddr.js',
    'libpg-query',
    'redlock',
  ]);
});

describe('without any optional peer', () => {
  let host;
  beforeAll(async () => {
    host = await hostWith();
  });

  it.each([
    // Nest is still loading when the core asks for it.
    ['mjs', `await Promise.all([import('@nestjs/core'), import('${CORE}')]);`],
    ['cjs', `require('${CORE}');`],
  ])('gives import and require the same exports, in a .%s file', async (extension, start) => {
    await host.write(
      `load.${extension}`,
      `${start}
      Promise.all([import('${CORE}'), import('node:module')]).then(([imported, { createRequire }]) => {
        const required = createRequire(process.argv[1])('${CORE}');
        const same = Object.keys(imported).filter((name) => imported[name] === required[name]);
        console.log(JSON.stringify(same));
      });`,
    );
    const { stdout, stderr } = await host.node([`load.${extension}`]);
    expect(JSON.parse(stdout)).toEqual(Object.keys(library).sort());
    expect(stderr).toBe('');
  });

  it.each([
    ['commonjs', 'node10', ['app.ts']],
    ['node16', 'node16', ['app.cts', 'app.mts']],
    ['preserve', 'bundler', ['app.mts']],
  ])('has types that compile as %s with %s', async (module, resolution, files) => {
    const source = `import { BreakwaterModule } from '${CORE}';
      BreakwaterModule.forRoot({ keyPrefix: 'app', redis: { url: '' } });
      // @ts-expect-error
      BreakwaterModule.forRoot({ keyPrefix: 'app', redis: { url: '' }, pool: 'mysql://' });`;
    for (const file of files) await host.write(file, source);
    expect(typeErrors(host, module, resolution, files)).toEqual([]);
  });
});

it("has TypeORM's own types where TypeORM is installed", async () => {
  const host = await hostWith('typeorm');
  await host.write(
    'app.mts',
    `import type { Transaction } from '${CORE}';
    export const wrong = (tx: Transaction): number => tx.manager;`,
  );
  expect(typeErrors(host, 'nodenext', 'nodenext', ['app.mts'])).toEqual([
    "Type 'EntityManager' is not assignable to type 'number'.",
  ]);
});

describe('in an app that follows the binlog', () => {
  const APP = `
    import { setTimeout as sleep } from 'node:timers/promises';
    import { NestFactory } from '@nestjs/core';
    import { createPool } from 'mysql2/promise';
    import * as core from '${CORE}';

    const pool = createPool(process.env.DATABASE_URL);
    await core.createBreakwaterTables(pool);
    await pool.query("CREATE TABLE notes (id INT PRIMARY KEY, text TEXT) SELECT 1 id, 'old' text");
    const notes = core.defineCache({
      name: 'note',
      key: core.keys.integer,
      dependsOn: () => [],
      loadOne: async (id) => (await pool.query('SELECT text FROM notes WHERE id = ?', [id]))[0][0],
    });
    const imports = [
      core.BreakwaterModule.forRoot({ pool, redis: { url: process.env.REDIS_URL }, keyPrefix: 'app' }),
      core.BreakwaterModule.forFeature([notes]),
      core.BinlogModule.forRoot({ tables: [{ table: 'notes', cache: 'note' }] }),
    ];
    const app = await NestFactory.createApplicationContext({ module: class {}, imports }, { logger: false, abortOnError: false });
    const caches = app.get(core.CacheService);
    while (app.get(core.Binlog).stats().state !== 'current') await sleep(20);
    console.log((await caches.get(notes, 1)).text);
    await pool.query("UPDATE notes SET text = 'new'");
    while (app.get(core.Binlog).stats().events === 0) await sleep(20);
    console.log((await caches.get(notes, 1, { consistency: 'strong' })).text);
    process.exit();`;

  async function runApp(host) {
    const [database, redis] = await Promise.all([freshDatabase(), freshRedis()]);
    await host.write('app.mjs', APP);
    return host.node(['app.mjs'], { DATABASE_URL: database.url, REDIS_URL: redis.url });
  }

  it('says how to install the reader', async () => {
    await expect(runApp(await hostWith('mysql2'))).rejects.toThrow(
      'Run: npm install @vlasky/zongji@0.9',
    );
  });

  it('loads the reader once it is installed, and sees plain SQL', async () => {
    expect((await runApp(await hostWith('mysql2', '@vlasky/zongji'))).stdout).toBe('old\nnew\n');
  });
});

it("creates the tables and the triggers with its own command, given only the app's driver", async () => {
  const [host, database] = await Promise.all([hostWith('mysql2'), freshDatabase()]);
  await database.query('CREATE TABLE notes (id INT PRIMARY KEY)');
  await host.write(
    'caches.mjs',
    `import { watch } from '${CORE}'; export const notes = watch('notes', { by: ['id'] });`,
  );
  const command = join(host.core, host.manifest.bin.breakwater);
  const breakwater = (...args) => host.node([command, ...args], { DATABASE_URL: database.url });

  await breakwater('tables');
  await breakwater('triggers', 'caches.mjs', '--install');
  await breakwater('check', 'caches.mjs');
  await database.query('INSERT INTO notes VALUES (7)');

  expect(await database.query('SELECT 1 FROM breakwater_outbox')).toHaveLength(1);
  expect((await breakwater('--version')).stdout).toBe(`${host.manifest.version}\n`);
  const withoutDriver = breakwater('tables', '--url', database.url.replace(/^\w+/, 'postgres'));
  await expect(withoutDriver).rejects.toThrow('Run: npm install pg@8');
});

import { cp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from '../../src/tools/launcher/programs.js';
import { freshDatabase, freshFolder, freshRedis } from '../support/index.js';
import { BLOG, copyBlog } from '../examples/blog/blog-folder.js';

const ROOT = join(import.meta.dirname, '../..');
const INSTALL_MS = 600_000;
let app, packed, manifest;

// npm hands its settings to scripts, and this checkout's are not the example's.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|config_local)_/.test(name)),
);
async function inApp(command, args, more = {}, folder = '.') {
  const options = { cwd: join(app, folder), env: { ...env, ...more } };
  const { stdout } = await run(command, args, options).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

async function expectExampleToPass(folder) {
  const [database, redis] = await Promise.all([freshDatabase(), freshRedis()]);
  const stores = { DATABASE_URL: database.url, REDIS_URL: redis.url, API_TOKEN: 'token' };
  expect(await inApp('npm', ['test'], stores, folder)).toMatch(/^# pass 4\n# fail 0$/m);
  return stores;
}

beforeAll(async () => {
  app = await freshFolder();
  manifest = JSON.parse(await readFile(join(ROOT, 'package.json'), 'utf8'));
  const filter = (path) => !/\/(node_modules|dist)$/.test(path);
  await cp(join(ROOT, 'examples/articles'), app, { recursive: true, filter });
  const [{ filename, files }] = JSON.parse(await inApp('npm', ['pack', '--json', ROOT]));
  packed = files.map(({ path }) => path);
  const quickly = ['--prefer-offline', '--ignore-scripts', '--no-audit', '--no-fund'];
  await inApp('npm', ['install', ...quickly, `./${filename}`]);
}, INSTALL_MS);

it('holds the library, the lab and the dashboard, and nothing of their making', async () => {
  const page = await readdir(join(ROOT, 'src/service/dashboard/public'), { recursive: true });
  const wanted = [
    'lib/index.d.ts',
    'tools/lab/lab.js',
    ...page.filter((file) => file.includes('.')).map((file) => `service/dashboard/public/${file}`),
  ];
  expect(packed).toEqual(expect.arrayContaining(wanted.map((file) => `dist/src/${file}`)));
  expect(packed).toContain('docs/quick-start.md');
  // The lab writes the guide beside its report.
  expect(packed).toEqual(expect.arrayContaining(['docs/guide/README.md', 'docs/images/crash.svg']));
  const others = packed.filter(
    (file) =>
      !/^(dist\/src\/|docs\/.*md$|docs\/images\/.*svg$|package.json$|LICENSE$|README|CHANGELOG)/.test(
        file,
      ),
  );
  expect(others).toEqual([]);
  expect(packed.filter((file) => /[.-](spec|test)\.|tsbuildinfo/.test(file))).toEqual([]);
});

it("shares the host's one copy of each peer", async () => {
  const { packages } = JSON.parse(await readFile(join(app, 'package-lock.json'), 'utf8'));
  for (const peer of Object.keys(manifest.peerDependencies)) {
    const copies = Object.keys(packages).filter((path) => path.endsWith(`node_modules/${peer}`));
    expect(copies).toEqual([`node_modules/${peer}`]);
  }
});

it('installs its command', async () => {
  expect(await inApp(join(app, 'node_modules/.bin/breakwater'), ['--version'])).toBe(
    `${manifest.version}\n`,
  );
});

// It lies in a folder of the app, whose packages it shares. That saves a second install.
describe('for the blog example', () => {
  beforeAll(() => copyBlog(join(app, 'blog')));
  afterAll(() => rm(join(app, 'blog'), { recursive: true, force: true }));

  it('finds the versions that it asks for', async () => {
    const read = async (...path) => JSON.parse(await readFile(join(...path), 'utf8'));
    const { dependencies, devDependencies } = await read(BLOG, 'package.json');
    for (const [name, version] of Object.entries({ ...dependencies, ...devDependencies })) {
      expect(await read(app, 'node_modules', name, 'package.json')).toMatchObject({
        name,
        version,
      });
    }
  });

  it(
    'passes its type check and its tests, and needs no other triggers',
    async () => {
      const stores = await expectExampleToPass('blog');
      const command = join(app, 'node_modules/.bin/breakwater');
      expect(await inApp(command, ['check'], stores, 'blog')).toContain(
        'Checked: articles, article_tags, tags, users.',
      );
    },
    INSTALL_MS,
  );
});

describe('with the service, Fastify and the binlog reader taken away', () => {
  beforeAll(async () => {
    const built = 'nestjs-breakwater/dist/src';
    const service = (await readdir(join(app, 'node_modules', built))).filter(
      (name) => name !== 'lib',
    );
    const packages = [
      'fastify',
      '@fastify',
      '@nestjs/platform-fastify',
      '@nestjs/swagger',
      '@vlasky',
      'prom-client',
    ];
    for (const path of [...service.map((name) => join(built, name)), ...packages]) {
      await rm(join(app, 'node_modules', path), { recursive: true });
    }
  });

  it(
    'passes the type check and the tests of the example, which is CommonJS',
    async () => {
      await expectExampleToPass('.');
    },
    INSTALL_MS,
  );

  it('can be imported by an ES module', async () => {
    const source = "import { Cached } from 'nestjs-breakwater'; console.log(typeof Cached('a'));";
    await writeFile(join(app, 'import.mjs'), source);
    expect(await inApp(process.execPath, ['import.mjs'])).toBe('function\n');
  });
});

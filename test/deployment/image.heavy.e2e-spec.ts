// Follows the Dockerfile's last stage in a plain folder, so it needs no Docker.
import { existsSync, readFileSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from '../../src/tools/launcher/programs.js';
import {
  ensureBuilt,
  freshDatabase,
  freshFolder,
  PACKAGE_ROOT,
  startStack,
} from '../support/index.js';

const read = (file) => readFileSync(join(PACKAGE_ROOT, file), 'utf8');
const dockerfile = read('Dockerfile');
const stage = dockerfile.slice(dockerfile.indexOf('AS service'));
let image;

beforeAll(async () => {
  await ensureBuilt();
  image = await freshFolder();
  const copied = /^COPY (.+) \.\/$/m.exec(dockerfile)[1].split(' ');
  for (const path of [...copied, 'dist']) {
    await cp(join(PACKAGE_ROOT, path), join(image, path), { recursive: true });
  }
  const install = /^RUN npm (ci .+?) &&/m.exec(stage)[1].split(' ');
  await run('npm', [...install, '--prefer-offline', '--prefix', image], { cwd: image });
}, 600_000);

it('holds no package that only development needs', () => {
  const { packages } = JSON.parse(read('package-lock.json'));
  const installed = Object.keys(packages).filter((path) => path && existsSync(join(image, path)));
  expect(installed).toContain('node_modules/fastify');
  expect(installed.filter((path) => packages[path].dev || packages[path].devOptional)).toEqual([]);
});

it('migrates, seeds and serves with those packages alone', async () => {
  const program = join(image, /^ENTRYPOINT \["node", "(.+)"\]$/m.exec(stage)[1]);
  const database = await freshDatabase();
  for (const args of [['migrate'], ['seed', '--count', '3']]) {
    const options = { cwd: image, env: { DATABASE_URL: database.url } };
    await run(process.execPath, [program, ...args], options);
  }
  const stack = await startStack({ database, instances: 0 });
  const instance = await stack.addInstance({ BINLOG: 'on' }, program);

  expect((await instance.patch(1, { name: 'Renamed' })).status).toBe(200);
  expect((await instance.read(1)).text).toContain('Renamed');
  for (const path of ['/docs', '/docs-json', '/dashboard', '/metrics']) {
    expect([path, (await instance.http.get(path)).status]).toEqual([path, 200]);
  }
});

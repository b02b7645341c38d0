import { once } from 'node:events';
import { mkdir, mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { transformFile } from '@swc/core';

/**
 * One MySQL serves the whole run. It starts when a test first asks for its address, so that
 * running a single unit spec starts nothing.
 */
export default async function globalSetup({ rootDir, testPathPatterns }) {
  const { startMysql, startRedis, launchPostgres } = await importLauncher(rootDir);
  let started;
  const mysql = () => (started ??= startMysql());

  if (!testPathPatterns.isSet()) {
    // A download belongs here, where it shows its progress and no test's time limit runs.
    const redis = await startRedis();
    await redis.stop();
    // Without PostgreSQL only its own tests fail, and they say how to install it.
    const postgres = await launchPostgres().catch(() => undefined);
    await postgres?.stop();
    const names = [await mysql(), postgres ?? [], redis]
      .flat()
      .map(({ program }) => `${program.flavour} ${program.version}`);
    console.error(`\nTesting on ${names.join(', ')}`);
  }

  const desk = createServer((_request, response) => {
    // On a busy machine a kept-alive connection times out just as the next file reuses it.
    response.setHeader('connection', 'close');
    mysql().then(
      ({ url }) => response.end(url),
      ({ message }) => response.writeHead(500).end(message),
    );
  });
  // An idle connection that timed out just as a test reused it would fail that test.
  desk.keepAliveTimeout = 0;
  await once(desk.listen(0, '127.0.0.1'), 'listening');
  process.env.TEST_MYSQL_DESK = `http://127.0.0.1:${desk.address().port}`;

  globalThis.stopTestServers = async () => {
    desk.close();
    desk.closeAllConnections();
    await started?.then((server) => server.stop()).catch(() => undefined);
  };
}

/** Jest maps no `.js` import to its `.ts` file here, and `dist` may be missing or old. */
async function importLauncher(rootDir) {
  const launcher = 'src/tools/launcher';
  const postgres = 'test/support/postgres-server.ts';
  const files = (await readdir(join(rootDir, launcher))).map((name) => join(launcher, name));
  await mkdir(join(rootDir, '.breakwater'), { recursive: true });
  const target = await mkdtemp(join(rootDir, '.breakwater/launcher-'));
  const built = (file) => join(target, file.replace(/\.ts$/, '.js'));
  try {
    for (const file of [...files, postgres]) {
      const { code } = await transformFile(join(rootDir, file), { jsc: { target: 'es2022' } });
      await mkdir(dirname(built(file)), { recursive: true });
      await writeFile(built(file), code);
    }
    const load = (file) => import(pathToFileURL(built(file)).href);
    return {
      ...(await load(`${launcher}/mysql-server.ts`)),
      ...(await load(`${launcher}/redis-server.ts`)),
      ...(await load(postgres)),
    };
  } finally {
    await rm(target, { recursive: true });
  }
}

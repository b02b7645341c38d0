import { cp, readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Command, ManagedProcess } from '../../../src/tools/launcher/managed-process.js';
import { freePort, LOOPBACK } from '../../../src/tools/launcher/ports.js';
import { run } from '../../../src/tools/launcher/programs.js';
import {
  atEndOfFile,
  ensureBuilt,
  freshFolder,
  HttpClient,
  PACKAGE_ROOT,
} from '../../support/index.js';

const EXAMPLE = join(PACKAGE_ROOT, 'examples/courses');
const MIGRATIONS = join(EXAMPLE, 'prisma/migrations');

/** A copy of the example, with the packed core installed, and built. */
export async function installedExample(): Promise<string> {
  const folder = await freshFolder();
  const filter = (path: string): boolean => !/\/(node_modules|dist|generated)$|\.tgz$/.test(path);
  await Promise.all([ensureBuilt(), cp(EXAMPLE, folder, { recursive: true, filter })]);
  await runIn(PACKAGE_ROOT, 'npm', ['run', 'pack:core', '--', '--pack-destination', folder]);
  const tarball = (await readdir(folder)).find((name) => name.endsWith('.tgz'));
  // Prisma's install script would download engines from outside the registry.
  const flags = ['--ignore-scripts', '--prefer-offline', '--no-audit', '--no-fund'];
  await runIn(folder, 'npm', ['install', ...flags, `./${tarball}`]);
  await runIn(folder, 'npm', ['run', 'build']);
  return folder;
}

/** Gives what the program prints. */
export async function runIn(cwd: string, file: string, args: string[], more = {}): Promise<string> {
  // npm's settings for this checkout must not reach the copy, and Prisma must not look for updates.
  const own = Object.entries(process.env).filter(([name]) => !name.startsWith('npm_config_local'));
  const env = { ...Object.fromEntries(own), CHECKPOINT_DISABLE: '1', ...more };
  const { stdout } = await run(file, args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

/** The SQL of each migration, in Prisma's order. */
export async function migrations(): Promise<string[]> {
  const folders = (await readdir(MIGRATIONS)).filter((name) => /^\d/.test(name)).toSorted();
  return Promise.all(
    folders.map((one) => readFile(join(MIGRATIONS, one, 'migration.sql'), 'utf8')),
  );
}

/** The example in a process of its own, with its own settings. */
export class CoursesApp extends ManagedProcess {
  readonly http: HttpClient;

  private constructor(
    private readonly folder: string,
    private readonly env: NodeJS.ProcessEnv,
  ) {
    super();
    this.http = new HttpClient(`http://${LOOPBACK}:${env.PORT}`);
  }

  static async start(folder: string, stores: NodeJS.ProcessEnv): Promise<CoursesApp> {
    const app = new CoursesApp(folder, { ...stores, PORT: String(await freePort()) });
    atEndOfFile(() => app.kill().then(() => app.http.close()));
    await app.start();
    return app;
  }

  protected command(): Command {
    return { file: process.execPath, args: ['dist/main.js'], cwd: this.folder, env: this.env };
  }

  protected isReady(): boolean {
    return this.logs.includes('successfully started');
  }
}

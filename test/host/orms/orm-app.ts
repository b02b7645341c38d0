import { cp, readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Explanation } from '../../../src/lib/index.js';
import { type Command, ManagedProcess } from '../../../src/tools/launcher/managed-process.js';
import { freePort, LOOPBACK } from '../../../src/tools/launcher/ports.js';
import {
  atEndOfFile,
  ensureBuilt,
  eventually,
  freshProxy,
  HttpClient,
  PACKAGE_ROOT,
  type TcpProxy,
  waitFor,
} from '../../support/index.js';
import { Project } from '../../package/stacks/project.js';
import type { Replicated } from './databases.js';

const APP = join(import.meta.dirname, 'app');
// Prisma's install script would download engines from outside the registry, and so would `generate`.
const NPM_FLAGS = ['--ignore-scripts', '--prefer-offline', '--no-audit', '--no-fund'];
const NO_ENGINES = {
  PRISMA_SCHEMA_ENGINE_BINARY: '/dev/null',
  PRISMA_QUERY_ENGINE_LIBRARY: '/dev/null',
  CHECKPOINT_DISABLE: '1',
};

/** A copy of the app, with the ORMs of its lock file and the packed core. Gives its folder. */
export async function installedApp(): Promise<string> {
  const project = await Project.create();
  const { folder } = project;
  await cp(APP, folder, { recursive: true });
  const pack = async () => {
    await ensureBuilt();
    const args = ['scripts/core/pack.js', '--pack-destination', folder];
    await new Project(PACKAGE_ROOT).run(process.execPath, args);
  };
  await Promise.all([project.run('npm', ['ci', ...NPM_FLAGS]), pack()]);
  const tarball = (await readdir(folder)).find((name) => name.endsWith('.tgz'));
  await project.run('npm', ['install', ...NPM_FLAGS, `./${tarball}`]);

  const schema = await readFile(join(APP, 'schema.prisma'), 'utf8');
  async function generate(name: string, provider: string, features: string) {
    const text = schema.replace('FOLDER', name).replace('PROVIDER', provider);
    const file = `${name}.prisma`;
    await project.write(file, text.replace('FEATURES', features));
    await project.run('node_modules/.bin/prisma', ['generate', '--schema', file], NO_ENGINES);
  }
  for (const [dialect, provider] of Object.entries({ mysql: 'mysql', postgres: 'postgresql' })) {
    await Promise.all([
      generate(dialect, provider, ''),
      generate(`${dialect}-joins`, provider, '"relationJoins"'),
    ]);
  }
  return folder;
}

/** Two answers with the same `run` come from one run of the method. */
export interface Answer {
  text: unknown;
  run: number;
}

/** The app in a process of its own, on one ORM and one database. */
export class OrmApp extends ManagedProcess {
  private readonly http: HttpClient;
  private lastId = 0;
  private readonly unusedIds: number[] = [];

  private constructor(
    private readonly folder: string,
    readonly database: Replicated,
    /** It stands between the app and the primary. */
    readonly proxy: TcpProxy,
    private readonly env: NodeJS.ProcessEnv,
  ) {
    super();
    this.http = new HttpClient(`http://${LOOPBACK}:${env.PORT}`);
  }

  static async start(folder: string, database: Replicated, env: object): Promise<OrmApp> {
    const proxy = await freshProxy(database.url);
    const urls = { DATABASE_URL: proxy.url, REPLICA_URL: database.replicaUrl };
    const app = new OrmApp(folder, database, proxy, {
      ...env,
      ...urls,
      PORT: String(await freePort()),
    });
    atEndOfFile(() => app.kill().then(() => app.http.close()));
    await app.start();
    return app;
  }

  async ask(verb: string, action: string, given = {}) {
    const path = `/${action}?with=${encodeURIComponent(JSON.stringify(given))}`;
    const reply = await this.http.send(verb, path);
    if (reply.status >= 300) throw new Error(`${reply.text}\n${this.logs.slice(-3000)}`);
    return reply.json().result;
  }

  read(id: number, method = 'find'): Promise<Answer> {
    return this.ask('GET', 'read', { method, id });
  }

  /** What `CacheService.explain()` says of these methods. */
  async explain(...methods: string[]): Promise<Explanation[]> {
    const all: Explanation[] = await this.ask('GET', 'explain');
    return methods.map((method) => all.find(({ name }) => name === `AppModule.Notes.${method}`)!);
  }

  /** Reads until the answer is a hit, and gives it. */
  async warm(id: number, method = 'find'): Promise<Answer> {
    await this.settle();
    const hit = async () => {
      const [first, second] = [await this.read(id, method), await this.read(id, method)];
      if (first.run !== second.run) throw new Error(`No hit.\n${this.logs.slice(-1500)}`);
      return second;
    };
    return eventually(hit);
  }

  /** Notes that nobody has read, each with an author of the same id. All their texts are "old". */
  async freshNotes(count: number): Promise<number[]> {
    if (this.unusedIds.length < count) this.unusedIds.push(...(await this.addNotes()));
    return this.unusedIds.splice(0, count);
  }

  async freshNote(): Promise<number> {
    return (await this.freshNotes(1))[0];
  }

  /** Many at a time, because a write takes a moment to reach the log. */
  private async addNotes(): Promise<number[]> {
    const ids = Array.from({ length: 100 }, () => ++this.lastId);
    const values = (row) => ids.map((id) => `(${row(id)})`).join();
    for (const sql of [
      `INSERT INTO authors VALUES ${values((id) => `${id}, 'old'`)}`,
      `INSERT INTO notes VALUES ${values((id) => `${id}, 'old', ${id}`)}`,
    ]) {
      const catchUp = await this.database.writeAhead(sql);
      await catchUp();
    }
    await this.settle();
    return ids;
  }

  /** Changes a text as another program would. */
  async change(table: string, id: number, text: string): Promise<void> {
    await this.database.query(`UPDATE ${table} SET text = '${text}' WHERE id = ${id}`);
  }

  /**
   * Waits until the app knows of every write so far. A write outdates copies once more when it moves
   * from the outbox to the log, and that would hide a value that was wrongly stored.
   */
  async settle(): Promise<void> {
    const waitingWrites = () => this.database.query('SELECT 1 FROM breakwater_outbox');
    await waitFor(async () => (await waitingWrites()).length === 0);
    await this.ask('GET', 'catchUp');
  }

  protected command(): Command {
    return { file: process.execPath, args: ['main.js'], cwd: this.folder, env: this.env };
  }

  protected isReady(): boolean {
    return this.logs.includes('The app is listening');
  }
}

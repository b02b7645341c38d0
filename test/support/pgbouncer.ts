import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Command, ManagedProcess } from '../../src/tools/launcher/managed-process.js';
import { freePort, LOOPBACK } from '../../src/tools/launcher/ports.js';
import { findPrograms, searchFolders } from '../../src/tools/launcher/programs.js';
import { atEndOfFile, freshFolder } from './cleanup.js';
import type { PostgresServer, PostgresSettings } from './postgres-server.js';

const PGBOUNCER = process.env.TEST_PGBOUNCER || findPrograms(['pgbouncer'], searchFolders())[0];

/** conda-forge has no PgBouncer. Its tests are reported as skipped where it is missing. */
export const describeOnPgBouncer = PGBOUNCER ? describe : describe.skip;

/** A private PgBouncer in transaction mode. It logs every client in as `postgres`. */
export class PgBouncer extends ManagedProcess {
  constructor(
    readonly port: number,
    private readonly configFile: string,
  ) {
    super();
  }

  /** The URL of the same database, through PgBouncer. */
  urlFor(database: { url: string }): string {
    return Object.assign(new URL(database.url), { port: this.port }).href;
  }

  protected command(): Command {
    // It too refuses to run as root, but it can change its account by itself.
    const account = process.getuid?.() === 0 ? ['--user', 'nobody'] : [];
    return { file: PGBOUNCER!, args: [...account, this.configFile] };
  }

  protected isReady(): boolean {
    return this.logs.includes('process up');
  }
}

/** Serves every database of `postgres`. Call it inside `describeOnPgBouncer`. */
export async function startPgBouncer(
  postgres: PostgresServer,
  settings: PostgresSettings = {},
): Promise<PgBouncer> {
  const port = await freePort();
  const allSettings = {
    listen_addr: LOOPBACK,
    listen_port: port,
    unix_socket_dir: '',
    auth_type: 'any',
    pool_mode: 'transaction',
    max_client_conn: 500,
    // Otherwise a client mostly gets the session that it had last, and relying on that goes unseen.
    server_round_robin: 1,
    ...settings,
  };
  const configFile = join(await freshFolder(), 'pgbouncer.ini');
  const lines = [
    '[databases]',
    `* = host=${postgres.host} port=${postgres.port} user=postgres`,
    '[pgbouncer]',
    ...Object.entries(allSettings).map(([name, value]) => `${name} = ${value}`),
  ];
  await writeFile(configFile, `${lines.join('\n')}\n`);
  const pgBouncer = new PgBouncer(port, configFile);
  atEndOfFile(() => pgBouncer.kill());
  await pgBouncer.start();
  return pgBouncer;
}

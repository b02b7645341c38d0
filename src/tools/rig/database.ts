import { randomBytes } from 'node:crypto';
import { createPool, type Pool } from 'mysql2/promise';
import { unheard } from '../../lib/stores/database/unheard.js';

/** A database of our own making, and a way to reach it that passes through no proxy. */
export class Database {
  readonly url: string;
  private readonly pool: Pool;

  private constructor(
    readonly serverUrl: string,
    readonly name: string,
  ) {
    this.url = `${serverUrl}/${name}`;
    this.pool = connect(this.url);
    this.pool.pool.on('connection', (connection) => {
      // It plays another program, also for an app that runs in this process.
      unheard.add(connection);
      // What the experimenter asks is no part of the load that `QueryLog` counts.
      connection.query('SET sql_log_off = 1', () => undefined);
    });
  }

  static async create(serverUrl: string, name = randomName()): Promise<Database> {
    const server = connect(serverUrl);
    await server.query('CREATE DATABASE IF NOT EXISTS ??', [name]).finally(() => server.end());
    return new Database(serverUrl, name);
  }

  /** A DECIMAL, and a BIGINT too large for a number, come as strings. */
  async query<Row = Record<string, unknown>>(sql: string, params: unknown[] = []): Promise<Row[]> {
    const [rows] = await this.pool.query(sql, params);
    return rows as Row[];
  }

  /** Works after the server has gone, too. */
  close(): Promise<void> {
    return this.pool.end().catch(() => undefined);
  }
}

function randomName(): string {
  return `breakwater_${randomBytes(6).toString('hex')}`;
}

function connect(uri: string): Pool {
  return createPool({ uri, connectionLimit: 4, supportBigNumbers: true, timezone: 'Z' });
}

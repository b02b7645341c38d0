import { createConnection } from 'mysql2/promise';
import type { Database } from './database.js';

/**
 * - `load`: products read by id, one or many. `list`: a page, a SKU or the categories.
 * - `scan`: a page of ids for the filter. `highest`: the filter's `MAX(id)`.
 * - `write`: a change, or any statement inside a transaction.
 */
export type QueryKind = 'load' | 'list' | 'scan' | 'highest' | 'write';

export interface LoggedQuery {
  /** When MySQL received it, comparable with `Date.now()`. */
  atMs: number;
  kind: QueryKind;
  sql: string;
}

/** Matches a load by id, in this log and on the wire. */
export const PRODUCT_LOAD = /FROM\s+`?products\b[^;]*?\bid`?\s*(IN\s*\(|=)/i;

const ENTRIES = `
  SELECT UNIX_TIMESTAMP(event_time) * 1000 AS atMs, thread_id AS thread, command_type AS command,
         CONVERT(LEFT(argument, 20000) USING utf8mb4) AS text
  FROM mysql.general_log
  WHERE event_time >= FROM_UNIXTIME(?) AND command_type IN ('Connect', 'Query', 'Execute')
  HAVING command = 'Connect' OR text LIKE '%products%' OR LENGTH(text) < 60
  ORDER BY event_time`;

interface Entry {
  atMs: string;
  thread: number;
  command: string;
  text: string;
}

/** Product queries as MySQL itself records them, so that no figure rests on our own counters. */
export class QueryLog {
  private since = '0';
  private threads: number[] = [];

  private constructor(private readonly database: Database) {}

  /** Counts from now. The server's general log stays on, which costs it some speed. */
  static async start(database: Database): Promise<QueryLog> {
    await switchOn(database.serverUrl);
    const log = new QueryLog(database);
    await log.reset();
    return log;
  }

  /** Counts from now again. */
  async reset(): Promise<void> {
    const [clock] = await this.database.query<{ now: string }>('SELECT UNIX_TIMESTAMP(NOW(6)) now');
    this.since = clock!.now;
    // The log names a connection's database only when it connects, and these already have.
    const open = await this.database.query<{ Id: number; db: string }>('SHOW PROCESSLIST');
    this.threads = open.filter(({ db }) => db === this.database.name).map(({ Id }) => Id);
  }

  /** Oldest first. A restart of MySQL ends the log, unless its options switch it on again. */
  async queries(...kinds: QueryKind[]): Promise<LoggedQuery[]> {
    const entries = await this.database.query<Entry>(ENTRIES, [this.since]);
    const ours = new Set(this.threads);
    const inTransaction = new Set<number>();
    const queries: LoggedQuery[] = [];
    for (const { atMs, thread, command, text } of entries) {
      if (command === 'Connect' && text.includes(` on ${this.database.name} `)) ours.add(thread);
      // A restarted MySQL gives out the numbers of connections that it died with.
      if (command === 'Connect') inTransaction.delete(thread);
      if (command === 'Connect' || !ours.has(thread)) continue;
      if (/^(START TRANSACTION|BEGIN)/i.test(text)) inTransaction.add(thread);
      else if (/^(COMMIT|ROLLBACK)\s*$/i.test(text)) inTransaction.delete(thread);
      else if (/\b(FROM|INTO|UPDATE)\s+`?products\b/i.test(text)) {
        queries.push({
          atMs: Number(atMs),
          kind: kindOf(text, inTransaction.has(thread)),
          sql: text,
        });
      }
    }
    return queries.filter(({ kind }) => kinds.length === 0 || kinds.includes(kind));
  }

  loads(): Promise<LoggedQuery[]> {
    return this.queries('load');
  }

  /** All that must pass the gate. */
  reads(): Promise<LoggedQuery[]> {
    return this.queries('load', 'list', 'scan', 'highest');
  }
}

/** One event for each id that the loads asked for, so that batching hides none. */
export function productsLoaded(loads: LoggedQuery[]): { atMs: number }[] {
  return loads.flatMap(({ atMs, sql }) => {
    const ids = /\bIN\s*\(([^)]*)/i.exec(sql)![1]!.split(',');
    return ids.map(() => ({ atMs }));
  });
}

/** The most events in any one second, wherever that second begins. Takes them oldest first. */
export function mostInAnySecond(events: { atMs: number }[]): number {
  let most = 0;
  let first = 0;
  events.forEach(({ atMs }, last) => {
    while (atMs - events[first]!.atMs >= 1000) first++;
    most = Math.max(most, last - first + 1);
  });
  return most;
}

function kindOf(sql: string, inTransaction: boolean): QueryKind {
  if (/\bAS (ranges|categories)\b/.test(sql)) return 'list';
  if (/MAX\(\s*`?id/i.test(sql)) return 'highest';
  if (inTransaction || /^\s*(INSERT|UPDATE|DELETE|REPLACE)\b/i.test(sql)) return 'write';
  if (PRODUCT_LOAD.test(sql)) return 'load';
  return /\b(price|sku)\b|[\s.]\*\s+FROM/i.test(sql) ? 'list' : 'scan';
}

async function switchOn(serverUrl: string): Promise<void> {
  const connection = await createConnection({ uri: serverUrl, rowsAsArray: true });
  try {
    // Several rigs may share the server, and the table can be altered only while the log is off.
    await connection.query("DO GET_LOCK('general_log', 60)");
    const [rows] = await connection.query('SELECT 1 FROM DUAL WHERE @@general_log = 1');
    if ((rows as unknown[]).length > 0) return;
    await connection.query('SET sql_log_bin = 0');
    await connection.query('ALTER TABLE mysql.general_log ENGINE = MyISAM, ADD INDEX (event_time)');
    await connection.query("SET GLOBAL log_output = 'TABLE', GLOBAL general_log = 1");
  } finally {
    await connection.end();
  }
}

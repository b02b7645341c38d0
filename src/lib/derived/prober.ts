import type { Database } from '../stores/database/database.js';
import type { StoredColumn } from '../rows/catalog/catalog.js';
import { quote } from '../rows/triggers/mysql-body.js';
import { Pace } from '../support/one-at-a-time.js';
import { withoutContext } from '../support/without-context.js';
import type { Probe, Probed } from './covers.js';

/** With more values than this, a copy's tags would cost more than its reloads. */
const MAX_VALUES = 200;
/** There is no DISTINCT, which could scan a million rows to find three values. */
const MAX_ROWS = 2000;
/** A probe that has waited this long is dropped. */
const MAX_WAIT_MS = 1000;
const MAX_PER_STATEMENT = 32;
/** Under load, a statement waits this long to collect more probes. Their fills wait too. */
const GATHER_MS = 15;

interface Waiting {
  probe: Probe;
  lastChance: number;
  answer(values: string[] | Failure): void;
}

type Failure = 'through too many rows' | `and ${string}`;

/**
 * Runs probes on a connection of their own, so that they take none from the app or the heartbeat.
 * Those that wait for it share the next statement. One by one, they would fall behind a busy app.
 */
export class Prober {
  private readonly waiting: Waiting[] = [];
  private readonly pace = new Pace(GATHER_MS);
  private isSending = false;

  constructor(private readonly database: Database) {}

  /** It never rejects. */
  async ask(probe: Probe): Promise<Probed> {
    const values = await new Promise<string[] | Failure>((answer) => {
      this.waiting.push({ probe, lastChance: performance.now() + MAX_WAIT_MS, answer });
      if (!this.isSending) void this.sendAll();
    });
    if (Array.isArray(values)) return values;
    return { failure: `it is joined to ${probe.use.table.name}, ${values}` };
  }

  /** Statements wait here, and not in the pool, where a missed deadline costs the connection. */
  private async sendAll(): Promise<void> {
    this.isSending = true;
    while (this.waiting.length > 0) {
      if (this.waiting.length < MAX_PER_STATEMENT) await this.pace.wait();
      await this.send(this.waiting.splice(0, MAX_PER_STATEMENT));
    }
    this.isSending = false;
  }

  private async send(all: Waiting[]): Promise<void> {
    const now = performance.now();
    const batch: Waiting[] = [];
    for (const one of all) {
      if (now <= one.lastChance) batch.push(one);
      else one.answer('and too many probes were waiting');
    }
    if (batch.length === 0) return;
    try {
      const rows = await this.rowsOf(batch.map(({ probe }) => probe));
      for (const [index, one] of batch.entries()) one.answer(valuesIn(rows[index]!));
    } catch {
      // One probe can fail all of them. That costs their values only reloads.
      for (const one of batch) one.answer('and the probe of that table failed');
    }
  }

  private async rowsOf(probes: Probe[]): Promise<Hex[][]> {
    const { database } = this;
    const parameters: unknown[] = [];
    const selects = probes.map((probe, index) => {
      const [hex, conditions] =
        database.dialect === 'mysql' ? onMysql(probe) : onPostgres(probe, parameters);
      const rows = `${probe.use.table.inSql} WHERE ${conditions.join(' OR ')} LIMIT ${MAX_ROWS + 1}`;
      return `(SELECT ${index} AS probe, ${hex} AS hex FROM ${rows})`;
    });
    const sql = `SELECT * FROM (${selects.join(' UNION ALL ')}) probes`;
    const rows = await withoutContext(() =>
      database.probe<{ probe: number; hex: Hex }>(sql, parameters),
    );
    const byProbe = probes.map((): Hex[] => []);
    for (const { probe, hex } of rows) byProbe[Number(probe)]!.push(hex);
    return byProbe;
  }
}

type Hex = string | Buffer | null;
/** The expression for a row's value, and the conditions of which a row must meet one. */
type Parts = [hex: string, conditions: string[]];

function valuesIn(rows: Hex[]): string[] | Failure {
  const values = new Set(rows.flatMap((hex) => (hex === null ? [] : String(hex))));
  if (rows.length > MAX_ROWS || values.size > MAX_VALUES) return 'through too many rows';
  return [...values].map((hex) => Buffer.from(hex, 'hex').toString());
}

/** Text goes both ways in hex, so that the connection's character set and sql_mode do not matter. */
function onMysql({ column, cover }: Probe): Parts {
  const literal = ({ spelling }: StoredColumn, text: string): string => {
    if (spelling!.kind === 'integer') return BigInt(text).toString();
    if (spelling!.kind === 'bytes') return `x'${Buffer.from(text, 'hex').toString('hex')}'`;
    return `_utf8mb4 x'${Buffer.from(text).toString('hex')}'`;
  };
  const conditions = filled(cover).map(
    ([by, values]) => `${quote(by.name)} IN (${values.map((one) => literal(by, one)).join()})`,
  );
  return [`HEX(CONVERT(${column.spelling!.sql(quote(column.name))} USING utf8mb4))`, conditions];
}

function onPostgres({ column, cover }: Probe, parameters: unknown[]): Parts {
  const text = column.spelling!.sql(`"${column.name.replaceAll('"', '""')}"`);
  const conditions = filled(cover).map(([{ name, spelling }, values]) => {
    parameters.push(spelling!.kind === 'bytes' ? values.map((hex) => `\\x${hex}`) : values);
    return `"${name}" = ANY ($${parameters.length})`;
  });
  return [`encode(convert_to(${text}, 'UTF8'), 'hex')`, conditions];
}

function filled(cover: Probe['cover']): [StoredColumn, string[]][] {
  return [...cover].flatMap(([column, values]) => (values.size > 0 ? [[column, [...values]]] : []));
}

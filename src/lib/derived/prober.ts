import type { Database } from '../stores/database/database.js';
import type { Sql } from '../stores/database/own-sql.js';
import type { StoredColumn } from '../rows/catalog/catalog.js';
import { quote } from '../rows/triggers/mysql-body.js';
import { OneAtATime } from '../support/one-at-a-time.js';
import { withoutContext } from '../support/without-context.js';
import type { Probe, Probed } from './covers.js';

/** With more values than this, a copy's tags would cost more than its reloads. */
const MAX_VALUES = 200;
/** There is no DISTINCT, which could scan a million rows to find three values. */
const MAX_ROWS = 2000;
/** Probes take turns on one connection. One that has waited this long is dropped. */
const MAX_WAIT_MS = 1000;

/** Runs probes on a connection of their own, so that they take none from the app or the heartbeat. */
export class Prober {
  /** Outside the pool, so that a probe's deadline begins with its turn. A missed one costs the connection. */
  private readonly turns = new OneAtATime();

  constructor(private readonly database: Database) {}

  /** It never rejects. */
  ask(probe: Probe): Promise<Probed> {
    const lastChance = performance.now() + MAX_WAIT_MS;
    return this.turns.run(() => this.send(probe, lastChance));
  }

  private async send(probe: Probe, lastChance: number): Promise<Probed> {
    const joined = `it is joined to ${probe.use.table.name}`;
    if (performance.now() > lastChance)
      return { failure: `${joined}, and too many probes were waiting` };
    try {
      const { database } = this;
      const sql = database.dialect === 'mysql' ? onMysql(probe) : onPostgres(probe);
      const rows = await withoutContext(() =>
        database.probe<{ hex: string | Buffer | null }>(...sql),
      );
      const values = new Set(rows.flatMap(({ hex }) => (hex === null ? [] : String(hex))));
      if (rows.length > MAX_ROWS || values.size > MAX_VALUES)
        return { failure: `${joined}, through too many rows` };
      return [...values].map((hex) => Buffer.from(hex, 'hex').toString());
    } catch {
      return { failure: `${joined}, and the probe of that table failed` };
    }
  }
}

/** Text goes both ways in hex, so that the connection's character set and sql_mode do not matter. */
function onMysql({ use, column, cover }: Probe): Sql {
  const literal = ({ spelling }: StoredColumn, text: string): string => {
    if (spelling!.kind === 'integer') return BigInt(text).toString();
    if (spelling!.kind === 'bytes') return `x'${Buffer.from(text, 'hex').toString('hex')}'`;
    return `_utf8mb4 x'${Buffer.from(text).toString('hex')}'`;
  };
  const conditions = filled(cover).map(
    ([by, values]) => `${quote(by.name)} IN (${values.map((one) => literal(by, one)).join()})`,
  );
  return [
    `SELECT HEX(CONVERT(${column.spelling!.sql(quote(column.name))} USING utf8mb4)) AS hex ` +
      `FROM ${use.table.inSql} WHERE ${conditions.join(' OR ')} LIMIT ${MAX_ROWS + 1}`,
  ];
}

function onPostgres({ use, column, cover }: Probe): Sql {
  const text = column.spelling!.sql(`"${column.name.replaceAll('"', '""')}"`);
  const conditions = filled(cover).map(([{ name }], index) => `"${name}" = ANY ($${index + 1})`);
  return [
    `SELECT encode(convert_to(${text}, 'UTF8'), 'hex') AS hex ` +
      `FROM ${use.table.inSql} WHERE ${conditions.join(' OR ')} LIMIT ${MAX_ROWS + 1}`,
    filled(cover).map(([{ spelling }, values]) =>
      spelling!.kind === 'bytes' ? values.map((hex) => `\\x${hex}`) : values,
    ),
  ];
}

function filled(cover: Probe['cover']): [StoredColumn, string[]][] {
  return [...cover].flatMap(([column, values]) => (values.size > 0 ? [[column, [...values]]] : []));
}

import { invalidateEverything } from '../../stores/database/change-tables.js';
import { hasCode } from '../../stores/database/errors.js';
import type { Queryable } from '../../stores/database/queryable.js';
import { type Cascade, isInOtherDatabase, tablesBelow } from '../catalog/cascades.js';
import {
  block,
  childrenIn,
  differ,
  quote,
  recordChildren,
  recordForeignKey,
  recordRow,
  recordWide,
  recordWideIfAny,
  selectorsIn,
  valuesIn,
  withFallback,
} from './mysql-body.js';
import {
  BREAKPOINT,
  couldNotCreate,
  headOf,
  indent,
  type InstalledTrigger,
  nameOf,
  roleOf,
  shortHash,
  type TableSelectors,
  type Trigger,
  type TriggerDialect,
} from './trigger.js';

const FIXES = {
  ER_BINLOG_CREATE_ROUTINE_NEED_SUPER:
    'With the binlog on, the account needs SUPER, or else TRIGGER and SET GLOBAL log_bin_trust_function_creators = 1',
  ER_TABLEACCESS_DENIED_ERROR: 'Grant this account TRIGGER on the watched tables',
};

interface TriggerRow extends Pick<Trigger, 'name' | 'table'> {
  timing: string;
  body: string;
}

const TRIGGERS = `
  SELECT TRIGGER_NAME AS name, EVENT_OBJECT_TABLE AS \`table\`, ACTION_STATEMENT AS body,
         CONCAT(ACTION_TIMING, ' ', EVENT_MANIPULATION) AS timing
  FROM information_schema.TRIGGERS WHERE TRIGGER_SCHEMA = DATABASE() ORDER BY name`;

const OUTBOX_TAGS = `
  SELECT 1 FROM information_schema.COLUMNS
  WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = 'breakwater_outbox' AND COLUMN_NAME = 'tags'`;

export const mysqlTriggers: TriggerDialect = {
  triggersFor,
  read,
  valuesIn,
  selectorsIn,
  outboxProbe: OUTBOX_TAGS,
  migrations: ['CreateBreakwaterTables1766620800000', 'AddChangeLog1798300000000'],

  async replace(database, statements) {
    const installed = await read(database);
    const heads = installed.map(({ sql }) => headOf(sql));
    for (const sql of steps(statements, installed)) {
      if (!heads.includes(headOf(sql))) await database.query(sql).catch(withFix);
    }
    await invalidateEverything(database);
  },

  script(statements, installed, delimiter, first) {
    const all = [
      ...first,
      // This stops the script if the outbox is missing or too old.
      'SELECT tags FROM breakwater_outbox LIMIT 0',
      ...steps(statements, installed).map((sql) =>
        sql.replace(/^CREATE TRIGGER/, '$& IF NOT EXISTS'),
      ),
      "REPLACE INTO breakwater_epoch VALUES (1, UUID(), '')",
    ];
    return delimiter
      ? `DELIMITER ;;\n${all.join(';;\n')};;\nDELIMITER ;\n`
      : `${all.join(`;\n# ${BREAKPOINT}\n`)};\n`;
  },
};

/** MySQL shows a trigger only to an account that has the TRIGGER right on its table. */
async function read(database: Queryable): Promise<InstalledTrigger[]> {
  const rows = await database.query<TriggerRow>(TRIGGERS);
  return rows.flatMap(({ name, table, timing, body }) => {
    const role = roleOf(name);
    const sql = `CREATE TRIGGER ${name} ${timing} ON ${quote(table)} FOR EACH ROW\n${body}`;
    return role ? { name, role, table, sql, readsChildren: childrenIn(body) } : [];
  });
}

/**
 * Old triggers are dropped last. The exception is one that has moved with a renamed table, if a new
 * trigger needs its name.
 */
function steps(statements: string[], installed: Trigger[]): string[] {
  const [heads, names] = [statements.map(headOf), statements.map(nameOf)];
  const unwanted = installed.filter(({ sql }) => !heads.includes(headOf(sql)));
  const drop = ({ name }: Trigger): string => `DROP TRIGGER IF EXISTS ${quote(name)}`;
  return [
    ...unwanted.filter(({ name }) => names.includes(name)).map(drop),
    ...statements,
    ...unwanted.filter(({ name }) => !names.includes(name)).map(drop),
  ];
}

function withFix(cause: Error): never {
  const [, fix] = Object.entries(FIXES).find(([code]) => hasCode(cause, code)) ?? [];
  throw couldNotCreate(cause, fix);
}

const ROWS = { INSERT: ['NEW'], UPDATE: ['OLD', 'NEW'], DELETE: ['OLD'] };

function triggersFor(tables: TableSelectors[], cascades: Cascade[]): Trigger[] {
  return tables
    .flatMap((table) => [
      ...Object.entries(ROWS).map(([event, rows]) =>
        trigger(table.name, `AFTER ${event}`, withFallback(table.name, recordRow(table, rows))),
      ),
      ...cascades.flatMap((cascade) => cascadeTriggers(table, cascade, cascades)),
    ])
    .toSorted((a, b) => (a.name < b.name ? -1 : 1));
}

/** No trigger fires for the rows that a cascade changes. So one on the parent records them. */
function cascadeTriggers(watched: TableSelectors, cascade: Cascade, all: Cascade[]): Trigger[] {
  // A trigger writes to the outbox of its own database.
  if (isInOtherDatabase(cascade.parent)) return [];
  // Rows that are two or more cascades away cannot be listed. Only this parent row is locked, so
  // another transaction may still add rows below its children.
  const isFurtherDown = tablesBelow(cascade.child, all).includes(watched.name);
  if (cascade.child !== watched.name && !isFurtherDown) return [];
  const [wide, children] = watched.exactCascades
    ? [recordWideIfAny(watched.name, cascade), recordChildren(watched, cascade)]
    : [recordWide(watched.name), recordForeignKey(watched, cascade)];
  const keyChanges = differ(cascade.columns.map(([, parent]) => parent));
  const bodies = {
    DELETE: cascade.onDelete && (isFurtherDown ? wide : children),
    UPDATE: cascade.onUpdate && [`IF ${keyChanges} THEN`, ...indent(wide), 'END IF;'],
  };
  const path = [cascade.child, cascade.columns, watched.name].join(' ');
  return Object.entries(bodies).flatMap(([event, body]) =>
    body
      ? {
          ...trigger(cascade.parent, `BEFORE ${event}`, withFallback(watched.name, body), path),
          cascadesTo: watched.name,
        }
      : [],
  );
}

function trigger(table: string, timing: string, body: string[], path = ''): Trigger {
  const definition = `${timing} ON ${quote(table)} FOR EACH ROW\n${block(body).join('\n').slice(0, -1)}`;
  // A trigger's name is limited to 64 characters.
  const readable = `${table.replace(/\W/g, '').slice(0, 26)}_${timing.split(' ')[1]}`.toLowerCase();
  const role = `${readable}_${shortHash(`${table} ${timing} ${path}`)}`;
  const name = `breakwater_${role}_${shortHash(definition)}`;
  return { name, role, table, sql: `CREATE TRIGGER ${name} ${definition}` };
}

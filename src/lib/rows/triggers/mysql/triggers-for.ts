import {
  type Cascade,
  isInOtherDatabase,
  tablesBelow,
} from '../../../stores/database/catalog/cascades.js';
import { indent, shortHash, type TableLookups, type Trigger } from '../trigger.js';
import {
  block,
  differ,
  quote,
  recordChildren,
  recordForeignKey,
  recordRow,
  recordWide,
  recordWideIfAny,
  withFallback,
} from './trigger-sql.js';

const ROWS = { INSERT: ['NEW'], UPDATE: ['OLD', 'NEW'], DELETE: ['OLD'] };

export function triggersFor(tables: TableLookups[], cascades: Cascade[]): Trigger[] {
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
function cascadeTriggers(watched: TableLookups, cascade: Cascade, all: Cascade[]): Trigger[] {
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

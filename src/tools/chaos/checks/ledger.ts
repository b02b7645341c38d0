import {
  type History,
  outcomeOf,
  type Row,
  type Violation,
  type Write,
  groupBy,
} from '../history.js';
import { mayHaveDeleted } from './freshness.js';
import { type Era, erasOf } from './restores.js';
import { DELETED, timelineOf } from './timeline.js';

type Ledger = Pick<History, 'reads' | 'writes' | 'rows' | 'finalRows' | 'restores'>;

/**
 * Promise 7: the answers to writes agree with one another, and with the table at the end. A restore
 * is such an end, and the table that it leaves is a new start.
 */
export function checkLedger(history: Ledger): Violation[] {
  return erasOf(history).flatMap(checkEra);
}

function checkEra(history: Era): Violation[] {
  const firstRows = new Map(history.firstRows.map((row) => [row.id, row]));
  const effects = oncePerOrder(history.writes);
  const committed = effects.filter((write) => outcomeOf(write) === 'committed');
  const byProduct = groupBy(effects, ({ id }) => id);
  return [
    ...changedAnswers(history.writes),
    ...clashes(committed, ({ sku }) => sku && `SKU ${sku}`),
    ...clashes(committed, ({ id, version }) =>
      version === undefined ? undefined : `version ${version} of product ${id}`,
    ),
    ...committed.flatMap(ignoredIfMatch),
    ...lostWrites(history),
    ...history.finalRows.flatMap((row) => {
      const writes = byProduct.get(row.id) ?? [];
      const start = firstRows.get(row.id) ?? writes.find(({ action }) => action === 'create');
      return [...extraWrites(row, writes, start), ...wrongStock(row, writes, start)];
    }),
  ];
}

/** An order is settled by a sale or by too little stock. Any other answer says to try again. */
export function settles(write: Write): boolean {
  return outcomeOf(write) === 'committed' || write.problem === 'insufficient-stock';
}

/** Of all the attempts at one order, the one that says most about what became of it. */
function oncePerOrder(writes: Write[]): Write[] {
  const orders = [...groupBy(writes, ({ order }) => order?.key).values()].map(
    (attempts) =>
      attempts.find(settles) ?? attempts.find((w) => outcomeOf(w) === 'unknown') ?? attempts[0]!,
  );
  return [...writes.filter(({ order }) => !order), ...orders];
}

function changedAnswers(writes: Write[]): Violation[] {
  const answerOf = ({ status, version, stock }: Write): string => [status, version, stock].join();
  return [...groupBy(writes.filter(settles), ({ order }) => order?.key)].flatMap(([key, all]) => {
    const other = all.find((write) => answerOf(write) !== answerOf(all[0]!));
    return other ? [broken(`Order ${key} got two different answers.`, all[0]!, other)] : [];
  });
}

function clashes(committed: Write[], prizeOf: (write: Write) => string | undefined): Violation[] {
  return [...groupBy(committed, prizeOf)]
    .filter(([, winners]) => winners.length > 1)
    .map(([prize, winners]) => broken(`Two writes both got ${prize}.`, ...winners.slice(0, 2)));
}

function ignoredIfMatch(write: Write): Violation[] {
  const { basedOn, version } = write;
  if (basedOn === undefined || version === basedOn + 1) return [];
  return [broken(`A write with If-Match for version ${basedOn} made version ${version}.`, write)];
}

function lostWrites(history: Era): Violation[] {
  const rows = [...history.firstRows, ...history.rows];
  const timeline = timelineOf({ ...history, rows });
  // Not from reads: a cache may still show a product that was gone before the era began.
  const committed = history.writes.filter((write) => outcomeOf(write) === 'committed');
  const existed = new Set([...rows, ...committed].map(({ id }) => id));
  const finalRows = new Map(history.finalRows.map((row) => [row.id, row]));
  const deleted = new Set(history.writes.filter(mayHaveDeleted).map(({ id }) => id));
  return timeline.ids().flatMap((id) => {
    const { version, event } = timeline.before(id, Infinity)!;
    const row = finalRows.get(id);
    if (!row && (deleted.has(id) || !existed.has(id))) return [];
    if (!row) return [broken(`Product ${id} is gone, undeleted.`, event)];
    if (row.version! >= version) return [];
    const lost = version === DELETED ? 'its deletion' : `version ${version}`;
    return [broken(`Product ${id} ends at version ${row.version}, after ${lost}.`, event, row)];
  });
}

/** More versions than writes: one was applied twice, or although it was refused. */
function extraWrites(row: Row, writes: Write[], start?: Row | Write): Violation[] {
  const changes = writes.filter(
    (write) => ['patch', 'deduct'].includes(write.action) && outcomeOf(write) !== 'refused',
  );
  if (row.version! <= (start?.version ?? 1) + changes.length) return [];
  const claim = `Product ${row.id} ends at version ${row.version}, after at most ${changes.length} changes.`;
  return [broken(claim, row)];
}

/** Only sales change the stock, so it never rises. */
function wrongStock(row: Row, writes: Write[], start?: Row | Write): Violation[] {
  if (!start) return [];
  const total = (outcome: ReturnType<typeof outcomeOf>): number =>
    writes.reduce((sum, w) => sum + (outcomeOf(w) === outcome ? (w.order?.quantity ?? 0) : 0), 0);
  const [sold, maybeSold] = [total('committed'), total('unknown')];
  const gone = start.stock! - row.stock!;
  if (gone < sold || gone > sold + maybeSold) {
    const claim = `Buyers of product ${row.id} got ${sold} items, and perhaps ${maybeSold} more, but its stock fell by ${gone}.`;
    return [broken(claim, start, row)];
  }
  return writes
    .filter((w) => w.problem === 'insufficient-stock' && w.order!.quantity <= row.stock!)
    .map((write) => broken(`A buyer was turned away from stock that is still there.`, write, row));
}

function broken(claim: string, ...events: Violation['events']): Violation {
  return { promise: 7, claim, events };
}

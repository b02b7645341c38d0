import { type History, outcomeOf, type Row, type Violation, type Write } from '../history.js';
import { mayHaveDeleted } from './freshness.js';
import { groupBy } from './group-by.js';
import { DELETED, timelineOf } from './timeline.js';

type Ledger = Pick<History, 'reads' | 'writes' | 'rows' | 'finalRows'>;

/** Promise 7: the answers to writes agree with one another, and with the table at the end. */
export function checkLedger(history: Ledger): Violation[] {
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
      return [...extraWrites(row, writes), ...wrongStock(row, writes)];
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

function lostWrites(history: Ledger): Violation[] {
  const timeline = timelineOf(history);
  const finalRows = new Map(history.finalRows.map((row) => [row.id, row]));
  const deleted = new Set(history.writes.filter(mayHaveDeleted).map(({ id }) => id));
  return timeline.ids().flatMap((id) => {
    const { version, event } = timeline.before(id, Infinity)!;
    const row = finalRows.get(id);
    if (!row) return deleted.has(id) ? [] : [broken(`Product ${id} is gone, undeleted.`, event)];
    if (row.version! >= version) return [];
    const lost = version === DELETED ? 'its deletion' : `version ${version}`;
    return [broken(`Product ${id} ends at version ${row.version}, after ${lost}.`, event, row)];
  });
}

/** More versions than writes: one was applied twice, or although it was refused. */
function extraWrites(row: Row, writes: Write[]): Violation[] {
  const changes = writes.filter(
    (write) => ['patch', 'deduct'].includes(write.action) && outcomeOf(write) !== 'refused',
  );
  if (row.version! <= 1 + changes.length) return [];
  const claim = `Product ${row.id} ends at version ${row.version}, after at most ${changes.length} changes.`;
  return [broken(claim, row)];
}

/** Only sales change the stock, so it never rises. */
function wrongStock(row: Row, writes: Write[]): Violation[] {
  const created = writes.find(({ action }) => action === 'create');
  if (!created) return [];
  const total = (outcome: ReturnType<typeof outcomeOf>): number =>
    writes.reduce((sum, w) => sum + (outcomeOf(w) === outcome ? (w.order?.quantity ?? 0) : 0), 0);
  const [sold, maybeSold] = [total('committed'), total('unknown')];
  const gone = created.stock! - row.stock!;
  if (gone < sold || gone > sold + maybeSold) {
    const claim = `Buyers of product ${row.id} got ${sold} items, and perhaps ${maybeSold} more, but its stock fell by ${gone}.`;
    return [broken(claim, created, row)];
  }
  return writes
    .filter((w) => w.problem === 'insufficient-stock' && w.order!.quantity <= row.stock!)
    .map((write) => broken(`A buyer was turned away from stock that is still there.`, write, row));
}

function broken(claim: string, ...events: Violation['events']): Violation {
  return { promise: 7, claim, events };
}

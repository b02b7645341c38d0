import {
  type History,
  type Restore,
  type Row,
  type Span,
  type Write,
  groupBy,
} from '../history.js';

/** The time between two restores. Within it the database only goes forward. */
export interface Era extends Pick<History, 'reads' | 'writes' | 'rows' | 'finalRows'> {
  /** The table that the era began with. Empty for the first, in which every product starts new. */
  firstRows: Row[];
}

/** What a restore did: the rows that it changed or brought back, and the ids that it removed. */
export function effectsOf({ before, after }: Restore): { putBack: Row[]; removed: string[] } {
  const replaced = new Map(before.map(({ id, version }) => [id, version]));
  const kept = new Set(after.map(({ id }) => id));
  return {
    putBack: after.filter(({ id, version }) => replaced.get(id) !== version),
    removed: [...replaced.keys()].filter((id) => !kept.has(id)),
  };
}

/** The restore that brought the product back after this delete was sent, if there is one. */
export function undoing({ id, startMs }: Write, restores: Restore[]): Restore | undefined {
  const has = (rows: Row[]): boolean => rows.some((row) => row.id === id);
  return restores.find((one) => startMs < one.startMs && !has(one.before) && has(one.after));
}

/**
 * Cuts a history at each restore, so that a lost write is checked against the table that had it.
 *
 * A write that was on its way during a restore may have been applied on either side. So may an
 * order that was sent again after it. Each is in both eras, as a write of unknown outcome.
 */
export function erasOf(history: Omit<Era, 'firstRows'> & Pick<History, 'restores'>): Era[] {
  const { reads, writes, rows, restores } = history;
  const attempts = groupBy(writes, ({ order }) => order?.key);
  const spanOf = (write: Write): Span => {
    const all = write.order ? attempts.get(write.order.key)! : [write];
    return {
      startMs: Math.min(...all.map(({ startMs }) => startMs)),
      endMs: Math.max(...all.map(({ endMs }) => endMs)),
    };
  };

  return [undefined, ...restores].map((opening, n): Era => {
    const closing = restores[n];
    const [fromMs, toMs] = [opening?.startMs ?? -Infinity, closing?.startMs ?? Infinity];
    const isInside = ({ startMs, endMs }: Span): boolean => fromMs < startMs && endMs < toMs;
    const touches = ({ startMs, endMs }: Span): boolean => fromMs <= endMs && startMs <= toMs;
    return {
      firstRows: opening?.after ?? [],
      reads: reads.filter(isInside),
      rows: rows.filter(isInside),
      writes: writes
        .filter((write) => touches(spanOf(write)))
        .map((write) =>
          isInside(spanOf(write)) ? write : { ...write, status: 0, problem: undefined },
        ),
      finalRows: closing?.before ?? history.finalRows,
    };
  });
}

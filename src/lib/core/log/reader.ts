import { isOfTable, wideTagOf } from './tags.js';

/**
 * Which writes an answer includes, unless it is marked as stale. `bounded`: every write that
 * committed more than the staleness bound before the read began. `strong`: every write that
 * committed before the read began.
 */
export const CONSISTENCIES = ['bounded', 'strong'] as const;
export type Consistency = (typeof CONSISTENCIES)[number];

/** Which writes one read must see. Times are those of `Clock`. */
export interface Reader {
  /** When it arrived. It must see this instance's own writes from before this time. */
  readonly at: number;
  /**
   * The read must see every write that committed before this time. For a strong read it equals
   * `at`. Otherwise it is at most one staleness bound earlier.
   */
  readonly since: number;
  /**
   * When this instance had last written each table, by its wide tag. For a copy that depends on
   * such a table, that time takes the place of `since`, if it is later.
   */
  readonly wrote: ReadonlyMap<string, number> | undefined;
}

/** What the reader must see of the writes to these tags. */
export function readerOf(tags: readonly string[], reader: Reader): Reader {
  const { at, wrote } = reader;
  if (!wrote) return reader;
  let { since } = reader;
  for (const tag of tags)
    if (isOfTable(tag)) since = Math.max(since, wrote.get(wideTagOf(tag)) ?? since);
  return { at, since, wrote: undefined };
}

export function isStrong({ at, since }: Reader): boolean {
  return since === at;
}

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
}

export function isStrong({ at, since }: Reader): boolean {
  return since === at;
}

/**
 * What an answer that is not marked stale reflects. `bounded`: every write that committed more than
 * the staleness bound before the read began. `strong`: every write that committed before it began.
 */
export const CONSISTENCIES = ['bounded', 'strong'] as const;
export type Consistency = (typeof CONSISTENCIES)[number];

/** Which writes one read must see. Times are those of `Clock`. */
export interface Reader {
  /** When it arrived. It must see this instance's own writes from before this time. */
  readonly at: number;
  /** It must see every write that committed before this time: `at`, less the bound unless strong. */
  readonly since: number;
}

export function isStrong({ at, since }: Reader): boolean {
  return since === at;
}

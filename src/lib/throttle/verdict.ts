export interface Verdict {
  kind: 'admitted' | 'refused';
  /** How many more requests would be admitted now. */
  remaining: number;
  /**
   * If admitted, the time until the whole quota is back. If refused, the time until a request will
   * be admitted again.
   */
  resetMs: number;
}

/** What every algorithm's script returns. */
export type Grant = [granted: number, remaining: number, resetMs: number];

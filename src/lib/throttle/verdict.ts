export interface Verdict {
  kind: 'admitted' | 'refused';
  /** How many more requests would be admitted now. */
  remaining: number;
  /** Admitted: until the whole quota is back. Refused: until a request is admitted again. */
  resetMs: number;
}

/** What every algorithm's script returns. */
export type Grant = [granted: number, remaining: number, resetMs: number];

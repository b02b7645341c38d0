import type { History, Violation } from '../history.js';
import { checkDeadlines } from './deadlines.js';
import { checkFreshness } from './freshness.js';
import { checkLedger } from './ledger.js';
import { checkLists } from './lists/check-lists.js';
import { checkOriginRate, type OriginLimits } from './origin-rate.js';

export interface Limits extends OriginLimits {
  boundMs: number;
  readDeadlineMs: number;
}

/** The checker: a pure function of what was seen from outside. */
export function checkHistory(history: History, limits: Limits): Violation[] {
  return [
    ...checkOriginRate(history, limits),
    ...checkFreshness(history, limits.boundMs),
    ...checkLists(history, limits.boundMs),
    ...checkDeadlines(history, limits.readDeadlineMs),
    ...checkLedger(history),
  ];
}

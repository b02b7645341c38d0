import { setImmediate } from 'node:timers/promises';

let turn: Promise<void> | undefined;

/**
 * Resolves once this turn of the event loop has read every socket that was ready. The responses
 * that wait here are then written together, which is cheaper than alternating reads and writes. A
 * single request is not delayed, because the turn ends right after it.
 */
export function endOfTurn(): Promise<void> {
  return (turn ??= setImmediate().then(() => (turn = undefined)));
}

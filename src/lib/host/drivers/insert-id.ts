// `UPDATE counters SET n = LAST_INSERT_ID(n + 1)` makes MySQL report the new value as `insertId`. If
// the statement fires a trigger, as ours on a watched table, the server forgets to. The session's
// LAST_INSERT_ID() is still right, so we ask for it, and put it into the result.
import type { Session, Statement, Task } from '../hearing.js';

const SETS_ID = /LAST_INSERT_ID\s*\(\s*[^\s)]/i;
const READS_ID = /LAST_INSERT_ID\s*\(\s*\)|@@(SESSION\.)?(IDENTITY|LAST_INSERT_ID)/i;
/**
 * The session holds this id while the statement runs. If it still does afterwards, the statement
 * never reached its LAST_INSERT_ID(…), as when an upsert finds no row, and `insertId` is right.
 */
const MARK = '9223372036854775783';

export function setsInsertId({ sql, isPlain }: Statement): boolean {
  return !isPlain && SETS_ID.test(sql) && /\b(INSERT|UPDATE|REPLACE)\s/i.test(sql);
}

/**
 * Like `Session.inTurn`. Call what it returns when the statement has ended, with its result if it
 * has one, and wait before you answer the sender. Until then, the session sends nothing else.
 */
export function sendKeepingId(
  { sql, session }: Statement,
  tasks: Task[],
  send: () => void,
  fail: (error: unknown) => void,
): (result?: unknown) => Promise<void> {
  const isMarked = !READS_ID.test(sql);
  let before: string | undefined;
  const note = async (): Promise<void> => {
    before = await idOf(session, isMarked ? MARK : '');
  };
  session.inTurn([...tasks, note], send, fail);

  let end: (result: unknown) => void;
  const ended = new Promise<unknown>((resolve) => (end = resolve));
  const mend = async (): Promise<void> => {
    const result = Object(await ended) as { insertId?: unknown };
    if (before === undefined) return;
    const after = await idOf(session);
    if (after === MARK) {
      await idOf(session, before);
      return;
    }
    if (result.insertId === undefined || (!isMarked && after === before)) return;
    if (typeof result.insertId === 'bigint') result.insertId = BigInt(after);
    else result.insertId = Number.isSafeInteger(Number(after)) ? Number(after) : after;
  };
  // The write has happened, so its sender gets the result even if the connection is lost now.
  const mended = new Promise<void>((resolve) => session.inTurn([mend], resolve, () => resolve()));
  return (result) => {
    end(result);
    return mended;
  };
}

/** Gives the session's id, and then replaces it if `next` is given. */
async function idOf(session: Session, next = ''): Promise<string> {
  const { rows } = await session.execute<{ id: string }>(
    `SELECT CAST(LAST_INSERT_ID() AS CHAR) AS id, LAST_INSERT_ID(${next})`,
  );
  return rows[0]!.id;
}

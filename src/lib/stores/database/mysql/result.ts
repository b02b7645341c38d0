import type { QueryResult } from '../adapter.js';

/** mysql2 gives the rows of a SELECT, and a packet with counts for any other statement. */
export function mysqlResult<Row>(raw: unknown): QueryResult<Row> {
  if (Array.isArray(raw)) return { rows: raw, affected: 0 };
  const { affectedRows, insertId } = raw as { affectedRows: number; insertId: number | string };
  return { rows: [], affected: affectedRows, insertId: String(insertId) };
}

import type { DialectName } from '../../stores/database/queryable.js';
import { kindOfFunction } from './built-ins.js';
import { isSameTable, type ParsedStatement, type SqlPart, type TableName } from './tree.js';

/**
 * What the text of one message to the server reads and writes. Names are as the server resolves
 * their spelling: PostgreSQL folds unquoted ones. CTEs, aliases and DUAL are never listed.
 */
export interface Meaning {
  /**
   * - `read`: one statement with no locking clause, no INTO, no CTE that changes data, and no
   *   built-in function with a side effect. It may call the app's functions: see `writesMore`.
   * - `transaction`: only statements that begin, set up or end a transaction or a savepoint.
   * - `other`: anything else that was understood, several statements included.
   * - `unparsed`: a syntax error, an unknown node, or a text that is too large or too deep.
   */
  kind: 'read' | 'transaction' | 'other' | 'unparsed';
  /** The target of a write is not among these, unless the statement names it again. */
  reads: TableName[];
  /** `removes` is true if it may delete rows. */
  writes: { table: TableName; removes: boolean; truncates: boolean }[];
  /** It may write tables that it does not name: CALL, DDL, a function that is not a built-in. */
  writesMore: boolean;
  /** The first thing whose result the tables do not determine, in words for a log line. */
  unpredictable?: string;
  /** The same, for the first thing that differs by session. */
  ofSession?: string;
  readsClock: boolean;
}

export function unparsed(): Meaning {
  return { kind: 'unparsed', reads: [], writes: [], writesMore: true, readsClock: false };
}

export function meaningOfStatements(statements: ParsedStatement[], dialect: DialectName): Meaning {
  const meaning: Meaning = { ...unparsed(), kind: kindOf(statements), writesMore: false };
  for (const { parts } of statements) addAll(parts, []);
  return meaning;

  /** `ctes` are the names that mean a CTE here, and so hide a table of the same name. */
  function addAll(parts: SqlPart[], ctes: string[]): void {
    for (const part of parts) add(part, ctes);
  }

  function add(part: SqlPart, ctes: string[]): void {
    switch (part.type) {
      case 'read':
        if (isCte(part.table, ctes) || meaning.reads.some((one) => isSameTable(one, part.table)))
          return;
        meaning.reads.push(part.table);
        return;
      case 'write':
        meaning.kind = 'other';
        // PostgreSQL always takes a target to be a table. MySQL's UPDATE may join a CTE.
        if (dialect === 'postgres' || !isCte(part.table, ctes)) addWrite(part);
        return;
      case 'with':
        return addWith(part, ctes);
      case 'call':
        return addCall(part);
      case 'varies':
        if (part.by === 'clock') meaning.readsClock = true;
        else if (part.by === 'session') meaning.ofSession ??= part.words;
        else meaning.unpredictable ??= part.words;
        return;
      case 'effect':
        meaning.kind = 'other';
        meaning.writesMore ||= part.writesMore;
    }
  }

  function addWrite({ table, how }: Extract<SqlPart, { type: 'write' }>): void {
    let write = meaning.writes.find((one) => isSameTable(one.table, table));
    if (!write) meaning.writes.push((write = { table, removes: false, truncates: false }));
    write.removes ||= how !== 'change';
    write.truncates ||= how === 'truncate';
  }

  /**
   * A CTE sees those before it, so `WITH users AS (SELECT … FROM users)` reads the table. With
   * RECURSIVE it sees itself too, and on PostgreSQL also those after it.
   */
  function addWith(
    { recursive, ctes, body }: Extract<SqlPart, { type: 'with' }>,
    outer: string[],
  ): void {
    const names = ctes.map(({ name }) => name);
    ctes.forEach(({ parts }, index) => {
      const seenIfRecursive = dialect === 'postgres' ? names.length : index + 1;
      addAll(parts, [...outer, ...names.slice(0, recursive ? seenIfRecursive : index)]);
    });
    addAll(body, [...outer, ...names]);
  }

  function addCall(call: Extract<SqlPart, { type: 'call' }>): void {
    const kind = kindOfFunction(call, dialect);
    const words = `${call.name}()`;
    if (kind === undefined) {
      meaning.writesMore = true;
      meaning.unpredictable ??= `the function ${call.schema ? `${call.schema}.` : ''}${words}`;
    } else if (kind === 'effect' || kind === 'write') {
      add({ type: 'effect', writesMore: kind === 'write' }, []);
      meaning.unpredictable ??= words;
    } else if (kind !== 'pure') {
      add({ type: 'varies', by: kind, words }, []);
    }
  }
}

function kindOf(statements: ParsedStatement[]): Meaning['kind'] {
  if (statements.length === 1 && statements[0]?.type === 'query') return 'read';
  const onlyTransaction = statements.every(({ type }) => type === 'transaction');
  return statements.length > 0 && onlyTransaction ? 'transaction' : 'other';
}

function isCte({ schema, name }: TableName, ctes: string[]): boolean {
  return schema === undefined && ctes.includes(name);
}

// Finds what the text of a statement reads and writes. Each dialect's parser gives the small tree of
// `tree.ts`. Read `meaning.ts` next: it has the rules. `glance.ts` spares most statements the parser.
import { LRUCache } from 'lru-cache';
import type { DialectName } from '../../stores/database/queryable.js';
import { type Meaning, meaningOfStatements, unparsed } from './meaning.js';
import { loadMysql } from './mysql-tree.js';
import { loadPostgres } from './postgres-tree.js';

export interface Parser {
  /** It never throws. The same text may give the same object again, so do not change it. */
  meaningOf(sql: string): Meaning;
}

/** A longer text is `unparsed`. Parsing blocks the event loop, and WASM memory never shrinks. */
const MAX_LENGTH = 128 * 1024;

/** Characters of the texts whose meanings are kept. */
const REMEMBERED_LENGTH = 2 * 1024 * 1024;

const parsers: Partial<Record<DialectName, Promise<Parser>>> = {};

/** Loads one dialect's parser, once for the process. */
export function loadParser(dialect: DialectName): Promise<Parser> {
  return (parsers[dialect] ??= load(dialect).catch((error: unknown) => {
    // The next call tries again: the process may only have been out of file handles.
    delete parsers[dialect];
    throw error;
  }));
}

async function load(dialect: DialectName): Promise<Parser> {
  const toStatements = await (dialect === 'mysql' ? loadMysql() : loadPostgres());
  const recent = new LRUCache<string, Meaning>({
    max: 2000,
    maxSize: REMEMBERED_LENGTH,
    sizeCalculation: (_, sql) => sql.length + 1,
  });
  const parse = (sql: string): Meaning => {
    try {
      return meaningOfStatements(toStatements(sql), dialect);
    } catch {
      return unparsed();
    }
  };
  return {
    meaningOf(sql: string): Meaning {
      if (sql.length > MAX_LENGTH) return unparsed();
      let meaning = recent.get(sql);
      if (!meaning) recent.set(sql, (meaning = parse(sql)));
      return meaning;
    },
  };
}

// Derives what a value depends on from the statements that its load has sent:
//
//     statement ──► small tree ──► uses of tables ──► covers ──────► tags
//                   query.ts       uses.ts            covers.ts      this file
//                                                     prober.ts
//
// Wherever a step is not sure, the table counts whole. That costs reloads, and is never stale.
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { tableTag, valueTag } from '../core/log/row-tags.js';
import type { HeardRead, ValueSources } from '../host/load-inspector.js';
import { idOf } from '../host/relations.js';
import { refuse } from '../host/sql/tree.js';
import { WatchedTables } from '../rows/watched-tables.js';
import { Database } from '../stores/database/database.js';
import {
  type Covers,
  coversOf,
  type Probe,
  type Probed,
  type Search,
  selectorFor,
} from './covers.js';
import type { Use } from './facts.js';
import { loadMysqlQueries } from './mysql-query.js';
import { loadPostgresQueries } from './postgres-query.js';
import { Prober } from './prober.js';
import { type ParsedQuery, type Query, type ToQuery, withUnknownColumns } from './query.js';
import { type Schema, usesIn } from './uses.js';

/** For one load. A method that sends a query for each of its rows would double its statements. */
const MAX_PROBES = 20;

export interface Derived {
  tags: string[];
  /** For each table that counts whole, why. */
  wholeBecause: Map<string, string>;
}

/** A statement's uses, and the tables that count whole because we could not follow it. */
interface Followed {
  uses: Use[];
  unfollowed: string[];
}

@Injectable()
export class Deriver {
  readonly prober: Prober;
  private toQuery: ToQuery | undefined;
  /** `false` for a statement that cannot be followed. */
  private readonly parsed = new LRUCache<string, ParsedQuery | false>({
    max: 1000,
    maxSize: 1024 * 1024,
    sizeCalculation: (_, sql) => sql.length + 1,
  });

  constructor(
    private readonly database: Database,
    private readonly tables: WatchedTables,
  ) {
    this.prober = new Prober(database);
  }

  async start(): Promise<void> {
    const load = this.database.dialect === 'mysql' ? loadMysqlQueries : loadPostgresQueries;
    this.toQuery = await load();
  }

  /**
   * Gives tags that are right at once. If probes can narrow them, it starts those, and gives their
   * result as `narrower`, which never rejects. Throws if a change to a table might go unnoticed.
   */
  derive(sources: ValueSources): Derived & { narrower?: Promise<Derived> } {
    const statements = sources.reads.map((read) => this.follow(read, sources));
    const searches = statements.map(({ uses }) => coversOrWhole(uses));
    const steps = searches.map((search) => search.next());
    const soFar = steps.map((step) => (step.done ? step.value : step.value.soFar));
    const derived = this.tagsOf(statements, soFar);
    if (steps.every(({ done }) => done)) return derived;
    const narrower = this.finish(searches, steps).then((covers) => this.tagsOf(statements, covers));
    return { narrower: narrower.catch(() => derived), ...derived };
  }

  /** Goes on with each search, after its first step. */
  private finish(searches: Search[], steps: ReturnType<Search['next']>[]): Promise<Covers[]> {
    const answers = new Map<string, Promise<Probed>>();
    const ask = async (probe: Probe): Promise<Probed> => {
      const rows = [...probe.cover].map(([{ name }, values]) => [name, ...values]);
      const id = JSON.stringify([probe.use.table.name, probe.column.name, rows]);
      if (!answers.has(id) && answers.size < MAX_PROBES) answers.set(id, this.prober.ask(probe));
      return answers.get(id) ?? { failure: `its load needs more than ${MAX_PROBES} probes` };
    };
    return Promise.all(
      searches.map(async (search, index) => {
        let step = steps[index]!;
        while (!step.done) step = search.next(await Promise.all(step.value.probes.map(ask)));
        return step.value;
      }),
    );
  }

  private follow({ sql, parameters, tables }: HeardRead, sources: ValueSources): Followed {
    const schema: Schema = {
      ignoresCaseOfColumns: this.database.dialect === 'mysql',
      lookUp: (given) => {
        const { name, definition, columns } =
          sources.relations.get(idOf(given)) ?? refuse(given.name);
        if (definition) return asView(this.parse(definition), columns);
        return tables.has(name) ? this.tables.plan?.tables.get(name) : undefined;
      },
    };
    let uses: Use[] = [];
    try {
      if (tables.size > 0) uses = usesIn(this.parse(sql), parameters, schema);
    } catch {
      // All its tables count whole.
    }
    const used = new Set(uses.map(({ table }) => table.name));
    return { uses, unfollowed: [...tables].filter((name) => !used.has(name)) };
  }

  private parse(sql: string): ParsedQuery {
    if (this.parsed.get(sql) === undefined) {
      this.parsed.set(sql, false);
      this.parsed.set(sql, this.toQuery!(sql));
    }
    return this.parsed.peek(sql) || refuse('this statement');
  }

  private tagsOf(statements: Followed[], covers: Covers[]): Derived {
    const { tables } = this;
    const tags: string[] = [];
    const wholeBecause = new Map<string, string>();
    for (const name of statements.flatMap(({ unfollowed }) => unfollowed)) {
      tags.push(...tables.tagsOfWhole(name));
      wholeBecause.set(name, 'Breakwater cannot follow a statement that reads it');
    }
    for (const [use, cover] of covers.flatMap((ofStatement) => [...ofStatement])) {
      const { name } = use.table;
      tags.push(...tables.tagsOfAnyRead(name));
      if (typeof cover === 'string') {
        const everyRow = selectorFor(use, undefined);
        tags.push(...(everyRow ? [valueTag(name, everyRow.name, '')!] : tables.tagsOfWhole(name)));
        if (!wholeBecause.has(name)) wholeBecause.set(name, cover);
        continue;
      }
      // A cover can be empty, and the value must still notice a change to the table's schema.
      if ([...cover.values()].every(({ size }) => size === 0)) tags.push(tableTag(name));
      for (const [column, values] of cover) {
        const selector = selectorFor(use, column)!.name;
        for (const value of values) tags.push(valueTag(name, selector, value)!);
      }
    }
    return { tags, wholeBecause };
  }
}

/** No condition passes into a view whose columns have other names than in its definition. */
function asView(parsed: ParsedQuery, columns: string | undefined): ParsedQuery {
  const namesIn = (query: Query): (string | undefined)[] => {
    if (query.type === 'with') return namesIn(query.body);
    return query.type === 'set' ? [] : query.outputs.map((one) => ('name' in one ? one.name : ''));
  };
  const keepsNames =
    columns === undefined || columns.toLowerCase() === namesIn(parsed.query).join();
  return keepsNames ? parsed : { ...parsed, query: withUnknownColumns(parsed.query) };
}

function* coversOrWhole(uses: Use[]): Search {
  try {
    return yield* coversOf(uses);
  } catch {
    return new Map(uses.map((use) => [use, 'a statement that reads it has too many conditions']));
  }
}

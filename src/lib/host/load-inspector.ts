import { Inject, Injectable } from '@nestjs/common';
import { Database } from '../stores/database/database.js';
import { BREAKWATER_OPTIONS } from '../support/options.js';
import { hearLoadedDrivers } from './drivers/find-drivers.js';
import type { Statement, Task, ConnectionWait } from './hearing.js';
import { HostStatements } from './host-statements.js';
import { type ConnectionFacts, ConnectionProbe } from './connection-probe.js';
import { idOf, type Relation, Relations } from './relations.js';
import type { Meaning } from './sql/meaning.js';
import { namesTheClock } from './sql/postgres-tree.js';
import type { TableName } from './sql/tree.js';

/** Views on views are followed this far. */
const MAX_VIEW_DEPTH = 10;
const SEARCH_EVERY_MS = 1000;

export interface LoadInspectorOptions {
  /** Tables that a cached value may read although they are not watched, because they never change. */
  unchangingTables?: readonly string[];
}

/** A statement that a load sent, with what its connection said about itself before it. */
export interface SentStatement {
  statement: Pick<Statement, 'sql' | 'parameters' | 'outcome'> & Partial<Statement>;
  /** `primary` for `Database.read`, which checks its connection itself. */
  facts: ConnectionFacts | 'primary' | undefined;
  /** A copy, since the app may use its list again for the next statement. */
  parameters: unknown;
}

export function sentStatement(
  statement: SentStatement['statement'],
  facts: SentStatement['facts'],
): SentStatement {
  const copyOf = (value: unknown): unknown => (Array.isArray(value) ? value.map(copyOf) : value);
  return { statement, facts, parameters: copyOf(statement.parameters) };
}

/** All that was heard of one load. */
export interface HeardInLoad {
  readonly sent: SentStatement[];
  readonly waits: ConnectionWait[];
}

/** A statement that has read tables, directly or through views. */
export interface HeardRead extends Pick<Statement, 'sql' | 'parameters'> {
  tables: Set<string>;
}

/** What a load's statements show about its value. */
export interface ValueSources {
  /** The tables that it read, apart from those that never change. */
  tables: Set<string>;
  reads: HeardRead[];
  /** What each name in those statements, and in their views, stands for. */
  relations: Map<string, Pick<Relation, 'name' | 'definition' | 'columns'>>;
  readsView: boolean;
  readsClock: boolean;
  /** Set if the tables do not determine the value, or if some of them are unknown. */
  unknownBecause?: string;
}

type WatchedNames = { has(name: string): boolean } | undefined;

/** The value is right only for the load's own caller. The message says why. */
export class NotForOthers extends Error {}

/**
 * The rule "store only what was seen". A value may be given to another caller only if every
 * statement behind it was a successful read of committed rows, on the primary, that gives the same
 * to every caller.
 */
@Injectable()
export class LoadInspector {
  private readonly unchanging: Set<string>;

  constructor(
    @Inject(BREAKWATER_OPTIONS) { unchangingTables = [] }: LoadInspectorOptions,
    private readonly database: Database,
    private readonly statements: HostStatements,
    private readonly probe: ConnectionProbe,
    private readonly relations: Relations,
  ) {
    this.unchanging = new Set(unchangingTables.map((name) => name.trim().toLowerCase()));
  }

  /**
   * Adds a statement that is about to be sent. Gives the task that asks its connection where it
   * is, if that is due and changes nothing for the app.
   */
  note({ sent }: HeardInLoad, statement: Statement): Task | undefined {
    const { session, sql } = statement;
    const entry = sentStatement(statement, this.probe.of(session));
    const isFirst = (): boolean => sent.every((one) => one.statement.session !== session);
    const mayAsk = (): boolean => {
      const { kind, ofSession } = this.statements.meaningOf(sql);
      // Our question would change what FOUND_ROWS() or SHOW WARNINGS says of the statement before.
      return kind === 'read' ? !ofSession : kind !== 'other' && isFirst();
    };
    const asks = this.probe.isDue(statement) && mayAsk();
    sent.push(entry);
    if (!asks && !session.isWaiting) return undefined;
    return async () => {
      if (asks) await this.probe.ask(session);
      entry.facts = this.probe.of(session);
    };
  }

  /** Call it when the load has ended. Throws `NotForOthers` if its value must not be shared. */
  async sourcesOf({ sent, waits }: HeardInLoad, watched: WatchedNames): Promise<ValueSources> {
    // An ORM may load its driver only when it first connects. The next load is then heard.
    if (sent.length === 0) hearLoadedDrivers(SEARCH_EVERY_MS);
    const sources: ValueSources = {
      tables: new Set(),
      reads: [],
      relations: new Map(),
      readsView: false,
      readsClock: false,
    };
    const own = new Set<unknown>(sent.map(({ statement }) => statement));
    for (const wait of waits) requireSoundRun(wait, own);
    for (const { statement } of sent) requireSoundRun(statement, own);
    for (const { statement, facts, parameters } of sent) {
      const meaning = this.statements.meaningOf(statement.sql);
      if (meaning.kind === 'transaction') {
        if (/\bUNCOMMITTED\b/i.test(statement.sql)) refuse('it read uncommitted rows');
        continue;
      }
      if (meaning.kind === 'other')
        refuse('it sent a statement that writes, locks or sets something');
      if (meaning.ofSession) refuseSession(meaning.ofSession);
      if (facts !== 'primary') {
        if (!facts) refuse('it used a connection that did not say which server it is on');
        if (facts.flaw) refuse(`it used a connection that ${facts.flaw}`);
        const primary = this.probe.primaryFor(facts) ?? (await this.probe.askPrimary());
        this.requirePrimary(facts, primary, meaning);
      }
      sources.readsClock ||= this.database.dialect === 'postgres' && namesClock(parameters);
      sources.reads.push({ sql: statement.sql, parameters, tables: new Set() });
      await this.addReads(sources, meaning, watched, 0);
    }
    return sources;
  }

  private requirePrimary(facts: ConnectionFacts, primary: ConnectionFacts, meaning: Meaning): void {
    // On MySQL a statement can name a table of any database, so only bare names need the right one.
    const isElsewhere = this.database.dialect === 'postgres' && facts.database !== primary.database;
    if (facts.server !== primary.server || isElsewhere) {
      refuse("it read from a replica, or from another database than Breakwater's");
    }
    const usesPath = meaning.kind === 'unparsed' || meaning.reads.some(({ schema }) => !schema);
    if (usesPath && facts.path !== primary.path) {
      refuse("it used a connection whose search_path or default database is not Breakwater's");
    }
  }

  private async addReads(
    sources: ValueSources,
    meaning: Meaning,
    watched: WatchedNames,
    depth: number,
  ): Promise<void> {
    if (meaning.ofSession) refuseSession(meaning.ofSession);
    if (meaning.kind === 'unparsed' || depth > MAX_VIEW_DEPTH) {
      sources.unknownBecause ??= 'it sent a statement that Breakwater cannot parse';
      return;
    }
    if (meaning.unpredictable) {
      sources.unknownBecause ??= `it used ${meaning.unpredictable}, whose result no table determines`;
    }
    sources.readsClock ||= meaning.readsClock;
    for (const table of meaning.reads) {
      const soon = this.describe(table, watched);
      const relation = 'then' in soon ? await soon : soon;
      const { name, kind, definition, columns, hasRowSecurity } = relation;
      sources.relations.set(idOf(table), { name, definition, columns });
      if (hasRowSecurity) refuse(`it read ${name}, which has row-level security`);
      const isUnchanging = this.unchanging.has(name.toLowerCase());
      if (kind === 'view' && definition) {
        sources.readsView = true;
        await this.addReads(sources, this.statements.meaningOf(definition), watched, depth + 1);
      } else if (kind === 'view' && !isUnchanging) {
        sources.unknownBecause ??= `it read the view ${name}, and this account lacks SHOW VIEW on it`;
      } else if (kind === 'other' && !isUnchanging && !watched?.has(name)) {
        sources.unknownBecause ??= `it read ${name}, whose changes no trigger can record`;
      } else if (!isUnchanging) {
        sources.tables.add(name);
        sources.reads.at(-1)!.tables.add(name);
      }
    }
  }

  private describe(
    table: TableName,
    watched: WatchedNames,
  ): Omit<Relation, 'writesMore'> | Promise<Relation> {
    const { schema, name } = table;
    // MySQL has no search path and no policies, so the catalog could add nothing.
    if (this.database.dialect === 'mysql' && !schema && watched?.has(name)) {
      return { name, kind: 'table', definition: '', hasRowSecurity: false };
    }
    return this.relations.describe(table);
  }
}

/** A transaction from before the load can hold uncommitted rows, or an old snapshot. */
function requireSoundRun(
  { outcome, transaction }: ConnectionWait & Partial<Statement>,
  own: Set<unknown>,
): void {
  if (outcome === 'failed') refuse('one of its statements failed, and the error was caught');
  if (outcome === 'running') refuse('it ended before one of its statements did');
  if (transaction && !own.has(transaction.openedBy)) {
    refuse("it was read inside the caller's transaction");
  }
}

function namesClock(parameters: unknown): boolean {
  return (
    Array.isArray(parameters) &&
    parameters.some((one) => typeof one === 'string' && namesTheClock(one))
  );
}

function refuseSession(what: string): never {
  refuse(`it read ${what}, which differs by session`);
}

function refuse(reason: string): never {
  throw new NotForOthers(reason);
}

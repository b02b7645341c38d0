import type { DataSource } from 'typeorm';
import { findHome, inHome } from './postgres/home.js';

/** `mysql` covers MariaDB. */
export type DialectName = 'mysql' | 'postgres';

/** Something that runs SQL. Parameters are written as its driver wants them: `?`, or `$1`. */
export interface Queryable {
  readonly dialect: DialectName;
  /** Gives the rows that the statement returns. */
  query<Row = Record<string, unknown>>(sql: string, parameters?: unknown[]): Promise<Row[]>;
}

/** A pool of `mysql2`, with callbacks or with promises, or of `pg`. */
export type HostPool = SqlSource &
  (
    | { getConnection(...args: never[]): unknown; escapeId(...args: never[]): unknown }
    | { connect(...args: never[]): unknown; readonly idleCount: number }
  );

/** What an app gives Breakwater as its database. */
export type DatabaseSource = DataSource | HostPool;

/** A DataSource, a pool, or one connection of either: an EntityManager, a QueryRunner, a client. */
export interface SqlSource {
  query(...args: never[]): unknown;
}

interface AnySource {
  query(sql: string | object, parameters?: unknown[]): Promise<unknown>;
  promise?(): AnySource;
}

export function isDataSource(source: unknown): source is DataSource {
  return 'createQueryRunner' in Object(source);
}

/**
 * Recognises a driver by its properties. Importing a driver would fail in an app that has only the
 * other one.
 */
export function driverOf(source: unknown): 'mysql2' | 'pg' | undefined {
  const has = (name: string): boolean => name in Object(source);
  if (has('escapeId')) return 'mysql2';
  return has('idleCount') || has('escapeLiteral') ? 'pg' : undefined;
}

export const POOL_RULE = "a pool from mysql2's createPool() or pg's new Pool(), not one connection";

export function isPool(source: unknown): boolean {
  const lends = driverOf(source) === 'pg' ? 'idleCount' : 'getConnection';
  return driverOf(source) !== undefined && lends in Object(source);
}

export function dialectOf({ options: { type } }: DataSource): DialectName {
  if (type === 'mysql' || type === 'mariadb') return 'mysql';
  if (type === 'postgres') return type;
  throw new Error(`Breakwater needs a DataSource of type mysql, mariadb or postgres, not ${type}.`);
}

/** For set-up work, such as a migration. It adds no deadline. */
export function queryableOf(given: SqlSource | Queryable): Queryable {
  if ('dialect' in given) return given;
  const source = given as AnySource;
  const rowsOf = (
    dialect: DialectName,
    run: (sql: string, parameters?: unknown[]) => Promise<unknown>,
  ): Queryable => ({
    dialect,
    async query(sql, parameters) {
      const rows = await run(sql, parameters);
      return Array.isArray(rows) ? rows : [];
    },
  });
  switch (driverOf(source)) {
    case 'mysql2':
      return rowsOf('mysql', async (sql, parameters) => {
        // The host may have set its pool to give rows in another shape.
        const statement = { sql, rowsAsArray: false, nestTables: false };
        const [rows] = (await (source.promise?.() ?? source).query(
          statement,
          parameters,
        )) as unknown[];
        return rows;
      });
    case 'pg':
      return rowsOf('postgres', async (...statement) => {
        const { rows } = (await source.query(...statement)) as { rows: unknown };
        return rows;
      });
    default: {
      const dataSource = dataSourceOf(source);
      if (!dataSource) {
        throw new Error(
          'Breakwater needs a DataSource, EntityManager or QueryRunner of TypeORM, ' +
            'or a pool or connection of mysql2 or pg.',
        );
      }
      return rowsOf(dialectOf(dataSource), async (sql, parameters) =>
        source.query(await withHome(source, sql), parameters),
      );
    }
  }
}

/** Puts the schema of Breakwater's tables before their names, if the source needs that. */
export async function withHome(source: SqlSource, sql: string): Promise<string> {
  const ask = (select: string): Promise<unknown[]> =>
    (source as AnySource).query(select) as Promise<unknown[]>;
  return inHome(await findHome(dataSourceOf(source), ask), sql);
}

/** On an EntityManager or a QueryRunner, TypeORM 0.3 calls the DataSource `connection`. */
export function dataSourceOf(source: object): DataSource | undefined {
  const owner = (name: string): unknown => Reflect.get(source, name);
  return [source, owner('dataSource') ?? owner('connection')].find(isDataSource);
}

/**
 * The class that first defined `method`, among those that `object` inherits from. An app may have
 * extended a driver's class with a constructor that takes other arguments.
 */
export function classWith<T extends object>(object: T, method: string): new (options: object) => T {
  let prototype: object = object;
  while (method in Object.getPrototypeOf(prototype)) prototype = Object.getPrototypeOf(prototype);
  return prototype.constructor as new (options: object) => T;
}

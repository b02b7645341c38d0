import type { Adapter } from '../adapter.js';
import { type DatabaseSource, driverOf, isDataSource } from '../queryable.js';
import { DataSourceAdapter } from './data-source.adapter.js';
import { mysql2Adapter, pgAdapter } from './pool.adapter.js';

export const POOL_RULE = "a pool from mysql2's createPool() or pg's new Pool(), not one connection";

export function isPool(source: unknown): boolean {
  const lends = driverOf(source) === 'pg' ? 'idleCount' : 'getConnection';
  return driverOf(source) !== undefined && lends in Object(source);
}

export function adapterOf(source: DatabaseSource): Adapter {
  if (isDataSource(source)) return new DataSourceAdapter(source);
  if (!isPool(source)) throw new Error(`Breakwater needs a TypeORM DataSource, or ${POOL_RULE}.`);
  return driverOf(source) === 'pg' ? pgAdapter(source) : mysql2Adapter(source);
}

import type { DialectName } from '../queryable.js';
import type { Catalog } from './catalog.js';
import { mysqlCatalog } from './mysql-catalog.js';
import { postgresCatalog } from './postgres-catalog.js';

export const CATALOGS: Record<DialectName, Catalog> = {
  mysql: mysqlCatalog,
  postgres: postgresCatalog,
};

import type { EntityMetadata, EntityTarget } from 'typeorm';
import {
  type DatabaseSource,
  type DialectName,
  isDataSource,
  type Queryable,
  queryableOf,
} from '../../stores/database/queryable.js';
import {
  type Catalog,
  NotInSchema,
  simple,
  type StoredColumn,
  type StoredTable,
  type TableAddress,
} from './catalog.js';
import { mysqlCatalog } from './mysql-catalog.js';
import { postgresCatalog } from './postgres-catalog.js';

export const CATALOGS: Record<DialectName, Catalog> = {
  mysql: mysqlCatalog,
  postgres: postgresCatalog,
};

/** An entity's class or schema, or the name of a table. */
export type TableTarget<Row> = (abstract new (...args: never[]) => Row) | SchemaOf<Row> | string;
type SchemaOf<Row> = Extract<EntityTarget<Row>, { options: unknown }>;

export interface Column extends StoredColumn {
  /** The column's value in an entity or a plain row, as it would be sent to the database. */
  valueIn(row: object): unknown;
}

/** A table of the host's, as the database and the host's entity describe it. */
export class Table {
  readonly name: string;

  private constructor(
    readonly stored: StoredTable,
    private readonly entity: EntityMetadata | undefined,
  ) {
    this.name = stored.name;
  }

  static async describe(
    source: DatabaseSource,
    target: TableTarget<unknown>,
    database: Queryable = queryableOf(source),
  ): Promise<Table> {
    const entity = typeof target === 'string' ? undefined : entityOf(source, target);
    const wanted = addressOf(source, target);
    const stored = await CATALOGS[database.dialect].readTable(database, wanted);
    if (stored.isView) {
      throw new Error(`${wanted.name} is a view. Watch the tables that it reads.`);
    }
    return new Table(stored, entity);
  }

  /** The column by which the entity marks a row as deleted, if it has one. */
  get softDelete(): Column[] {
    const property = this.entity?.deleteDateColumn?.propertyPath;
    return property ? [this.column(property)] : [];
  }

  /** Takes a property of the entity, or the column's own name if there is no entity. */
  column(property: string): Column {
    const mapped = this.entity?.findColumnsWithPropertyPath(property);
    const name = mapped ? mapped.length === 1 && mapped[0]!.databaseName : property;
    const { columns } = this.stored;
    // PostgreSQL allows two names that differ only in letter case.
    const found =
      name &&
      (columns.find((one) => one.name === name) ??
        columns.find((one) => one.name.toLowerCase() === name.toLowerCase()));
    if (!found) {
      // No migration can add a property that the entity lacks.
      throw new (name ? NotInSchema : Error)(
        `"${property}" is not a column of ${this.name}.` +
          (this.entity ? ' For a many-to-many relation, watch its join table by name.' : ''),
      );
    }
    const [own] = mapped ?? [];
    return {
      ...found,
      name: simple(found.name),
      changesByItself: found.changesByItself || Boolean(own?.isUpdateDate || own?.isVersion),
      valueIn(row) {
        if (!own) return Reflect.get(row, property);
        // Check for the value first, because the column's transformer may not accept `undefined`.
        return own.getEntityValue(row) === undefined ? undefined : own.getEntityValue(row, true);
      },
    };
  }
}

export function addressOf(source: DatabaseSource, target: TableTarget<unknown>): TableAddress {
  if (typeof target === 'string') return { name: target };
  const { tableName: name, schema, database } = entityOf(source, target);
  return { name, schema, database };
}

function entityOf(source: DatabaseSource, target: object): EntityMetadata {
  const entity = target as EntityTarget<object>;
  if (isDataSource(source) && source.hasMetadata(entity)) return source.getMetadata(entity);
  const { name, options }: { name?: string; options?: { name: string } } = target;
  const why = isDataSource(source)
    ? 'which is not an entity of the DataSource'
    : "but only a TypeORM DataSource knows an entity's table. With a pool, give the table's name";
  throw new Error(`watch() names ${name ?? options?.name}, ${why}.`);
}

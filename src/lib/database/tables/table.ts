import type { EntityMetadata, EntityTarget } from 'typeorm';
import { type DatabaseSource, isDataSource, queryableOf } from '../queryable.js';
import { type Spelling, spellingOf } from './columns.js';

/** An entity's class or schema, or the name of a table. */
export type TableTarget<Row> = (abstract new (...args: never[]) => Row) | SchemaOf<Row> | string;
type SchemaOf<Row> = Extract<EntityTarget<Row>, { options: unknown }>;

export interface Column {
  name: string;
  /** `varchar (latin1_swedish_ci)`, for messages. */
  described: string;
  /** Missing if we cannot tell which of its values the database takes as equal. */
  spelling: Spelling | undefined;
  /** An UPDATE may change it without naming it: it is generated, a version, or a time of update. */
  changesByItself: boolean;
  /** The column's value in an entity or a plain row, as it would be sent to the database. */
  valueIn(row: object): unknown;
}

interface ColumnRow {
  schemaName: string;
  tableName: string;
  tableType: string;
  name: string;
  type: string;
  collation: string | null;
  extra: string;
}

const COLUMNS = `
  SELECT t.TABLE_SCHEMA AS schemaName, t.TABLE_NAME AS tableName, t.TABLE_TYPE AS tableType,
         c.COLUMN_NAME AS name, c.DATA_TYPE AS type, c.COLLATION_NAME AS collation, c.EXTRA AS extra
  FROM information_schema.TABLES t, information_schema.COLUMNS c
  WHERE t.TABLE_SCHEMA = DATABASE() AND t.TABLE_NAME = ?
    AND c.TABLE_SCHEMA = DATABASE() AND c.TABLE_NAME = ?`;

/** These names go into tags, where other characters have a meaning. */
const SIMPLE_NAME = /^[\w$-]+$/;

/** A table of the host's, as the database and the host's entity describe it. */
export class Table {
  private constructor(
    readonly name: string,
    private readonly columns: ColumnRow[],
    private readonly entity: EntityMetadata | undefined,
  ) {}

  static async describe(source: DatabaseSource, target: TableTarget<unknown>): Promise<Table> {
    const entity = typeof target === 'string' ? undefined : entityOf(source, target);
    const name = entity?.tableName ?? (target as string);
    const columns = await queryableOf(source).query<ColumnRow>(COLUMNS, [name, name]);
    const [first] = columns;
    if (!first) {
      throw new Error(
        `watch() names the table ${name}, which the DataSource's database lacks. Run your migrations first.`,
      );
    }
    if (entity?.database && entity.database.toLowerCase() !== first.schemaName.toLowerCase()) {
      throw new Error(
        `watch() names ${entity.database}.${name}, which is in another database than Breakwater's tables.`,
      );
    }
    if (first.tableType === 'VIEW') {
      throw new Error(`watch() names the view ${name}. Watch the tables that it reads.`);
    }
    return new Table(simple(first.tableName), columns, entity);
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
    const found = name && this.columns.find((one) => one.name.toLowerCase() === name.toLowerCase());
    if (!found) {
      throw new Error(
        `watch() names "${property}", which is not a column of ${this.name}. ` +
          'For a many-to-many relation, watch its join table by name.',
      );
    }
    const { type, collation, extra } = found;
    const [own] = mapped ?? [];
    return {
      name: simple(found.name),
      described: collation ? `${type} (${collation})` : type,
      spelling: spellingOf(type, collation),
      changesByItself:
        /VIRTUAL|STORED|on update/i.test(extra) || Boolean(own?.isUpdateDate || own?.isVersion),
      valueIn(row) {
        if (!own) return Reflect.get(row, property);
        // A transformer may not expect a row that lacks its column.
        return own.getEntityValue(row) === undefined ? undefined : own.getEntityValue(row, true);
      },
    };
  }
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

function simple(name: string): string {
  if (SIMPLE_NAME.test(name)) return name;
  throw new Error(`watch() needs names of letters, digits, "_", "$" and "-", and got "${name}".`);
}

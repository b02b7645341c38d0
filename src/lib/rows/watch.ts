import { z } from 'zod';
import { checkOptions, oneOf } from '../support/options.js';
import type { TableTarget } from './catalog/table.js';

type ColumnName<Row> = keyof Row & string;
/** A relation may be given as its row, as part of that row, or as its id. */
type Value<T> = T | (T extends object ? Partial<T> | string | number | bigint : never);

/** Each column equals its value, or one in its list. `undefined` and `null` match every row. */
export type Condition<Row, By extends keyof Row> = {
  [Name in By]?: Value<Row[Name]> | readonly Value<Row[Name]>[] | null;
};

export interface WatchOptions<Row, By extends ColumnName<Row>> {
  /** The columns by which reads find rows. Put the most selective column first. */
  by?: readonly By[];
  /** An UPDATE counts only if it changes one of these columns, or one in `by`. Default: always. */
  onlyWhenChanged?: readonly ColumnName<Row>[];
  /** `triggers` (default), or `app` if your write code calls `tx.inserted` and the like. */
  recordedBy?: 'triggers' | 'app';
  /**
   * On MySQL, makes a parent's trigger read the rows that its DELETE cascades to, so that only
   * their lists are reloaded. It locks them early, so two writes to the same rows deadlock more
   * often. Default false.
   */
  exactCascades?: boolean;
  /**
   * Caches that hold this table's rows by key. A write that names keys of these caches, but no
   * rows, counts as a change to every row.
   */
  caches?: readonly string[];
}

/** Rows that a cached value depends on. `where` and `all` make one. */
export interface Dependency {
  readonly table: WatchedTable;
  readonly condition: Readonly<Record<string, unknown>>;
}

const names = z.array(z.string('a name'), 'a list of names').optional();
const schema = z.strictObject(
  {
    by: names,
    onlyWhenChanged: names,
    recordedBy: oneOf(['triggers', 'app']).optional(),
    exactCascades: z.boolean('true or false').optional(),
    caches: names,
  } satisfies Record<keyof WatchOptions<never, never>, z.ZodType>,
  'an object',
);

/** A table whose changes outdate the values that depend on it. `watch` makes one. */
export class WatchedTable<Row = unknown, By extends keyof Row = never> {
  readonly by: readonly string[];
  readonly onlyWhenChanged: readonly string[] | undefined;
  readonly recordedBy: 'triggers' | 'app';
  readonly exactCascades: boolean;
  readonly caches: readonly string[];

  constructor(
    readonly target: TableTarget<Row>,
    options: WatchOptions<Row, By & string>,
  ) {
    checkOptions('watch()', schema, options);
    this.by = options.by ?? [];
    this.onlyWhenChanged = options.onlyWhenChanged;
    this.recordedBy = options.recordedBy ?? 'triggers';
    this.exactCascades = options.exactCascades ?? false;
    this.caches = options.caches ?? [];
  }

  /** Depends on the rows that meet the condition, including rows that start or stop meeting it. */
  where(condition: Condition<Row, By>): Dependency {
    return { table: this, condition };
  }

  /** Depends on every row. This is always correct, but the value is reloaded most often. */
  all(): Dependency {
    return { table: this, condition: {} };
  }
}

/** Declares a table, given as its entity or by its name. List the result in `forFeature`. */
export function watch<Row = Record<string, unknown>, const By extends ColumnName<Row> = never>(
  target: TableTarget<Row>,
  options: WatchOptions<NoInfer<Row>, By> = {},
): WatchedTable<Row, By> {
  return new WatchedTable<Row, By>(target, options);
}

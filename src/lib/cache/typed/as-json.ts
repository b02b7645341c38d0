type Dropped = undefined | symbol | ((...args: never[]) => unknown);

/**
 * The type of a value after `JSON.stringify` and `JSON.parse`: a `Date` is a string, and methods
 * are gone.
 */
export type AsJson<T> = T extends { toJSON(): infer Json }
  ? AsJson<Json>
  : T extends readonly unknown[]
    ? { [Index in keyof T]: AsJson<T[Index]> }
    : T extends ReadonlyMap<unknown, unknown> | ReadonlySet<unknown>
      ? T
      : T extends object
        ? { [Name in keyof T as T[Name] extends Dropped ? never : Name]: AsJson<T[Name]> }
        : T;

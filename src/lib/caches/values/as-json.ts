/** A field that holds a promise is a lazy relation. */
type Dropped = undefined | symbol | ((...args: never[]) => unknown) | PromiseLike<unknown>;

/**
 * The type of a value after `JSON.stringify` and `JSON.parse`: a `Date` is a string, and
 * methods and lazy relations are gone.
 */
export type AsJson<T> = T extends { toJSON(): infer Json }
  ? AsJson<Json>
  : T extends readonly unknown[]
    ? { [Index in keyof T]: AsJson<T[Index]> }
    : T extends ReadonlyMap<unknown, unknown> | ReadonlySet<unknown>
      ? T
      : T extends object
        ? Fields<T>
        : T;

type Fields<T> = {
  [
    Name in keyof T as T[Name] extends null ? Name : T[Name] extends Dropped | null ? never : Name
  ]: AsJson<T[Name]>;
};

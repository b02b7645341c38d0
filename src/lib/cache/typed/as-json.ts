/** A field that holds a promise is a lazy relation. */
type Dropped = undefined | symbol | ((...args: never[]) => unknown) | PromiseLike<unknown>;

/**
 * The type of a value after `JSON.stringify` and `JSON.parse`: a `Date` is a string, methods and
 * lazy relations are gone, and what may be a class's getter is optional.
 */
export type AsJson<T> = T extends { toJSON(): infer Json }
  ? AsJson<Json>
  : T extends readonly unknown[]
    ? { [Index in keyof T]: AsJson<T[Index]> }
    : T extends ReadonlyMap<unknown, unknown> | ReadonlySet<unknown>
      ? T
      : T extends object
        ? Fields<WithOptional<T, PossibleGetters<T>>>
        : T;

type Fields<T> = {
  [
    Name in keyof T as T[Name] extends null ? Name : T[Name] extends Dropped | null ? never : Name
  ]: AsJson<T[Name]>;
};

type WithOptional<T, Names extends keyof T> = [Names] extends [never]
  ? T
  : Omit<T, Names> & Partial<Pick<T, Names>>;

/**
 * To the compiler a getter is a `readonly` field, and a class is an interface. Only the type of an
 * object literal, which is what extends this `Record`, surely has no getters on a prototype.
 */
type PossibleGetters<T> =
  T extends Record<string, unknown>
    ? never
    : { [Name in keyof T]-?: IsReadonly<Pick<T, Name>> extends true ? Name : never }[keyof T];

/** `extends` ignores `readonly`, except where it compares two deferred conditional types. */
type IsReadonly<T> =
  (<Probe>() => Probe extends T ? 1 : 2) extends <Probe>() => Probe extends Readonly<T> ? 1 : 2
    ? true
    : false;

// One store often holds a tenant, a user and a language. To learn which of them some code reads, we
// give that code a view of the store in place of the store itself.

/** The way to a part of a store, as `['user', 'tenantId']`. The store itself has the empty path. */
export type Path = readonly unknown[];

/** Is told of each read. Returns whether it also wants to know what is read inside that part. */
export type Follow = (path: Path) => boolean;

/** The last step of a path that lists an object's fields, as `{ ...user }` does. */
export const EVERY_FIELD = Symbol('every field');

/** Works as `value` does, but tells `follow` of each read. A list counts as one value. */
export function viewOf(value: unknown, path: Path, follow: Follow): unknown {
  if (!follow(path) || typeof value !== 'object' || !value || Array.isArray(value)) return value;
  const afterReading = <T>(step: unknown, result: T): T => (follow([...path, step]), result);
  // The target is empty, because a proxy of a frozen object may not give views of its fields.
  return new Proxy(
    {},
    {
      get(_, name) {
        const member: unknown = Reflect.get(value, name);
        // `await` looks for `then` on every object.
        if (name === 'constructor' || (name === 'then' && !member)) return member;
        const isMethod = typeof member === 'function' && !Object.hasOwn(value, name);
        if (!isMethod) return viewOf(member, [...path, name], follow);
        return (...args: unknown[]) => {
          const steps = name === 'get' || name === 'has' ? args : [name, ...args];
          return viewOf(member.apply(value, args), [...path, ...steps], follow);
        };
      },
      has: (_, name) => afterReading(name, name in value),
      ownKeys: () => afterReading(EVERY_FIELD, Reflect.ownKeys(value)),
      getOwnPropertyDescriptor(_, name) {
        const own = Reflect.getOwnPropertyDescriptor(value, name);
        return afterReading(name, own && { ...own, configurable: true });
      },
      getPrototypeOf: () => Reflect.getPrototypeOf(value),
      set: (_, name, member) => Reflect.set(value, name, member),
      deleteProperty: (_, name) => Reflect.deleteProperty(value, name),
    },
  );
}

/** How many steps the two paths have in common, from their start. */
export function commonSteps(one: Path, other: Path): number {
  let steps = 0;
  while (steps < Math.min(one.length, other.length) && one[steps] === other[steps]) steps++;
  return steps;
}

/** Whether code that has read `part` knows all that lies at `path`. */
export function covers(part: Path, path: Path): boolean {
  const steps = commonSteps(part, path);
  return steps === part.length || part[steps] === EVERY_FIELD;
}

import { createRequire } from 'node:module';

type Method<Self> = (this: Self, ...args: unknown[]) => unknown;

/** What a package exports. Only its classes matter here. */
export type Exports = Record<string, { prototype?: object } | undefined>;

const hooks = new WeakSet<object>();

/** Each loaded copy of the CommonJS file whose path ends in `file`. */
export function requiredCopiesOf(file: string): Exports[] {
  const { cache } = createRequire(import.meta.url);
  return Object.keys(cache)
    .filter((path) => path.replaceAll('\\', '/').endsWith(`/${file}`))
    .map((path) => cache[path]?.exports as Exports);
}

/** Node has no list of the loaded ES modules. So we also import the package, if it is installed. */
export async function copiesOf(specifier: string, file: string): Promise<Exports[]> {
  const imported = (await import(specifier).catch(() => undefined)) as Exports | undefined;
  return [...requiredCopiesOf(file), ...(imported ? [imported] : [])];
}

/** Replaces a method of a class, once. A version of the ORM that lacks the method is left alone. */
export function hook<Self>(
  type: Exports[string],
  name: string,
  wrap: (original: Method<Self>) => Method<Self>,
): void {
  const prototype = type?.prototype as Record<string, Method<Self>> | undefined;
  const original = prototype?.[name];
  if (!prototype || !original || hooks.has(original)) return;
  prototype[name] = wrap(original);
  hooks.add(prototype[name]);
}

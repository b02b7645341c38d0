import { createRequire } from 'node:module';
import { resolve } from 'node:path';

/** Where class-transformer keeps what `@Exclude()` has said. It has no public way to ask. */
interface Decorators {
  getStrategy(type: unknown): string;
  getExcludedMetadatas(type: unknown): { options?: { toClassOnly?: boolean } }[];
}

const STORAGE_FILE = /class-transformer[\\/]cjs[\\/]storage\.js$/;

const known = new WeakMap<object, boolean>();

/** Whether Nest's serialiser, or the app's own `instanceToPlain`, would hide a field of this class. */
export function hidesFields(type: object): boolean {
  let hides = known.get(type);
  if (hides === undefined) {
    const { cache } = createRequire(resolve('main.js'));
    hides = Object.keys(cache)
      .filter((file) => STORAGE_FILE.test(file))
      .map((file) => cache[file]!.exports.defaultMetadataStorage as Decorators)
      .some(
        (decorators) =>
          decorators.getStrategy(type) === 'excludeAll' ||
          decorators.getExcludedMetadatas(type).some(({ options }) => !options?.toClassOnly),
      );
    known.set(type, hides);
  }
  return hides;
}

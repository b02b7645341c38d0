import { requiredCopiesOf } from '../../support/packages.js';

/** Where class-transformer keeps what `@Exclude()` has said. It has no public way to ask. */
interface Decorators {
  getStrategy(type: unknown): string;
  getExcludedMetadatas(type: unknown): { options?: { toClassOnly?: boolean } }[];
}

const STORAGE_FILE = 'class-transformer/cjs/storage.js';

const known = new WeakMap<object, boolean>();

/** Whether Nest's serialiser, or the app's own `instanceToPlain`, would hide a field of this class. */
export function hidesFields(type: object): boolean {
  let hides = known.get(type);
  if (hides === undefined) {
    hides = requiredCopiesOf<{ defaultMetadataStorage: Decorators }>(STORAGE_FILE).some(
      ({ defaultMetadataStorage: decorators }) =>
        decorators.getStrategy(type) === 'excludeAll' ||
        decorators.getExcludedMetadatas(type).some(({ options }) => !options?.toClassOnly),
    );
    known.set(type, hides);
  }
  return hides;
}

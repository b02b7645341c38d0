// A process may hold several copies of a package, since each of the app's packages can bring its own.
import { createRequire } from 'node:module';

/** Each CommonJS file that is loaded and not yet in `seen`. Its path has forward slashes. */
export function requiredFiles(seen = new Set<string>()): [path: string, module: NodeJS.Module][] {
  const { cache } = createRequire(import.meta.url);
  const files = Object.keys(cache).filter((file) => !seen.has(file));
  for (const file of files) seen.add(file);
  return files.map((file) => [file.replaceAll('\\', '/'), cache[file]!]);
}

/** The classes that a package exports. A version of the package may lack one. */
export type Exports = Record<string, { prototype?: object } | undefined>;

/** What each loaded copy of the CommonJS file whose path ends in `file` exports. */
export function requiredCopiesOf<Exported = Exports>(file: string): Exported[] {
  return requiredFiles()
    .filter(([path]) => path.endsWith(`/${file}`))
    .map(([, { exports }]) => exports as Exported);
}

/** Node has no list of the loaded ES modules. So we also import the package, if it is installed. */
export async function copiesOf(specifier: string, file: string): Promise<Exports[]> {
  const imported = (await import(specifier).catch(() => undefined)) as Exports | undefined;
  return [...requiredCopiesOf(file), ...(imported ? [imported] : [])];
}

// Finds the app's packages. A process may hold several copies of one, since each of the app's
// packages can bring its own.
import { createRequire } from 'node:module';

/** Each CommonJS file that is loaded and not yet in `seen`. Its path has forward slashes. */
export function requiredFiles(seen = new Set<string>()): [path: string, module: NodeJS.Module][] {
  const { cache } = createRequire(import.meta.url);
  const files = Object.keys(cache).filter((file) => !seen.has(file));
  for (const file of files) seen.add(file);
  return files.map((file) => [file.replaceAll('\\', '/'), cache[file]!]);
}

/** The classes that a package exports. A version of the package may lack one. */
export type ExportedClasses = Record<string, { prototype?: object } | undefined>;

/** What each loaded copy of the CommonJS file whose path ends in `file` exports. */
export function requiredCopiesOf<Exported = ExportedClasses>(file: string): Exported[] {
  return requiredFiles()
    .filter(([path]) => path.endsWith(`/${file}`))
    .map(([, { exports }]) => exports as Exported);
}

/** Node has no list of the loaded ES modules. So we also import the package, if it is installed. */
export async function copiesOf(specifier: string, file: string): Promise<ExportedClasses[]> {
  const imported = (await import(specifier).catch(() => undefined)) as ExportedClasses | undefined;
  return [...requiredCopiesOf(file), ...(imported ? [imported] : [])];
}

/** The packages that we load but only some hosts need, each with the version to install. */
const VERSIONS = { '@vlasky/zongji': '0.9', mysql2: '3', pg: '8' };

/** The first is from `import`, the second from `require`. */
const NOT_FOUND: unknown[] = ['ERR_MODULE_NOT_FOUND', 'MODULE_NOT_FOUND'];

/** Runs an `import()` that leads to an optional peer. If that is absent, says how to install it. */
export async function importPeer<T>(
  name: keyof typeof VERSIONS,
  load: () => Promise<T>,
): Promise<T> {
  try {
    return await load();
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    // If the peer is there and something else is missing, installing it would not help.
    if (!NOT_FOUND.includes(code) || !new RegExp(`'${name}['/]`).test(message)) throw cause;
    const command = `npm install ${name}@${VERSIONS[name]}`;
    throw new Error(`The package ${name} is not installed. Run: ${command}`, { cause });
  }
}

import { hash } from 'node:crypto';
import { readFileSync, realpathSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';

/** It also matches in comments and strings. That only adds a file, or finds none. */
const IMPORT = /\b(?:from|import|require)\s*\(?\s*["']([^"'\s]{1,300})["']/g;
const ENDINGS = ['', '.js', '.ts', '.json', '/index.js', '/index.ts'];
/** pm2 starts this script of its own for every app, and it loads the app's. */
const PM2_WRAPPER = /[\\/]ProcessContainer\w*\.js$/;

/** The files of the program that this process runs. Nothing here depends on where they lie. */
export class AppFiles {
  /** The package's name, and the script's path in it. The apps of a monorepo share a package. */
  readonly name: string;
  /** Empty if no package.json names the app. */
  readonly packageName: string;
  private readonly script: string | undefined;
  private readonly manifest: string | undefined;
  private readonly packages = new Map<string, string | undefined>();

  constructor(started: string | undefined = process.argv[1], pm2Script = process.env.pm_exec_path) {
    const script = started && PM2_WRAPPER.test(started) ? (pm2Script ?? started) : started;
    this.script = script ? fileAt(resolve(script)) : undefined;
    this.manifest = manifestAbove(this.script ? dirname(this.script) : process.cwd());
    const { script: file = '', manifest } = this;
    const path = manifest && file ? relative(dirname(manifest), file) : basename(file);
    this.packageName = (manifest && packageName(manifest)) ?? '';
    this.name = `${this.packageName} ${path.replaceAll(sep, '/')}`;
  }

  /**
   * A hash of each file that the script imports, directly or not, outside `node_modules`. The
   * package.json stands for those inside. Node cannot list the ES modules that it has loaded, and
   * the whole folder may hold files that differ by host, so this follows the imports itself.
   */
  hashes(): string[] {
    const files = new Set([this.script, this.manifest]);
    const hashes: string[] = [];
    // A Set's iterator also visits what is added on the way.
    for (const file of files) {
      if (!file || file.split(sep).includes('node_modules')) continue;
      const text = textOf(file);
      hashes.push(hash('sha256', text));
      for (const [, specifier] of text.matchAll(IMPORT)) files.add(this.find(specifier!, file));
    }
    const schemas = new Set([...files].flatMap((file) => (file ? prismaSchemasFor(file) : [])));
    return [...hashes, ...[...schemas].filter(isFile).map((file) => hash('sha256', textOf(file)))];
  }

  private find(specifier: string, importer: string): string | undefined {
    if (specifier.startsWith('.')) return fileAt(resolve(dirname(importer), specifier));
    // It may be an alias, or a link to another package of the app's own workspace.
    if (!this.packages.has(specifier)) this.packages.set(specifier, resolved(specifier, importer));
    return this.packages.get(specifier);
  }
}

/**
 * Prisma generates its client into `node_modules`, so a new column changes no file of the app. It
 * puts a copy of the schema beside the client. These are the places where a package may find it.
 */
function prismaSchemasFor(file: string): string[] {
  const folders = file.split(sep);
  const paths = folders.flatMap((name, index) =>
    name === 'node_modules' ? [join(folders.slice(0, index + 1).join(sep), '.prisma/client')] : [],
  );
  return paths.length > 0
    ? [...paths, dirname(file)].map((path) => join(path, 'schema.prisma'))
    : [];
}

function resolved(specifier: string, importer: string): string | undefined {
  try {
    const file = createRequire(importer).resolve(specifier);
    return isAbsolute(file) ? file : undefined;
  } catch {
    return undefined;
  }
}

/** TypeScript that is run directly imports `./x.ts` as `./x.js`. */
function fileAt(path: string): string | undefined {
  const candidates = [...ENDINGS.map((end) => path + end), path.replace(/js$/, 'ts')];
  const file = candidates.find(isFile);
  return file && realpathSync.native(file);
}

function isFile(path: string): boolean {
  try {
    return statSync(path, { throwIfNoEntry: false })?.isFile() === true;
  } catch {
    return false;
  }
}

/** A package.json without a name, as some builds put into their output, only sets the format. */
function manifestAbove(folder: string): string | undefined {
  const file = join(folder, 'package.json');
  if (packageName(file)) return file;
  return dirname(folder) === folder ? undefined : manifestAbove(dirname(folder));
}

function packageName(manifest: string): string | undefined {
  try {
    return (JSON.parse(textOf(manifest)) as { name?: string }).name;
  } catch {
    return undefined;
  }
}

/** A file that this process may not read counts as empty. It must not stop the boot. */
function textOf(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch {
    return '';
  }
}

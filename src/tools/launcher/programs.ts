import { execFile } from 'node:child_process';
import { accessSync, constants, realpathSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { promisify } from 'node:util';

export const run = promisify(execFile);

export const HOMEBREW = ['/opt/homebrew', '/usr/local', '/home/linuxbrew/.linuxbrew'];

/** Where Debian and Homebrew put servers without putting them on everyone's PATH. */
const USUAL_FOLDERS = [
  '/usr/sbin',
  ...HOMEBREW.flatMap((brew) => [`${brew}/opt/mysql@8.4/bin`, `${brew}/bin`]),
];

export function searchFolders(): string[] {
  return [...(process.env.PATH ?? '').split(delimiter).filter(Boolean), ...USUAL_FOLDERS];
}

/** Every program with one of these names, in the order of the folders, each once. */
export function findPrograms(names: string[], folders: string[]): string[] {
  const byTarget = new Map<string, string>();
  for (const file of folders.flatMap((folder) => names.map((name) => resolve(folder, name)))) {
    if (!isExecutable(file)) continue;
    const target = realpathSync(file);
    if (!byTarget.has(target)) byTarget.set(target, file);
  }
  return [...byTarget.values()];
}

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

export interface ServerProgram {
  file: string;
  flavour: keyof typeof OLDEST;
  /** Major and minor, such as `8.4`. */
  version: string;
}

const OLDEST = { mysql: '8.0', mariadb: '10.11', redis: '7.0', valkey: '7.2', postgres: '14.0' };

/** Asks a server what it is, and refuses one that is too old. */
export async function identify(file: string): Promise<ServerProgram> {
  const { stdout } = await run(file, ['--version'], { timeout: 30_000 });
  const [, label, version] = /(Ver |v=|\(PostgreSQL\) )(\d+\.\d+)/.exec(stdout) ?? [];
  if (!version) throw new Error(`its version is not in "${stdout.trim()}"`);
  const flavour = flavourOf(stdout, label);
  if (version.localeCompare(OLDEST[flavour], 'en', { numeric: true }) < 0) {
    throw new Error(`it is version ${version}, and ${OLDEST[flavour]} or later is needed`);
  }
  return { file, flavour, version };
}

function flavourOf(versionText: string, label?: string): ServerProgram['flavour'] {
  if (label === 'Ver ') return /\d-MariaDB/.test(versionText) ? 'mariadb' : 'mysql';
  if (label === 'v=') return /^valkey|^server/i.test(versionText) ? 'valkey' : 'redis';
  return 'postgres';
}

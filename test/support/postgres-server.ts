import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { chown } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { leaveWill } from '../../src/tools/launcher/last-will.js';
import { launch } from '../../src/tools/launcher/launch.js';
import { type Command, ManagedProcess } from '../../src/tools/launcher/managed-process.js';
import { freePort, LOOPBACK } from '../../src/tools/launcher/ports.js';
import {
  HOMEBREW,
  run,
  searchFolders,
  type ServerProgram,
} from '../../src/tools/launcher/programs.js';
import { type Folder, scratchFolder } from '../../src/tools/launcher/scratch-folder.js';

/** PostgreSQL refuses to run as root, so root runs it as `nobody`. */
export const NOBODY = process.getuid?.() === 0 ? { uid: 65_534, gid: 65_534 } : undefined;

const POSTGRES = {
  title: 'PostgreSQL',
  programs: ['postgres'],
  condaPackage: 'postgresql=18',
  // `nobody` cannot read root's home folder.
  cacheHome: NOBODY && '/var/cache',
  installLine:
    process.platform === 'darwin' ? 'brew install postgresql@18' : 'sudo apt install postgresql',
};

const SETTINGS = {
  listen_addresses: LOOPBACK,
  unix_socket_directories: '',
  max_connections: 300,
  // Commits still reach the operating system, so they survive a killed server, if not a power cut.
  fsync: 'off',
  full_page_writes: 'off',
  // In the data folder, so that a killed server leaves nothing in /dev/shm.
  dynamic_shared_memory_type: 'mmap',
};

export type PostgresSettings = Record<string, string | number>;

/** A private PostgreSQL on loopback. The superuser `postgres` has no password, nor has any role. */
export class PostgresServer extends ManagedProcess {
  readonly host = LOOPBACK;
  private thaw?: () => void;

  constructor(
    readonly program: ServerProgram,
    readonly port: number,
    private readonly folder: Folder,
    private readonly settings: PostgresSettings,
  ) {
    super();
  }

  /** Names the database `postgres`, which is there from the start. */
  get url(): string {
    return `postgres://postgres@${this.host}:${this.port}/postgres`;
  }

  /** Each session is a process of its own, so each must be stopped. */
  override freeze(): void {
    if (!this.running || this.thaw) return;
    super.freeze();
    const children = execFileSync('pgrep', ['-P', String(this.pid)], { encoding: 'utf8' })
      .trim()
      .split('\n');
    // They end by themselves when their parent is gone, but only if they are running.
    const revoke = leaveWill('kill -CONT "$@"', ...children);
    signalEach(children, 'SIGSTOP');
    this.thaw = () => {
      signalEach(children, 'SIGCONT');
      revoke();
    };
  }

  override resume(): void {
    this.thaw?.();
    this.thaw = undefined;
    super.resume();
  }

  /** To its clients and its data, SIGQUIT is a crash. Unlike SIGKILL, it frees the shared memory. */
  override async kill(): Promise<void> {
    if (this.pid) process.kill(this.pid, 'SIGQUIT');
    this.resume();
    await this.exited;
  }

  /** Ends the server for good, and removes its data. */
  async stop(): Promise<void> {
    await this.kill();
    await this.folder.release();
  }

  protected command(): Command {
    const settings = Object.entries({ ...SETTINGS, port: this.port, ...this.settings });
    const args = ['-D', 'data', ...settings.map(([name, value]) => `--${name}=${value}`)];
    return { file: this.program.file, args, ...runIn(this.folder) };
  }

  protected isReady(): boolean {
    return this.logs.includes('ready to accept');
  }
}

/** Starts the first installed PostgreSQL that is new enough; else conda-forge's. */
export function launchPostgres(settings: PostgresSettings = {}): Promise<PostgresServer> {
  const start = async (program: ServerProgram): Promise<PostgresServer> => {
    const folder = await scratchFolder('postgres');
    try {
      await initialise(program, folder);
      const server = new PostgresServer(program, await freePort(), folder, settings);
      await server.start();
      return server;
    } catch (error) {
      await folder.release();
      throw error;
    }
  };
  return launch(POSTGRES, start, [...searchFolders(), ...versionedFolders()]);
}

async function initialise({ file }: ServerProgram, folder: Folder): Promise<void> {
  if (NOBODY) await chown(folder.path, NOBODY.uid, NOBODY.gid);
  const initdb = join(dirname(realpathSync(file)), 'initdb');
  const args = '-D data -U postgres --auth=trust --encoding=UTF8 --locale=C --no-sync';
  await run(initdb, args.split(' '), runIn(folder));
}

/** Without the developer's `PG…` variables and language, which would change what it does and logs. */
function runIn(folder: Folder): Omit<Command, 'file' | 'args'> {
  return { cwd: folder.path, env: { PATH: process.env.PATH, LC_ALL: 'C' }, ...NOBODY };
}

/** Debian and Homebrew keep each major version in a folder that is not on PATH. Newest first. */
function versionedFolders(): string[] {
  return ['/usr/lib/postgresql', ...HOMEBREW.map((brew) => `${brew}/opt`)]
    .filter((parent) => existsSync(parent))
    .flatMap((parent) =>
      readdirSync(parent)
        .filter((name) => /^(postgresql@)?\d+$/.test(name))
        .sort((one, other) => other.localeCompare(one, 'en', { numeric: true }))
        .map((name) => join(parent, name, 'bin')),
    );
}

function signalEach(pids: string[], signal: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      process.kill(Number(pid), signal);
    } catch {
      // That session has ended.
    }
  }
}

import { existsSync, realpathSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { launch } from './launch.js';
import { type Command, ManagedProcess } from './managed-process.js';
import { freePort, LOOPBACK } from './ports.js';
import { findPrograms, identify, run, searchFolders, type ServerProgram } from './programs.js';
import { type Folder, scratchFolder } from './scratch-folder.js';

export interface MysqlOptions {
  /** Keeps the data under this folder. Without it the data is temporary, and never synced. */
  keepIn?: string;
  /** Further server options. They come last, so they win. */
  args?: string[];
  /** The server program to run. Without it, the first one found that starts. */
  programFile?: string;
}

const MYSQL = {
  title: 'MySQL or MariaDB',
  programs: ['mysqld', 'mariadbd'],
  condaPackage: 'mysql-server=8.4',
};

const AS_ROOT = process.getuid?.() === 0 ? ['--user=root'] : [];

const SMALL_LOG = {
  mysql: ['--loose-innodb-redo-log-capacity=64M'],
  mariadb: ['--innodb-log-file-size=64M'],
};

// Commits still reach the operating system, so they survive a killed server, if not a power cut.
const UNSYNCED = [
  '--innodb-flush-log-at-trx-commit=2',
  '--sync-binlog=0',
  '--innodb-doublewrite=0',
];

/** A private MySQL or MariaDB on loopback, with its binlog on. `root` has no password. */
export class MysqlServer extends ManagedProcess {
  readonly host = LOOPBACK;

  constructor(
    readonly program: ServerProgram,
    readonly port: number,
    private readonly folder: Folder,
    private readonly options: MysqlOptions,
  ) {
    super();
  }

  /** Names no database. */
  get url(): string {
    return `mysql://root@${this.host}:${this.port}`;
  }

  /** Ends the server for good, and removes its data unless that is to be kept. */
  async stop(): Promise<void> {
    await (this.options.keepIn ? this.terminate() : this.kill());
    await this.folder.release();
  }

  protected command(): Command {
    const args = [
      '--no-defaults',
      ...AS_ROOT,
      `--datadir=${join(this.folder.path, 'data')}`,
      `--bind-address=${this.host}`,
      `--port=${this.port}`,
      // Relative to the data, since a socket's path may have only about a hundred characters.
      '--socket=mysql.sock',
      '--pid-file=mysql.pid',
      '--character-set-server=utf8mb4',
      '--server-id=1',
      '--log-bin=binlog',
      '--binlog-format=ROW',
      '--binlog-expire-logs-seconds=86400',
      '--max-connections=1000',
      '--performance-schema=OFF',
      ...(this.program.flavour === 'mysql' ? ['--mysqlx=OFF'] : []),
      ...smallLog(this.program),
      ...(this.options.keepIn ? [] : UNSYNCED),
      ...(this.options.args ?? []),
    ];
    return { file: this.program.file, args, cwd: this.folder.path };
  }

  protected isReady(): boolean {
    return this.logs.includes('ready for connections');
  }
}

export async function startMysql(options: MysqlOptions = {}): Promise<MysqlServer> {
  const start = async (program: ServerProgram): Promise<MysqlServer> => {
    const folder = await folderFor(program, options);
    try {
      await initialise(program, folder.path);
      const server = new MysqlServer(program, await freePort(), folder, options);
      await server.start();
      return server;
    } catch (error) {
      await folder.release();
      throw error;
    }
  };
  return options.programFile ? start(await identify(options.programFile)) : launch(MYSQL, start);
}

async function folderFor(program: ServerProgram, { keepIn }: MysqlOptions): Promise<Folder> {
  if (!keepIn) return scratchFolder('mysql');
  // One server cannot read another's files, and a newer one would upgrade them for good.
  const path = join(keepIn, `${program.flavour}-${program.version}`);
  await mkdir(path, { recursive: true });
  return { path, release: () => Promise.resolve() };
}

/** Makes the system tables under another name first, so that an interruption leaves no half. */
async function initialise(program: ServerProgram, folder: string): Promise<void> {
  const data = join(folder, 'data');
  if (existsSync(data)) return;
  const draft = join(folder, 'draft');
  await rm(draft, { recursive: true, force: true });
  const args = ['--no-defaults', ...AS_ROOT, `--datadir=${draft}`, ...smallLog(program)];
  if (program.flavour === 'mysql') {
    await run(program.file, [...args, '--initialize-insecure', '--innodb-flush-method=nosync']);
  } else {
    const rootByTcp = '--auth-root-authentication-method=normal';
    await run(mariadbInstaller(program), [...args, rootByTcp, '--skip-test-db']);
  }
  await rename(draft, data);
}

function mariadbInstaller({ file }: ServerProgram): string {
  const home = dirname(dirname(realpathSync(file)));
  const folders = [join(home, 'bin'), join(home, 'scripts'), ...searchFolders()];
  const [installer] = findPrograms(['mariadb-install-db'], folders);
  if (!installer) throw new Error('mariadb-install-db is missing');
  return installer;
}

function smallLog({ flavour }: ServerProgram): string[] {
  return flavour === 'mysql' ? SMALL_LOG.mysql : SMALL_LOG.mariadb;
}

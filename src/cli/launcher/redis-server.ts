import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { launch } from './launch.js';
import { type Command, ManagedProcess } from './managed-process.js';
import { freePort, LOOPBACK } from './ports.js';
import type { ServerProgram } from './programs.js';
import { type Folder, scratchFolder } from './scratch-folder.js';

export interface RedisServerOptions {
  /** Further arguments, such as `['--maxmemory', '2mb']` or `['--sentinel']`. They win. */
  args?: string[];
  /** The text of its configuration file, which a Sentinel needs and rewrites. */
  config?: string;
  port?: number;
}

const REDIS = {
  title: 'Redis or Valkey',
  programs: ['redis-server', 'valkey-server'],
  condaPackage: 'redis-server=8',
};

/** A private Redis or Valkey on loopback. It saves only when told to, and loads that on a restart. */
export class RedisServer extends ManagedProcess {
  readonly host = LOOPBACK;

  constructor(
    readonly program: ServerProgram,
    readonly port: number,
    readonly folder: Folder,
    private readonly args: string[],
  ) {
    super();
  }

  get url(): string {
    return `redis://${this.host}:${this.port}`;
  }

  /** Ends the server for good, and removes its data. */
  async stop(): Promise<void> {
    await this.kill();
    await this.folder.release();
  }

  protected command(): Command {
    const listen = ['--bind', this.host, '--port', String(this.port)];
    const args = ['redis.conf', ...listen, '--save', '', ...this.args];
    return { file: this.program.file, args, cwd: this.folder.path };
  }

  protected isReady(): boolean {
    return /Ready to accept connections|Sentinel ID is/.test(this.logs);
  }
}

export function startRedis(options: RedisServerOptions = {}): Promise<RedisServer> {
  return launch(REDIS, async (program) => {
    const folder = await scratchFolder('redis');
    try {
      await writeFile(join(folder.path, 'redis.conf'), options.config ?? '');
      const port = options.port ?? (await freePort());
      const server = new RedisServer(program, port, folder, options.args ?? []);
      await server.start();
      return server;
    } catch (error) {
      await folder.release();
      throw error;
    }
  });
}

import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { launch } from './launch.js';
import { type Command, ManagedProcess } from './managed-process.js';
import { freePort, LOOPBACK } from './ports.js';
import type { ServerProgram } from './programs.js';
import { accessConfig, type RedisAccess } from './redis-access.js';
import { type Folder, scratchFolder } from './scratch-folder.js';

export interface RedisServerOptions {
  /** Further arguments, such as `['--maxmemory', '2mb']` or `['--sentinel']`. They win. */
  args?: string[];
  /** The text of its configuration file, which a Sentinel needs and rewrites. */
  config?: string;
  port?: number;
  access?: RedisAccess;
}

const CALL_TIMEOUT_MS = 5000;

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
    private readonly options: RedisServerOptions,
  ) {
    super();
  }

  get url(): string {
    const scheme = this.options.access?.certificate ? 'rediss' : 'redis';
    return `${scheme}://${this.host}:${this.port}`;
  }

  /** One command, as the default user, on a connection of its own. */
  async call<Reply = string>(command: string, ...args: (string | number)[]): Promise<Reply> {
    const { password, certificate } = this.options.access ?? {};
    const client = new Redis(this.port, this.host, {
      password,
      tls: certificate && { ca: certificate.pem },
      protocol: 2,
      enableReadyCheck: false,
      disableClientInfo: true,
      retryStrategy: null,
      commandTimeout: CALL_TIMEOUT_MS,
      disconnectTimeout: 0,
    });
    client.on('error', () => undefined);
    return (await client.call(command, ...args).finally(() => client.disconnect())) as Reply;
  }

  /** Ends the server for good, and removes its data. */
  async stop(): Promise<void> {
    await this.kill();
    await this.folder.release();
  }

  protected command(): Command {
    const { access, args: more = [] } = this.options;
    const port = access?.certificate ? ['--port', '0', '--tls-port'] : ['--port'];
    const listen = ['--bind', this.host, ...port, String(this.port)];
    const args = ['redis.conf', ...listen, '--save', '', ...more];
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
      const config = [...accessConfig(options.access ?? {}), options.config ?? ''];
      await writeFile(join(folder.path, 'redis.conf'), config.join('\n'));
      const port = options.port ?? (await freePort());
      const server = new RedisServer(program, port, folder, options);
      await server.start();
      return server;
    } catch (error) {
      await folder.release();
      throw error;
    }
  });
}

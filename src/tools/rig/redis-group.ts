import { type RedisServer, type RedisServerOptions, startRedis } from '../launcher/redis-server.js';
import type { Env } from './breakwater-command.js';
import { waitFor } from './wait.js';

/** Replicas and Sentinels log in as this user, so that one rule can shut them out. */
export const PEER = 'peer';

/** Redis servers that replicate one another. */
export abstract class RedisGroup {
  /** Those that hold data, in whatever role. */
  readonly servers: RedisServer[] = [];
  private readonly started: RedisServer[] = [];

  protected constructor(protected readonly options: RedisServerOptions) {}

  /** The variables that name this group to an instance. */
  abstract get env(): Env;

  /** Clients still reach the server, but its replicas and the Sentinels no longer do. */
  async isolate(server: RedisServer): Promise<void> {
    await server.call('ACL', 'SETUSER', PEER, '-@all');
    await server.call('CLIENT', 'KILL', 'USER', PEER);
  }

  async rejoin(server: RedisServer): Promise<void> {
    await server.call('ACL', 'SETUSER', PEER, '+@all');
  }

  /** Resolves when the replica has all that the primary held at the time of the call. */
  async caughtUp(replica: RedisServer, primary: RedisServer): Promise<void> {
    const [, written] = await primary.call<[string, number]>('ROLE');
    await waitFor(async () => {
      const [, , port, state, copied] = await replica.call<ReplicaRole>('ROLE');
      return port === primary.port && state === 'connected' && copied >= written;
    });
  }

  async stop(): Promise<void> {
    await Promise.all(this.started.map((server) => server.stop()));
  }

  /** Leaves nothing running if `steps` fails. */
  protected async form(steps: () => Promise<void>): Promise<this> {
    try {
      await steps();
      return this;
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  protected get peerPassword(): string {
    return this.options.access?.password ?? PEER;
  }

  protected async addServer(config: string[]): Promise<RedisServer> {
    const replication = [
      `user ${PEER} on ${JSON.stringify(`>${this.peerPassword}`)} ~* &* +@all`,
      `masteruser ${PEER}`,
      `masterauth ${JSON.stringify(this.peerPassword)}`,
      'repl-diskless-sync-delay 0',
    ];
    const lines = [...replication, ...config, this.options.config ?? ''];
    const server = await this.launch({ ...this.options, config: lines.join('\n') });
    this.servers.push(server);
    return server;
  }

  protected async launch(options: RedisServerOptions): Promise<RedisServer> {
    const server = await startRedis(options);
    this.started.push(server);
    return server;
  }
}

type ReplicaRole = [role: string, host: string, port: number, state: string, offset: number];

export function addressList(servers: RedisServer[]): string {
  return servers.map(({ host, port }) => `${host}:${port}`).join();
}

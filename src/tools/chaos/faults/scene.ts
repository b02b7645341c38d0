import { setTimeout as sleep } from 'node:timers/promises';
import type { RedisServer } from '../../launcher/redis-server.js';
import { eventually, type Stack } from '../../rig/index.js';
import { type History, now, outcomeOf, type Write } from '../history.js';
import type { Recorder } from '../recorder.js';

export type Topology = 'single' | 'sentinel';

/** The seed's choices for one fault. */
export interface Draw {
  instance: number;
  forMs: number;
  /** A product that no user reads or changes, so that nothing repairs it by accident. */
  id: string;
}

export interface FaultKind {
  name: string;
  /** Two faults may overlap if they break different things. */
  breaks: 'instance' | 'redis' | 'mysql';
  /** Whether it singles out `instance`, besides what it breaks. */
  aimed?: true;
  only?: Topology;
  /** Breaks something and mends it. A race gives `missed` if its order did not come about. */
  inflict(scene: Scene, draw: Draw): Promise<'missed' | void>;
}

const SUPERVISOR = { timeoutMs: 120_000, intervalMs: 500 };

/** What the faults act on. It keeps the only records that can excuse anything. */
export class Scene {
  readonly downtimes: History['downtimes'] = [];
  readonly backlogs: History['backlogs'] = [];
  readonly restores: History['restores'] = [];

  constructor(
    readonly stack: Stack,
    readonly recorder: Recorder,
    readonly topology: Topology,
    readonly boundMs: number,
  ) {}

  /** Gives each instance a Redis user of its own, so that one can be shut out without a proxy. */
  async addInstance(index: number): Promise<void> {
    for (const server of this.stack.redisServers) {
      await server.call('ACL', 'SETUSER', userOf(index), 'on', 'nopass', '~*', '&*', '+@all');
      await server.call('CONFIG', 'REWRITE');
    }
    await this.stack.addInstance({ REDIS_USERNAME: userOf(index), REDIS_PASSWORD: 'any' });
  }

  async whileFrozen(index: number, meanwhile: () => Promise<unknown>): Promise<void> {
    const startMs = now();
    this.stack.instance(index).freeze();
    await meanwhile();
    this.stack.instance(index).resume();
    this.downtimes.push({ instance: index, startMs, endMs: now() });
  }

  async whileDead(index: number, meanwhile: () => Promise<unknown>): Promise<void> {
    const startMs = now();
    await this.stack.instance(index).kill();
    await meanwhile();
    // It exits if it finds MySQL away, and is started again, as by a supervisor.
    await eventually(() => this.stack.instance(index).start(), SUPERVISOR);
    this.downtimes.push({ instance: index, startMs, endMs: now() });
  }

  /** Runs something that keeps queries from MySQL and, as its last step, lets them through. */
  async withBacklog(work: () => Promise<void>): Promise<void> {
    const startMs = now();
    await work();
    this.backlogs.push({ startMs, endMs: now() });
  }

  /** Sentinels send clients past any proxy, so there the link is refused and not silent. */
  async whileWithoutRedis(index: number, meanwhile: () => Promise<unknown>): Promise<void> {
    if (this.topology === 'single') {
      const { redis } = this.stack.instance(index).proxies;
      redis.silence();
      await meanwhile();
      return redis.restore();
    }
    for (const server of this.stack.redisServers) {
      await server.call('ACL', 'SETUSER', userOf(index), 'off');
      await server.call('CLIENT', 'KILL', 'USER', userOf(index));
    }
    await meanwhile();
    for (const server of this.stack.redisServers) {
      await server.call('ACL', 'SETUSER', userOf(index), 'on');
    }
  }

  /** Does something to the primary, then waits until a replica could take over from it again. */
  async onPrimary(work: (primary: RedisServer) => Promise<unknown>): Promise<void> {
    const group = this.topology === 'sentinel' ? this.stack.sentinel : undefined;
    await work((await group?.primary()) ?? this.stack.redis);
    await group?.settled();
  }

  /** Changes the drawn product on the instance after the drawn one. Tells whether it committed. */
  async writeElsewhere({ instance, id }: Draw): Promise<boolean> {
    const write = await this.write((instance + 1) % this.stack.instances.length, id);
    return outcomeOf(write) === 'committed';
  }

  /** Gives a product a category and a SKU of its own, so that it joins two lists that were empty. */
  write(instance: number, id: string): Promise<Write> {
    return this.recorder.patch(instance, id, { changes: ownListsOf(id) });
  }

  /** Asks for the product, and for the lists that `write` puts it on. */
  read(instance: number, id: string, asked?: { isStrong: boolean }): Promise<unknown> {
    const { category, sku } = ownListsOf(id);
    return Promise.all([
      this.recorder.read(instance, id, asked),
      this.recorder.readList(instance, { category }, asked),
      this.recorder.readList(instance, { sku }, asked),
    ]);
  }

  async readEverywhere(id: string): Promise<void> {
    await Promise.all(this.stack.instances.map((_, index) => this.read(index, id)));
  }

  /** Until all that has been proven so far must show in every unmarked answer. */
  outlastBound(): Promise<void> {
    return sleep(this.boundMs + 50);
  }
}

function ownListsOf(id: string): { category: string; sku: string } {
  return { category: `shelf-${id}`, sku: `shelved-${id}` };
}

function userOf(index: number): string {
  return `instance-${index}`;
}

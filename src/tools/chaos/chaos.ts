import { setTimeout as sleep } from 'node:timers/promises';
import { eventually, Stack } from '../rig/index.js';
import type { Limits } from './checks/check-history.js';
import { Dice } from './dice.js';
import { Scene, type Topology } from './faults/scene.js';
import {
  type Blow,
  findFaults,
  INSTANCES,
  RESERVED_PRODUCTS,
  schedule,
} from './faults/schedule.js';
import { type Fault, type History, now, type Read, type Row } from './history.js';
import { Recorder } from './recorder.js';
import { watchStalls } from './stalls.js';
import { Balancer } from './users/balancer.js';
import { runCrowd } from './users/crowd.js';
import { BROWSED_PRODUCTS, Shop } from './users/shop.js';

const POOL_SIZE = 10;
const PRODUCTS = BROWSED_PRODUCTS + RESERVED_PRODUCTS;
const IDS_PER_BATCH = 100;

/** The rate is below what the users ask of MySQL without Redis, so that the gate has work to do. */
export const LIMITS: Limits = {
  boundMs: 2000,
  readDeadlineMs: 1000,
  originMaxQps: 100,
  connections: INSTANCES * POOL_SIZE,
};

export interface ChaosOptions {
  seed: number;
  minutes: number;
  topology: Topology;
  /** Reads a second. The writers and buyers keep in proportion. */
  rate: number;
  /** Defences to switch off. */
  disable?: string[];
  /** The only faults to use. */
  faults?: string[];
  /** Asked after each step, to end the run before its time. */
  until?: (soFar: Pick<History, 'reads' | 'writes' | 'rows' | 'restores'>) => boolean;
}

export interface Progress {
  started(stack: Stack): void;
  mended(fault: Fault, soFar: Pick<History, 'reads' | 'writes'>): void;
}

export interface Run {
  history: History;
  /** The reads that went through the balancer. */
  visits: Read[];
}

/** Runs users and faults on private servers, and gives what was seen. It judges nothing. */
export async function runChaos(options: ChaosOptions, progress?: Progress): Promise<Run> {
  const kinds = findFaults(options.topology, options.faults);
  const stack = await startStack(options);
  const [crowdEnd, runEnd] = [new AbortController(), new AbortController()];
  try {
    await hideReservedProducts(stack);
    const recorder = new Recorder(stack);
    const scene = new Scene(stack, recorder, options.topology, LIMITS.boundMs);
    for (let index = 0; index < INSTANCES; index++) await scene.addInstance(index);
    await stack.trusted();
    const log = await stack.countQueries();
    await recorder.lookInMysql();
    progress?.started(stack);

    const dice = new Dice(options.seed);
    const shop = new Shop(recorder, new Balancer(stack), PRODUCTS, options.seed);
    const stalls = watchStalls(stack.instances, runEnd.signal);
    const faults: Fault[] = [];
    const { reads, writes, rows } = recorder;
    const soFar = { reads, writes, rows, restores: scene.restores };
    const strike = async (blow: Blow): Promise<void> => {
      const fault = await inflict(scene, blow);
      faults.push(fault);
      progress?.mended(fault, soFar);
    };
    const strikeInTurn = async (steps: Generator<Blow[], never>): Promise<void> => {
      const endMs = now() + options.minutes * 60_000;
      while (now() < endMs && !options.until?.(soFar)) {
        await allEnded(steps.next().value.map(strike));
      }
    };
    await allEnded([
      strikeInTurn(schedule(kinds, dice.fork())).finally(() => crowdEnd.abort()),
      runCrowd(shop, dice.fork(), options.rate, crowdEnd.signal),
    ]);

    const finalRows = await takeStock(scene);
    const { downtimes, backlogs } = scene;
    const queries = await log.reads();
    const seen = { ...soFar, finalRows, queries };
    return { history: { ...seen, faults, downtimes, backlogs, stalls }, visits: shop.visits };
  } finally {
    runEnd.abort();
    await stack.stop();
  }
}

function startStack({ topology, disable = [] }: ChaosOptions): Promise<Stack> {
  return Stack.start({
    topology,
    instances: 0,
    products: PRODUCTS,
    proxied: true,
    // From the first moment after a restart, which is when a herd would come.
    mysqlArgs: ['--general-log', '--log-output=TABLE'],
    env: {
      STALENESS_BOUND_MS: String(LIMITS.boundMs),
      ORIGIN_MAX_QPS: String(LIMITS.originMaxQps),
      DATABASE_POOL_SIZE: String(POOL_SIZE),
      // Entries expire during the run, but too late to hide an old value from the checker.
      CACHE_TTL_MS: '30000',
      CACHE_TTL_JITTER_MS: '15000',
      BLOOM_REBUILD_INTERVAL_MS: '15000',
      DISABLED_DEFENCES: disable.join(),
    },
  });
}

/**
 * Keeps the products of the faults off the pages that users read: in a category of their own, and
 * in the middle of the prices. No instance runs yet, so plain SQL leaves nothing stale.
 */
async function hideReservedProducts({ database }: Stack): Promise<void> {
  const sql = "UPDATE products SET category = 'reserved', price = 150 WHERE id > ?";
  await database.query(sql, [BROWSED_PRODUCTS]);
}

async function inflict(scene: Scene, { kind, afterMs, ...draw }: Blow): Promise<Fault> {
  await sleep(afterMs);
  const startMs = now();
  const struck = (await kind.inflict(scene, draw)) !== 'missed';
  const instance = kind.aimed || kind.breaks === 'instance' ? draw.instance : undefined;
  return { kind: 'fault', name: kind.name, instance, struck, startMs, endMs: now() };
}

/** Reads the table, and then asks every instance for every product that a write was sent for. */
async function takeStock(scene: Scene): Promise<Row[]> {
  const { stack, recorder } = scene;
  const rows = await eventually(() => recorder.lookInMysql());
  await scene.outlastBound();
  const written = [...new Set(recorder.writes.flatMap(({ id }) => id ?? []))];
  while (written.length > 0) {
    const ids = written.splice(0, IDS_PER_BATCH);
    for (const index of stack.instances.keys()) await recorder.readMany(index, ids);
  }
  return rows;
}

/** `Promise.all`, but a failure waits for the rest: a fault must not outlive its servers. */
async function allEnded(work: Promise<void>[]): Promise<void> {
  await Promise.allSettled(work);
  await Promise.all(work);
}

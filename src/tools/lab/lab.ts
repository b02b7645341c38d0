import type { Defence } from '../../lib/support/defences.js';
import { type Env, Stack, type Workload } from '../rig/index.js';

export interface LabSettings {
  quick: boolean;
  /** Ids 1 to this exist. */
  products: number;
  /** The same requests, from their start, at each call. */
  workload(this: void): Promise<Workload>;
  workloadName: string;
  seed: number;
}

/** One way to run the service. */
export interface Variant {
  label: string;
  off: Defence[];
  env?: Env;
}

/** What all the variants of a drill have in common. */
export interface Setup {
  instances: number;
  proxied?: boolean;
  off?: Defence[];
  env?: Env;
}

/**
 * No drill makes Redis slow or overloads an instance. So a timeout, or a request that is shed, could
 * only mean a busy machine, and would spoil the trial.
 */
const PATIENCE: Env = { REDIS_TIMEOUT_MS: '5000', HTTP_MAX_LAG_MS: '0' };

/** For drills without writes or faults, in which trust too could run out only for that reason. */
export const LASTING_TRUST: Env = { STALENESS_BOUND_MS: '60000' };

export type Trial<Result> = Result & { label: string };

/** A database, seeded once, on which each trial gets an empty Redis and new instances. */
export class Lab {
  onTrial: (label: string) => void = () => undefined;
  private readonly annexes: Lab[] = [];

  private constructor(
    readonly settings: LabSettings,
    readonly stores: Stack,
  ) {}

  static async start(settings: LabSettings, mysqlUrl?: string): Promise<Lab> {
    const stores = await Stack.start({ instances: 0, products: settings.products, mysqlUrl });
    return new Lab(settings, stores);
  }

  /** A lab with a database of its own on the same MySQL. */
  async annex(products = this.settings.products): Promise<Lab> {
    const annex = await Lab.start({ ...this.settings, products }, this.stores.database.serverUrl);
    annex.onTrial = this.onTrial;
    this.annexes.push(annex);
    return annex;
  }

  /** Chooses between the size of a full run and that of a quick one. */
  size<T>(full: T, quick: T): T {
    return this.settings.quick ? quick : full;
  }

  /** Runs one experiment on each variant in turn. */
  async compare<Result extends object>(
    setup: Setup,
    variants: Variant[],
    experiment: (stack: Stack, variant: Variant) => Promise<Result>,
  ): Promise<Trial<Result>[]> {
    const trials: Trial<Result>[] = [];
    for (const variant of variants) {
      const result = await this.run(setup, variant, (stack) => experiment(stack, variant));
      trials.push({ ...result, label: variant.label });
    }
    return trials;
  }

  async run<Result>(
    setup: Setup,
    variant: Variant,
    experiment: (stack: Stack) => Promise<Result>,
  ): Promise<Result> {
    this.onTrial(variant.label);
    const { database } = this.stores;
    // The last trial's instances were killed. They would still be counted, and share the rate.
    await database.query('DELETE FROM breakwater_instances');
    const off = [...(setup.off ?? []), ...variant.off];
    const env = { ...PATIENCE, ...setup.env, ...variant.env, DISABLED_DEFENCES: off.join(',') };
    const stack = await Stack.start({ ...setup, database, env });
    try {
      if (!off.includes('cache') && !off.includes('bloomFilter')) await stack.filterBuilt();
      return await experiment(stack);
    } finally {
      await stack.stop();
    }
  }

  /** Stops the annexes too. */
  async stop(): Promise<void> {
    for (const annex of this.annexes) await annex.stop();
    await this.stores.stop();
  }
}

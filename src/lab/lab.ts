import type { Defence } from '../lib/support/defences.js';
import { type Env, Stack, waitFor, type Workload } from './rig/index.js';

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

export type Trial<Result> = Result & { label: string };

/** One MySQL, seeded once, on which each trial gets an empty Redis and new instances. */
export class Lab {
  private constructor(
    readonly settings: LabSettings,
    readonly stores: Stack,
    private readonly report: (label: string) => void,
  ) {}

  static async start(settings: LabSettings, report: (label: string) => void): Promise<Lab> {
    const stores = await Stack.start({ instances: 0, products: settings.products });
    return new Lab(settings, stores, report);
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
    this.report(variant.label);
    const { database } = this.stores;
    // The last trial's instances were killed. They would still be counted, and share the rate.
    await database.query('DELETE FROM breakwater_instances');
    const off = [...(setup.off ?? []), ...variant.off];
    const env = { ...setup.env, ...variant.env, DISABLED_DEFENCES: off.join(',') };
    const stack = await Stack.start({ ...setup, database, env });
    try {
      if (!off.includes('cache') && !off.includes('bloomFilter')) await this.filterBuilt(stack);
      return await experiment(stack);
    } finally {
      await stack.stop();
    }
  }

  stop(): Promise<void> {
    return this.stores.stop();
  }

  private async filterBuilt({ instances }: Stack): Promise<void> {
    // A new id each time, since an absent marker would answer a repeated one.
    let missingId = 1e12;
    for (const instance of instances) {
      await waitFor(async () => (await instance.read(missingId++)).detail === 'bloom', {
        timeoutMs: 60_000,
        intervalMs: 50,
      });
    }
  }
}

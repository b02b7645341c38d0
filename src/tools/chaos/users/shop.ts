import { type Workload, zipf } from '../../rig/index.js';
import type { Dice } from '../dice.js';
import type { Read } from '../history.js';
import type { Recorder } from '../recorder.js';
import type { Balancer } from './balancer.js';

/** The seeded ids that the users read and change. */
export const BROWSED_PRODUCTS = 500;

/** Half of the seeded ones. Pages of these are read, and products move in and out of them. */
export const CATEGORIES = ['bags', 'kitchen', 'furniture', 'home'];

/** What the users share. */
export class Shop {
  /** The reads that went through the balancer, and not to an instance of the checker's choice. */
  readonly visits: Read[] = [];
  /** Created during the run, oldest first. */
  readonly created: string[] = [];
  readonly deleted: string[] = [];
  /** The SKUs that were given or taken away during the run, oldest first. */
  readonly skus: string[] = [];
  /** The product that the buyers are after, until it sells out. */
  onSale: string | undefined;
  readonly popular: Workload;

  constructor(
    readonly recorder: Recorder,
    readonly balancer: Balancer,
    /** The highest id so far. The ones just above it are about to exist. */
    public highestId: number,
    seed: number,
  ) {
    this.popular = zipf({ products: BROWSED_PRODUCTS, seed });
  }
}

/** One visit to the shop. They arrive at a fixed rate, however slow the answers are. */
export type User = (shop: Shop, dice: Dice, serial: number) => Promise<void>;

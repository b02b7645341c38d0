/** Everything that can be switched off alone, so that the lab can show what each part is for. */
export const DEFENCES = [
  'cache',
  'bloomFilter',
  'cacheAbsent',
  'singleFlight',
  'lease',
  'hotKeys',
  'jitter',
  'localCache',
  'gate',
  'batching',
  'serveStale',
  'invalidation',
  'leaseCheck',
  'outbox',
  'logCheck',
  'heartbeat',
  'dependencies',
  'lock',
  'throttle',
] as const;

export type Defence = (typeof DEFENCES)[number];

/** Tells each part of the library whether its defence is on. */
export class Switches {
  private readonly off: ReadonlySet<Defence>;

  constructor(disabled: readonly Defence[] = []) {
    this.off = new Set(disabled);
  }

  isOn(defence: Defence): boolean {
    return !this.off.has(defence);
  }
}

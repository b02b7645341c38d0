import type { Answer } from './copies/answer.js';
import { READ_DEADLINE_MS } from './avalanche/gate.js';
import { LocalCache } from './avalanche/local-cache.js';
import { Origin } from './avalanche/origin.js';
import { Leases } from './breakdown/leases.js';
import { SingleFlight } from './breakdown/single-flight.js';
import type { CacheServices } from './cache-services.js';
import type { CacheSettings } from './cache.definition.js';
import { EntryStore } from './copies/entry-store.js';
import { KeyFilter } from './penetration/key-filter.js';

/** The parts of one cache, in the order in which a read meets them. */
export interface Layers {
  local: LocalCache;
  flights: SingleFlight<Answer>;
  entries: EntryStore;
  filter: KeyFilter | undefined;
  leases: Leases;
  origin: Origin;
}

export function createLayers(settings: CacheSettings, services: CacheServices): Layers {
  const { name, keys } = settings;
  const { redis, trust, timing, gate, switches } = services;
  const entries = new EntryStore(redis, name);
  return {
    local: new LocalCache(settings, trust),
    flights: new SingleFlight(Math.min(READ_DEADLINE_MS, timing.boundMs)),
    entries,
    filter: keys && new KeyFilter(name, keys, settings.filter, services),
    leases: new Leases(redis, entries, switches),
    origin: new Origin(settings, gate, switches),
  };
}

// An app that times its own calls, inside a GET. CACHE is `breakwater` or `bentocache`. With
// TIERS=redis, it keeps no local copies.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Controller, Get, Injectable, Param, Query, type Type } from '@nestjs/common';
import {
  BreakwaterModule,
  Cacheable,
  Cached,
  CacheService,
  defineCache,
  type DefinedCache,
  keys,
} from '../../../dist/src/lib/index.js';
import { createBento } from '../peers/bento.js';
import { REDIS_URL, servePeer, TTL_MS as ttlMs } from '../peers/peer.js';
import { connect } from '../servers.js';
import { entities, KEYS, type ValueName, VALUES } from './values.js';

export interface Timing {
  perSecond: number;
  /** Of this process, for one call. */
  cpuMs: number;
}

type Call = (value: ValueName, key: number) => Promise<unknown>;

const CALLERS = 32;
/** The keys of the largest value. As many as `KEYS` would fit in no contender's memory. */
const REPORTS = 4;
/** Hits never wait for the event loop, and would else keep all timers from running. */
const TURN_MS = 5;

const dataSource = await connect(process.env.DATABASE_URL!, { entities });
const query: Call = async (value, key) => {
  const loaded: object = await VALUES[value].load(dataSource, key);
  // New keys read the same rows again. Their values must still differ, as they would in a real app.
  Object.assign(Array.isArray(loaded) ? loaded[0] : loaded, { stock: key });
  return loaded;
};
const hasMemoryTier = process.env.TIERS !== 'redis';
const calls: Record<string, Call> = { query };
let newKey = Number(process.env.PORT) * 1e9;

@Controller('time')
class TimingController {
  @Get(':way/:value')
  async time(
    @Param('way') way: string,
    @Param('value') value: ValueName,
    @Query('seconds') seconds: string,
    @Query('keys') kind: 'few' | 'new',
  ): Promise<Timing> {
    const few = value === 'rows' ? REPORTS : KEYS;
    let count = 0;
    const call = (): Promise<unknown> =>
      calls[way]!(value, kind === 'new' ? (count++, newKey++) : count++ % few);
    // Untimed, since local copies expire while this app waits for its turn.
    while (kind === 'few' && count < few) await call();

    count = 0;
    const [began, cpu] = [performance.now(), process.cpuUsage()];
    const caller = async (): Promise<void> => {
      for (let now = began, turnAt = began; now < began + Number(seconds) * 1000;) {
        if (!(await call())) throw new Error(`${way} gave no value`);
        if ((now = performance.now()) < turnAt + TURN_MS) continue;
        await nextTurn();
        turnAt = performance.now();
      }
    };
    await Promise.all(Array.from({ length: CALLERS }, caller));
    const { user, system } = process.cpuUsage(cpu);
    const perSecond = (count * 1000) / (performance.now() - began);
    return { perSecond, cpuMs: (user + system) / 1000 / count };
  }
}

async function serveBento(): Promise<void> {
  const cache = createBento({ hasMemoryTier });
  const getOrSet: Call = (value, key) =>
    cache.getOrSet({ key: `${value}:${key}`, factory: () => query(value, key) });
  calls.getOrSet = getOrSet;

  @Controller('routes')
  class Routes {
    @Get(':value/:id')
    find(@Param('value') value: ValueName, @Param('id') id: string): Promise<unknown> {
      return getOrSet(value, Number(id));
    }
  }
  await servePeer({ controllers: [TimingController, Routes] });
}

function routeFor(value: string, cache: DefinedCache<number>): Type {
  @Controller(`routes/${value}`)
  class Route {
    @Get(':id')
    @Cached(cache)
    find(): void {}
  }
  return Route;
}

async function serveBreakwater(): Promise<void> {
  const define = (value: ValueName): DefinedCache<number> =>
    defineCache({ name: value, key: keys.integer, ttlMs, loadOne: (key) => query(value, key) });
  const defined = { entity: define('entity'), list: define('list'), rows: define('rows') };

  @Injectable()
  class Ways {
    constructor(cache: CacheService) {
      const ways: Record<string, Call> = {
        Cacheable: (value, key) => this[value](key),
        getOrLoad: (value, key) =>
          cache.getOrLoad({ name: `${value}-once`, key, ttlMs }, () => query(value, key)),
        CacheService: (value, key) => cache.get(defined[value], key),
      };
      for (const [way, call] of Object.entries(ways)) {
        calls[way] = call;
        calls[`${way}-strong`] = (value, key) => cache.strongly(() => call(value, key));
      }
    }

    @Cacheable({ ttlMs })
    entity(key: number): Promise<unknown> {
      return query('entity', key);
    }

    @Cacheable({ ttlMs })
    list(key: number): Promise<unknown> {
      return query('list', key);
    }

    @Cacheable({ ttlMs })
    rows(key: number): Promise<unknown> {
      return query('rows', key);
    }
  }

  const disable = hasMemoryTier ? [] : ['localCache' as const];
  await servePeer({
    imports: [
      BreakwaterModule.forRoot({ dataSource, redis: { url: REDIS_URL }, disable }),
      BreakwaterModule.forFeature(Object.values(defined)),
    ],
    controllers: [TimingController, ...Object.entries(defined).map((one) => routeFor(...one))],
    providers: [Ways],
  });
}

await (process.env.CACHE === 'bentocache' ? serveBento() : serveBreakwater());

import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createBreakwaterTables, installTriggers } from '../../../dist/src/lib/index.js';
import { closedLoop, type Instance, quantile, type Sample, type Stack } from '../breakwater.js';
import type { ChangedPage } from '../forum/actions.js';
import { entities } from '../forum/entities.js';
import { EVERY_PAGE, pathOf, seed, type Visit, visits } from '../forum/site.js';
import { CONNECTIONS } from '../load.js';
import { atLeast, compare, print, spread, takeTurns, verdict } from '../race.js';
import { RawClient } from '../raw-client.js';
import { connect, onEachServer, type Server } from '../servers.js';
import type { Case, Settings } from '../settings.js';
import { withStack } from '../with-stack.js';
import { CACHE_TTL_MS } from './reads.js';

const APP = join(import.meta.dirname, '../forum/app.js');
const BOUND_MS = 2000;
const CHECKS = 3;
/** Ten processes share the machine, so the compiler needs longer than in the other cases. */
const WARM_UP_SECONDS = 8;

interface Contender {
  name: string;
  cache: 'none' | 'bentocache' | 'bentocache-tags' | 'breakwater';
  hot?: string[];
}

const NO_CACHE: Contender = { name: 'no cache', cache: 'none' };
const BY_TAG: Contender = { name: 'bentocache, by tag', cache: 'bentocache-tags' };
/** Its fastest way, for an app that can name every changed page. A hit then looks up no tag. */
const BY_KEY: Contender = { name: 'bentocache, by key', cache: 'bentocache' };
const BARE: Contender = { name: 'bare decorators', cache: 'breakwater' };
const HOT: Contender = { name: '--hot users.karma', cache: 'breakwater', hot: ['users.karma'] };

interface Forum {
  name: string;
  url: string;
  instances: Instance[];
  nextVisit: () => Visit;
  rounds: { hits: number; statements: number; p99Ms: number }[];
}

export const forum: Case = {
  name: 'forum',
  title: 'A forum on two instances: 40,650 stories, 121,270 comments, 1.6% writes',
  run: (settings) =>
    onEachServer(settings, (server) =>
      withStack({ mysqlUrl: settings.mysqlUrl, products: 0 }, async (stack) => {
        console.log(`  ${server.name}`);
        const forums: Forum[] = [];
        for (const contender of [NO_CACHE, BY_TAG, BY_KEY, BARE, HOT])
          forums.push(await open(contender, server, stack));
        await race(forums, { ...settings, warmUpSeconds: WARM_UP_SECONDS });
        for (const one of forums.slice(1)) await countStaleAnswers(one, stack);
      }),
    ),
};

/** Each contender has a database of its own, and has shown every page once. */
async function open({ name, cache, hot }: Contender, server: Server, stack: Stack): Promise<Forum> {
  const url = await server.createDatabase();
  const dataSource = await connect(url, { entities, synchronize: true });
  await seed(dataSource);
  if (cache === 'breakwater') {
    await createBreakwaterTables(dataSource);
    const tables = ['users', 'tags', 'stories', 'story_tags', 'comments'];
    await installTriggers(dataSource, tables, { hot });
  }
  await dataSource.destroy();

  const REDIS_KEY_PREFIX = new URL(url).pathname.slice(1);
  const env = { DATABASE_URL: url, CACHE: cache, CACHE_TTL_MS, REDIS_KEY_PREFIX };
  const instances = [await stack.addInstance(env, APP), await stack.addInstance(env, APP)];
  if (cache !== 'none') {
    const next = (index: number): Visit => ({ method: 'GET', path: EVERY_PAGE[index]! });
    await visit(instances, next, { count: EVERY_PAGE.length });
  }
  return { name, url, instances, nextVisit: visits(3), rounds: [] };
}

async function visit(
  instances: Instance[],
  next: (index: number) => Visit,
  until: { count?: number; durationMs?: number },
): Promise<Sample[]> {
  const clients = instances.map((instance) => new RawClient(instance));
  const samples = await closedLoop({
    concurrency: CONNECTIONS,
    ...until,
    async send(index) {
      const request = next(index);
      const { status } = await clients[index % clients.length]!.send(request);
      return { status, detail: request.method };
    },
  });
  for (const client of clients) client.close();
  if (samples.some(({ status }) => status < 200 || status > 201))
    throw new Error('Some requests failed');
  return samples;
}

async function race(forums: Forum[], settings: Settings): Promise<void> {
  const rates = await takeTurns(forums, settings, async (one, seconds) => {
    // Untimed, so that the round does not begin with what expired while the others had their turns.
    await visit(one.instances, one.nextVisit, { durationMs: 1000 });
    const [before, began] = [await countsOf(one), performance.now()];
    const samples = await visit(one.instances, one.nextVisit, { durationMs: 2000 * seconds });
    const [tookMs, after] = [performance.now() - began, await countsOf(one)];
    const pages = samples.filter(({ detail }) => detail === 'GET');
    const latencies = pages.map(({ latencyMs }) => latencyMs);
    one.rounds.push({
      // A page that shares another request's load counts as a hit.
      hits: 1 - (after.loads - before.loads) / pages.length,
      statements: (after.statements - before.statements) / pages.length,
      p99Ms: quantile(latencies, 0.99),
    });
    return (pages.length * 1000) / tookMs;
  });
  for (const { name, rounds } of forums) {
    // The first round was the warm-up.
    const of = (field: keyof Forum['rounds'][0]): number[] =>
      rounds.slice(1).map((round) => round[field]);
    if (name === HOT.name) atLeast(`${name}: hits`, of('hits'), 0.9);
    else print(`${name}: hits`, spread(of('hits'), 2));
    print(`${name}: statements for each page`, spread(of('statements'), 2));
    print(`${name}: p99`, `${spread(of('p99Ms'), 0)} ms`);
  }
  compare(rates, BARE.name, NO_CACHE.name, 1);
  compare(rates, HOT.name, NO_CACHE.name, 5);
  for (const peer of [BY_TAG, BY_KEY]) compare(rates, HOT.name, peer.name, 1.5);
}

async function countsOf({ instances }: Forum): Promise<{ loads: number; statements: number }> {
  const total = { loads: 0, statements: 0 };
  for (const { http } of instances) {
    const { loads, statements } = (await http.get('/counts')).json<typeof total>();
    total.loads += loads;
    total.statements += statements;
  }
  return total;
}

/**
 * After a burst of traffic, it waits for the bound. Then it compares each page that the burst has
 * changed, on both instances, with the page that an app without a cache makes from the same database.
 */
async function countStaleAnswers(one: Forum, stack: Stack): Promise<void> {
  const plain = await stack.addInstance({ DATABASE_URL: one.url, CACHE: 'none' }, APP);
  let [asked, stale] = [0, 0];
  for (let check = 0; check < CHECKS; check++) {
    const changed = new Set<ChangedPage>();
    await closedLoop({
      concurrency: CONNECTIONS,
      durationMs: 2000,
      async send(index) {
        const { method, path } = one.nextVisit();
        const reply = await one.instances[index % 2]!.http.send(method, path);
        if (method === 'POST') for (const page of reply.json<ChangedPage[]>()) changed.add(page);
        return reply;
      },
    });
    await sleep(BOUND_MS);
    for (const page of changed) {
      const path = pathOf(...(page.split('/') as [string, string]));
      const { text } = await plain.http.get(path);
      for (const { http } of one.instances) {
        asked++;
        if ((await http.get(path)).text !== text) stale++;
      }
    }
  }
  await plain.stop();
  const [label, measured] = [`${one.name}: stale answers`, `${stale} of ${asked}`];
  if ([BY_TAG.name, BY_KEY.name].includes(one.name)) print(label, measured);
  else verdict(label, measured, 'none', stale === 0);
}

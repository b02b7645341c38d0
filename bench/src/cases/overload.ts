import { setTimeout as sleep } from 'node:timers/promises';
import { type Instance, openLoop, quantile, type Sample, tally } from '../breakwater.js';
import { BREAKWATER, start } from '../contenders.js';
import { measureRate } from '../load.js';
import { atLeast, print, spread, verdict, WARM_UP_SECONDS } from '../race.js';
import { type Answer, RawClient } from '../raw-client.js';
import type { Case } from '../settings.js';
import { withStack } from '../with-stack.js';
import { warmPage } from './page.js';
import { CACHE_TTL_MS } from './reads.js';

/**
 * It costs the instance much more than the generator, so one core can really offer three times what
 * another can serve. With one product or a warm page, the generator would be the one overloaded.
 */
const PATH = `/products?ids=${Array.from({ length: 100 }, (_, index) => index + 1).join()}`;
const TIMES = 3;
const DEADLINE_MS = 1000;
/** A flood lasts this many times `--seconds`, since the backlog needs a second to fill. */
const FLOOD_LENGTH = 5;
/** Below the default of HTTP_MAX_CONNECTIONS. */
const MOST_OPENED_AHEAD = 9000;

interface Round {
  best: number;
  /** Requests a second that really left the generator. */
  offered: number;
  /** Pages a second that arrived within the deadline. */
  served: number;
  /** The share of requests that got neither a page nor a 503 within the deadline. */
  late: number;
  refusalMs: number;
  keptTrust: boolean;
}

export const overload: Case = {
  name: 'overload',
  title: `A warm batch of 100 ids: the best rate in a closed loop, then ${TIMES} times that in an open loop`,
  run: ({ mysqlUrl, rounds: count, seconds }) =>
    withStack({ mysqlUrl, products: 1000 }, async (stack) => {
      // A refusal must come from the overload, and not from the one client's rate limit.
      const env = { CACHE_TTL_MS, THROTTLE_READ_LIMIT: '1000000000' };
      const instance = await start(stack, BREAKWATER, env);
      const bodyBytes = Buffer.byteLength(await warmPage(instance, PATH, 100));
      await measureRate(instance, { paths: [PATH] }, WARM_UP_SECONDS);
      const rounds: Round[] = [];
      while (rounds.length < count) {
        await instance.trusted();
        const best = await measureRate(instance, { paths: [PATH] }, seconds);
        rounds.push(await flood(instance, best, bodyBytes, FLOOD_LENGTH * seconds));
      }
      report(rounds);
    }),
};

async function flood(
  instance: Instance,
  best: number,
  bodyBytes: number,
  seconds: number,
): Promise<Round> {
  const client = new RawClient(instance);
  const perSecond = TIMES * best;
  await client.open(Math.min(MOST_OPENED_AHEAD, (perSecond * DEADLINE_MS) / 1000));

  const durationMs = seconds * 1000;
  const endsAt = Date.now() + durationMs;
  let [sentInTime, wrongBodies] = [0, 0];
  const send = async (): Promise<Answer> => {
    if (Date.now() <= endsAt) sentInTime++;
    const answer = await client.send({ method: 'GET', path: PATH });
    if (answer.status === 200 && answer.bodyBytes !== bodyBytes) wrongBodies++;
    return answer;
  };
  const [samples, wasTrusted] = await Promise.all([
    openLoop({ perSecond, durationMs, send }),
    staysTrusted(instance, endsAt),
  ]).finally(() => client.close());

  // A request with no answer has status 0, and counts as late.
  const statuses = samples.map(({ status }) => status);
  if (wrongBodies > 0 || statuses.some((status) => ![200, 503, 0].includes(status)))
    throw new Error(`${wrongBodies} wrong bodies, and statuses ${JSON.stringify(tally(statuses))}`);
  const inTime = samples.filter(({ status, latencyMs }) => status && latencyMs <= DEADLINE_MS);
  const refusalsMs = samples.filter(({ status }) => status === 503).map((each) => each.latencyMs);
  return {
    best,
    offered: sentInTime / seconds,
    served: steadyRate(inTime, samples[0]!.atMs, durationMs),
    late: 1 - inTime.length / samples.length,
    refusalMs: quantile(refusalsMs, 0.99),
    keptTrust: wasTrusted && samples.every(({ detail }) => detail !== 'stale'),
  };
}

/** Leaves out the first second and the time after the flood, when the instance has less to refuse. */
function steadyRate(samples: Sample[], startMs: number, durationMs: number): number {
  const pages = samples.filter(({ status, atMs, latencyMs }) => {
    const arrivedMs = atMs + latencyMs - startMs;
    return status === 200 && arrivedMs >= DEADLINE_MS && arrivedMs < durationMs;
  });
  return (pages.length * 1000) / (durationMs - DEADLINE_MS);
}

async function staysTrusted({ http }: Instance, until: number): Promise<boolean> {
  while (Date.now() < until) {
    if (!(await http.get('/health/ready')).text.includes('"cacheTrusted":true')) return false;
    await sleep(100);
  }
  return true;
}

function report(rounds: Round[]): void {
  const each = (figure: (round: Round) => number): number[] => rounds.map(figure);
  for (const rate of ['best', 'offered', 'served'] as const) {
    const rates = each((round) => round[rate]);
    print(rate, `${spread(rates, 0)} a second`);
  }
  const offered = each((round) => round.offered / round.best);
  atLeast('really offered / best', offered, TIMES - 0.1);
  const served = each((round) => round.served / round.best);
  atLeast('served within 1 s / best', served, 0.8);
  const refusalsMs = each((round) => round.refusalMs);
  print('a 503 takes, at p99', `${spread(refusalsMs, 0)} ms`);
  const late = each((round) => round.late * 100);
  verdict('% with no answer or 503 within 1 s', spread(late, 2), 'none', quantile(late, 0.5) === 0);
  const kept = rounds.filter((round) => round.keptTrust).length;
  verdict('rounds in which it kept trust', String(kept), 'all', kept === rounds.length);
}

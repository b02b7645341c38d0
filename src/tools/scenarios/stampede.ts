import { setTimeout as sleep } from 'node:timers/promises';
import { closedLoop, PRODUCT_LOAD, quantile, reached, type Sample } from '../rig/index.js';
import { requireAnswers, type Subject } from './subject.js';

export interface StampedeOptions {
  /** One crowd for each. The result is their median. */
  ids: (string | number)[];
  readers: number;
  /** The longest that the subject keeps a product fresh. */
  ttlMs: number;
  /** How long the first load of each crowd takes. */
  loadMs: number;
}

export interface Stampede {
  loads: number;
  /** What the median reader waited. */
  waitMs: number;
  errors: number;
}

/** A cached product expires, and a crowd asks for it on every instance while its load is held. */
export async function stampede(subject: Subject, options: StampedeOptions): Promise<Stampede> {
  const { ids, readers, ttlMs, loadMs } = options;
  const crowd = (id: string | number): Promise<Sample[]> =>
    closedLoop({ concurrency: readers, count: readers, send: (n) => subject.instance(n).read(id) });

  // This also opens the connections, so that the crowds that count arrive together.
  for (const id of ids) await crowd(id);
  await sleep(ttlMs + 100);

  const log = await subject.countQueries();
  const rounds: Stampede[] = [];
  for (const id of ids) {
    await log.reset();
    const holds = subject.instances.map(({ proxies }) =>
      proxies.mysql.holdReply(PRODUCT_LOAD, { every: true }),
    );
    const reading = crowd(id);
    await reached(...holds);
    await sleep(loadMs);
    for (const hold of holds) hold.release();
    const samples = await reading;
    requireAnswers(samples);
    rounds.push({
      loads: (await log.loads()).length,
      waitMs: median(samples, 'latencyMs'),
      errors: samples.filter(({ status }) => status !== 200).length,
    });
  }
  return {
    loads: median(rounds, 'loads'),
    waitMs: median(rounds, 'waitMs'),
    errors: median(rounds, 'errors'),
  };
}

function median<Key extends string>(records: Record<Key, number>[], key: Key): number {
  const values = records.map((record) => record[key]);
  return quantile(values, 0.5);
}

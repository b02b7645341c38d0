import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freshFolder } from '../../../test/support/index.js';
import { closedLoop, openLoop, summarise, tally } from './load.js';
import { readTrace, zipf } from './workload.js';

const take = (workload, length) => Array.from({ length }, () => workload.next());

describe('load', () => {
  it('keeps sending in an open loop while nothing is answered', async () => {
    let answerAll;
    const answer = new Promise((resolve) => (answerAll = resolve));
    const send = (index) => (index === 19 && answerAll({ status: 200 }), answer);
    const samples = await openLoop({ perSecond: 200, durationMs: 100, send });
    expect(samples).toHaveLength(20);
    expect(samples[0].latencyMs).toBeGreaterThanOrEqual(94.9);
  });

  it('charges a stall of the sender to the requests that it delayed', async () => {
    const send = async (index) => {
      if (index === 0) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
      return { status: 200 };
    };
    const samples = await openLoop({ perSecond: 100, count: 2, send });
    expect(samples[1].latencyMs).toBeGreaterThan(85);
  });

  it('keeps a fixed number in flight in a closed loop, and counts a failure as status 0', async () => {
    let [inFlight, most] = [0, 0];
    const send = async (index) => {
      most = Math.max(most, ++inFlight);
      await sleep(1).then(() => inFlight--);
      if (index < 5) throw new Error('reset');
      return { status: 200, detail: 'local' };
    };
    expect(summarise(await closedLoop({ concurrency: 4, count: 20, send }))).toMatchObject({
      okShare: 0.75,
      statuses: { 0: 5, 200: 15 },
      details: { local: 15 },
    });
    expect(most).toBe(4);
  });

  it('reports quantiles by nearest rank', () => {
    const samples = Array.from({ length: 200 }, (_, n) => ({ status: 200, latencyMs: 200 - n }));
    expect(summarise(samples)).toMatchObject({ p50Ms: 100, p99Ms: 198, maxMs: 200 });
  });
});

describe('workloads', () => {
  it('repeat for a seed, and differ between seeds', () => {
    const ids = (seed) => take(zipf({ products: 1000, seed }), 50);
    expect(ids(7)).toEqual(ids(7));
    expect(ids(7)).not.toEqual(ids(8));
  });

  it("follow Zipf's law", () => {
    const counts = Object.entries(tally(take(zipf({ products: 3 }), 11_000)));
    const thousands = counts.map(([id, count]) => `${id}: ${Math.round(count / 1000)}`);
    expect(thousands).toEqual(['1: 6', '2: 3', '3: 2']);
  });

  it('replay a trace as editors save it, and name a bad line', async () => {
    const file = join(await freshFolder(), 'trace.txt');
    writeFileSync(file, '\uFEFF3\r\n 12 \r\n\r\n1');
    const trace = await readTrace(file);
    expect([trace.highestId, take(trace, 4)]).toEqual([12, ['3', '12', '1', '3']]);
    writeFileSync(file, '1\nsku-2\n');
    await expect(readTrace(file)).rejects.toThrow('Line 2');
  });
});

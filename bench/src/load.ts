import { spawnSync } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { API_KEY, closedLoop, type Instance, run, scratchFolder } from './breakwater.js';

export const CONNECTIONS = 64;
export const HAS_WRK = !spawnSync('wrk', ['--version']).error;

export interface Work {
  method: 'GET' | 'PUT';
  ids: string[];
}

/** Answers per second. One failed request fails the run: a fast error is no throughput. */
export function measureRate(instance: Instance, work: Work, seconds: number): Promise<number> {
  return (HAS_WRK ? withWrk : withNode)(instance, work, seconds);
}

async function withWrk({ url }: Instance, { method, ids }: Work, seconds: number): Promise<number> {
  const folder = await scratchFolder('bench');
  try {
    const file = join(folder.path, 'ids');
    await writeFile(file, ids.join('\n'));
    const script = join(import.meta.dirname, '../ids.lua');
    const { stdout } = await run('wrk', [
      '--threads=1',
      `--connections=${CONNECTIONS}`,
      `--duration=${seconds}s`,
      // wrk calls a reply an error after 2 s, which a cold instance on a busy machine can exceed.
      '--timeout=10s',
      `--script=${script}`,
      url,
      '--',
      file,
      ...(method === 'PUT' ? [API_KEY] : []),
    ]);
    if (/Non-2xx|Socket errors/.test(stdout)) throw new Error(`Some requests failed:\n${stdout}`);
    return Number(/Requests\/sec:\s*([\d.]+)/.exec(stdout)?.[1]);
  } finally {
    await folder.release();
  }
}

async function withNode(
  instance: Instance,
  { method, ids }: Work,
  seconds: number,
): Promise<number> {
  const samples = await closedLoop({
    concurrency: CONNECTIONS,
    durationMs: seconds * 1000,
    send: (index) => {
      const id = ids[index % ids.length]!;
      if (method === 'GET') return instance.read(id);
      const product = { sku: `BENCH-${id}`, name: `Kettle ${index}`, price: '19.99' };
      return instance.http.send('PUT', `/products/${id}`, product);
    },
  });
  if (samples.some(({ status }) => status !== 200)) throw new Error('Some requests failed');
  return samples.length / seconds;
}

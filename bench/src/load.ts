import { spawnSync } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import {
  closedLoop,
  type Instance,
  type RequestHeaders,
  run,
  type Sample,
  scratchFolder,
} from './breakwater.js';
import { RawClient, type Request } from './raw-client.js';

export const CONNECTIONS = 64;
export const HAS_WRK = !spawnSync('wrk', ['--version']).error;

export interface Reads {
  paths: string[];
  headers?: RequestHeaders;
  /** If given, wrk checks that every answer has this body, and is not marked stale. */
  body?: string;
}

export function readsOf(ids: string[]): Reads {
  return { paths: ids.map((id) => `/products/${id}`) };
}

/** Answers per second. One failed request fails the run: a fast error is no throughput. */
export function measureRate(instance: Instance, reads: Reads, seconds: number): Promise<number> {
  return (HAS_WRK ? withWrk : withNode)(instance, reads, seconds);
}

/** Keeps every connection busy, and then waits for the last answers. Their time counts too. */
export async function keepBusy(
  instance: Instance,
  request: (index: number) => Request,
  seconds: number,
): Promise<{ samples: Sample[]; tookSeconds: number }> {
  const client = new RawClient(instance);
  try {
    await client.open(CONNECTIONS);
    const startedAt = performance.now();
    const samples = await closedLoop({
      concurrency: CONNECTIONS,
      durationMs: seconds * 1000,
      send: (index) => client.send(request(index)),
    });
    return { samples, tookSeconds: (performance.now() - startedAt) / 1000 };
  } finally {
    client.close();
  }
}

async function withWrk({ url }: Instance, reads: Reads, seconds: number): Promise<number> {
  const folder = await scratchFolder('bench');
  const save = async (name: string, text: string): Promise<string> => {
    await writeFile(join(folder.path, name), text);
    return join(folder.path, name);
  };
  try {
    const { stdout, stderr } = await run('wrk', [
      '--threads=1',
      `--connections=${CONNECTIONS}`,
      `--duration=${seconds}s`,
      // wrk calls a reply an error after 2 s, which a cold instance on a busy machine can exceed.
      '--timeout=10s',
      `--script=${join(import.meta.dirname, '../reads.lua')}`,
      ...Object.entries(reads.headers ?? {}).map(([name, value]) => `--header=${name}: ${value}`),
      url,
      '--',
      await save('paths', reads.paths.join('\n')),
      ...(reads.body ? [await save('body', reads.body)] : []),
    ]);
    if (stderr || /Non-2xx|Socket errors|Wrong/.test(stdout))
      throw new Error(`Some requests failed:\n${stdout}${stderr}`);
    return Number(/Requests\/sec:\s*([\d.]+)/.exec(stdout)?.[1]);
  } finally {
    await folder.release();
  }
}

async function withNode(instance: Instance, reads: Reads, seconds: number): Promise<number> {
  const { paths, headers, body } = reads;
  const { samples, tookSeconds } = await keepBusy(
    instance,
    (index) => ({ method: 'GET', path: paths[index % paths.length]!, headers }),
    seconds,
  );
  if (samples.some(({ status, detail }) => status !== 200 || (body && detail === 'stale')))
    throw new Error('Some requests failed');
  return samples.length / tookSeconds;
}

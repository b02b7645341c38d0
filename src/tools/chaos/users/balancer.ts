import { setTimeout as sleep } from 'node:timers/promises';
import { HttpClient, type Stack } from '../../rig/index.js';

const PROBE_PAUSE_MS = 250;
const PROBE_TIMEOUT_MS = 500;

/**
 * Round robin over the instances whose last readiness probe succeeded, or over all if none did. It
 * knows nothing of the faults, and never repeats a request.
 */
export class Balancer {
  private readonly healthy: boolean[];
  private turn = 0;

  constructor(private readonly stack: Stack) {
    this.healthy = stack.instances.map(() => true);
  }

  next(): number {
    const all = [...this.healthy.keys()];
    const ready = all.filter((index) => this.healthy[index]);
    const candidates = ready.length > 0 ? ready : all;
    return candidates[this.turn++ % candidates.length]!;
  }

  async probeUntil(signal: AbortSignal): Promise<void> {
    const probes = this.stack.instances.map(async ({ url }, index) => {
      const client = new HttpClient(url, { timeoutMs: PROBE_TIMEOUT_MS });
      while (!signal.aborted) {
        const reply = await client.get('/health/ready').catch(() => undefined);
        this.healthy[index] = reply?.status === 200;
        await sleep(PROBE_PAUSE_MS);
      }
      client.close();
    });
    await Promise.all(probes);
  }
}

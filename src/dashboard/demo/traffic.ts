import { HttpClient, openLoop } from '../../lab/rig/index.js';

/** A forgotten tab should not keep a laptop warm. */
const MAX_DURATION_MS = 10 * 60_000;

/** Reads that the demo sends to itself over HTTP, as any client would. */
export class Traffic {
  private stopping: AbortController | undefined;

  constructor(
    private readonly perSecond: number,
    private readonly nextId: () => string,
  ) {}

  get running(): boolean {
    return this.stopping !== undefined;
  }

  start(url: string): void {
    if (this.stopping) return;
    const stopping = (this.stopping = new AbortController());
    const client = new HttpClient(url);
    void openLoop({
      send: () => client.get(`/products/${this.nextId()}`),
      perSecond: this.perSecond,
      durationMs: MAX_DURATION_MS,
      signal: stopping.signal,
    }).finally(() => {
      client.close();
      if (this.stopping === stopping) this.stopping = undefined;
    });
  }

  stop(): void {
    this.stopping?.abort();
    this.stopping = undefined;
  }
}

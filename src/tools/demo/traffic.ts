import { HttpClient, openLoop } from '../rig/index.js';

/** A forgotten tab should not keep a laptop warm. */
const MAX_DURATION_MS = 10 * 60_000;
/** The service shares this process. On a slow machine a backlog of sends would starve it. */
const MAX_IN_FLIGHT = 32;

/** Reads that the demo sends to itself over HTTP, as any client would. */
export class Traffic {
  private stopping: AbortController | undefined;

  constructor(
    private readonly url: () => string,
    private readonly perSecond: number,
    private readonly nextId: () => string,
  ) {}

  get isOn(): boolean {
    return this.stopping !== undefined;
  }

  turnOn(): void {
    if (this.stopping) return;
    const stopping = (this.stopping = new AbortController());
    const client = new HttpClient(this.url());
    let inFlight = 0;
    const send = async (): Promise<{ status: number }> => {
      if (inFlight >= MAX_IN_FLIGHT) return { status: 0 };
      inFlight++;
      return client.get(`/products/${this.nextId()}`).finally(() => inFlight--);
    };
    void openLoop({
      send,
      perSecond: this.perSecond,
      durationMs: MAX_DURATION_MS,
      signal: stopping.signal,
    }).finally(() => {
      client.close();
      if (this.stopping === stopping) this.stopping = undefined;
    });
  }

  turnOff(): void {
    this.stopping?.abort();
    this.stopping = undefined;
  }
}

export interface Flight {
  /** Its key was invalidated after it began, so it may answer its readers but store nothing. */
  detached: boolean;
}

interface Running<T> extends Flight {
  startedAt: number;
  result?: Promise<T>;
}

/**
 * Concurrent reads of one key share one flight. An invalidation detaches it, or else:
 *
 *     flight: read v1 ............................. answer v1
 *     writer:         commit v2, respond
 *     client:                            read, join the flight, get v1
 */
export class SingleFlight<T> {
  started = 0;
  joined = 0;
  private readonly running = new Map<string, Running<T>[]>();

  /** Deadlines end flights sooner, unless the process was paused. Then their results are old. */
  constructor(private readonly maxAgeMs: number) {}

  /** The result of a flight that is under way, if there is one to share. */
  join(key: string, now: number): Promise<T> | undefined {
    const flight = this.running.get(key)?.at(-1);
    if (!flight || now - flight.startedAt >= this.maxAgeMs) return undefined;
    this.joined++;
    return flight.result;
  }

  start(key: string, now: number, fly: (flight: Flight) => Promise<T>): Promise<T> {
    const flight: Running<T> = { detached: false, startedAt: now };
    const flights = this.running.get(key) ?? [];
    this.started++;
    flights.push(flight);
    this.running.set(key, flights);
    flight.result = fly(flight).finally(() => {
      if (flight.detached) return;
      // No invalidation can reach it from here on, so a load that outlasts it must store nothing.
      flight.detached = true;
      flights.splice(flights.indexOf(flight), 1);
      if (flights.length === 0) this.running.delete(key);
    });
    return flight.result;
  }

  detach(key: string): void {
    for (const flight of this.running.get(key) ?? []) flight.detached = true;
    this.running.delete(key);
  }
}

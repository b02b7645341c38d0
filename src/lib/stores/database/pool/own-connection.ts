import type { Adapter, Borrowed } from '../adapter.js';
import { isFromServer } from '../errors.js';
import * as mysql from '../mysql/driver-pool.js';
import * as postgres from '../postgres/driver-pool.js';
import { mysql2Adapter, pgAdapter } from './pool.adapter.js';

/** A server that has refused a login is not asked again for each strong read. */
const REFUSAL_LASTS_MS = 100;

interface Twin {
  /** The app's pool that it was made from. */
  model: object;
  adapter: Adapter;
  end(): Promise<void>;
}

/**
 * One connection of Breakwater's own. It is a twin of the app's pool with room for one connection,
 * so it logs in and is set up exactly as the app's are. But it never waits for the app's statements,
 * and no ORM logs its statements or counts its failures.
 */
export class OwnConnection {
  private twin: Twin | undefined;
  private refusal: { error: unknown; until: number } | undefined;
  private isClosed = false;

  constructor(private readonly app: Adapter) {}

  async borrow(): Promise<Borrowed> {
    const { pool } = this.app;
    // A DataSource gets a new pool each time it is initialized, perhaps with a new password.
    if (pool && pool !== this.twin?.model && !this.isClosed) {
      this.twin?.end().catch(() => undefined);
      this.twin = this.twinOf(pool);
    }
    if (!this.twin || this.isClosed) throw new Error('The connection to the database is closed');
    if (this.refusal && performance.now() < this.refusal.until) throw this.refusal.error;
    return this.twin.adapter.borrow().catch((error: unknown) => {
      if (isFromServer(error))
        this.refusal = { error, until: performance.now() + REFUSAL_LASTS_MS };
      throw error;
    });
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.twin?.end();
  }

  private twinOf(model: object): Twin {
    if (this.app.dialect === 'mysql') {
      const pool = mysql.twinOf(model as mysql.DriverPool);
      return { model, adapter: mysql2Adapter(pool), end: () => mysql.end(pool) };
    }
    const pool = postgres.twinOf(model as postgres.PgPool);
    return { model, adapter: pgAdapter(pool), end: () => pool.end() };
  }
}

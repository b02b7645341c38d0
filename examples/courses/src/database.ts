import { PrismaPg } from '@prisma/adapter-pg';
import { Pool } from 'pg';
import { env } from './env';
import { PrismaClient } from './generated/client';

/** Prisma and Breakwater share this pool. They need not: `forRoot({ url })` works too. */
export const pool = new Pool({
  connectionString: env('DATABASE_URL'),
  // Without these limits, a write would wait for ever for a database that does not answer.
  connectionTimeoutMillis: 5000,
  // Not `statement_timeout`: pg sends that with the login, which PgBouncer then refuses.
  query_timeout: 5000,
});

export const prisma = new PrismaClient({ adapter: new PrismaPg(pool) });

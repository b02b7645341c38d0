// Runs in the built example, and makes loads that its routes cannot be brought to make on cue.
// It prints what came of each as JSON.
const { createRequire } = require('node:module');

const requireInApp = createRequire(`${process.cwd()}/`);
const { NestFactory } = requireInApp('@nestjs/core');
const { PrismaPg } = requireInApp('@prisma/adapter-pg');
const { CacheService } = requireInApp('nestjs-breakwater-core');
const { AppModule } = requireInApp('./dist/app.module');
const { pool, prisma } = requireInApp('./dist/database');
const { PrismaClient } = requireInApp('./dist/generated/client');

/** Which failures of a cached call count as an outage. The faults are real, and on the app's own pool. */
async function failures(cache) {
  let key = 0;
  const errorOf = (load) =>
    cache.getOrLoad({ name: 'failing', key: key++ }, load).catch((one) => one);
  const read = (client = prisma) => client.course.findMany();
  const afterSetting = (setting, query) =>
    prisma.$transaction(async (tx) => {
      await tx.$executeRawUnsafe(`SET LOCAL ${setting}`);
      await query(tx);
    });
  const errors = {};

  const blocker = await pool.connect();
  await blocker.query('BEGIN; LOCK "Booking"');
  const blocked = (client = prisma) => client.booking.findMany();
  errors.statementTimeout = await errorOf(() => afterSetting('statement_timeout = 20', blocked));
  errors.shutdown = await interrupted(
    errorOf(() => blocked()),
    (pid) => pool.query('SELECT pg_terminate_backend($1)', [pid]),
  );
  const socketOf = (pid) => pool._clients.find((one) => one.processID === pid).connection.stream;
  errors.cut = await interrupted(
    errorOf(() => blocked()),
    (pid) => socketOf(pid).destroy(),
  );
  await blocker.query('ROLLBACK');
  blocker.release();

  const sleep = (tx) => tx.$executeRaw`SELECT pg_sleep(0.2)`;
  errors.rawTimeout = await errorOf(() => afterSetting('statement_timeout = 20', sleep));
  errors.transactionTimeout = await errorOf(() =>
    prisma.$transaction((tx) => sleep(tx).then(() => read(tx)), { timeout: 50 }),
  );
  const adapter = new PrismaPg({ connectionString: process.env.REFUSING_URL });
  errors.refused = await errorOf(() => read(new PrismaClient({ adapter })));

  const taken = await Promise.all(Array.from({ length: pool.options.max }, () => pool.connect()));
  pool.options.connectionTimeoutMillis = 20;
  errors.poolTimeout = await errorOf(() => read());
  pool.options.connectionTimeoutMillis = 5000;
  for (const client of taken) client.release();

  errors.noSuchRow = await errorOf(() => prisma.course.delete({ where: { id: 0 } }));
  errors.wrongSql = await errorOf(() => prisma.$queryRaw`SELECT nothing`);
  const ended = await prisma.$transaction(async (tx) => ({ tx }));
  errors.endedTransaction = await errorOf(() => read(ended.tx));

  const verdictOf = (error) => (error instanceof Error ? error.status === 503 : 'no error');
  return Object.fromEntries(Object.entries(errors).map(([name, one]) => [name, verdictOf(one)]));
}

const interruptedPids = [];

/** Gives the error of a query that `interrupt` ends while it waits for a lock. */
async function interrupted(failing, interrupt) {
  const waiting = `SELECT pid FROM pg_locks WHERE NOT granted AND pid <> ALL($1)`;
  let pid;
  while (!pid) pid = (await pool.query(waiting, [interruptedPids])).rows[0]?.pid;
  interruptedPids.push(pid);
  await interrupt(pid);
  return failing;
}

/** Prisma sends the queries of one tick together, and sends none until its promise is awaited. */
async function batches(cache) {
  const create = (title) => prisma.course.create({ data: { title, topic: 'probe', seatsLeft: 1 } });
  const ids = [(await create('old')).id, (await create('old')).id];
  const find = (id, client = prisma) => client.course.findUnique({ where: { id } });
  const retitle = (title, client = prisma) =>
    client.course.updateMany({ where: { id: { in: ids } }, data: { title } });
  const titles = async (name, load) => {
    const found = await Promise.all(
      ids.map((id) => cache.getOrLoad({ name, key: id, timeoutMs: 60_000 }, () => load(id))),
    );
    return found.map(({ title }) => title);
  };

  const madeEarly = new Map(ids.map((id) => [id, find(id)]));
  await retitle('new');
  const lazy = await titles('lazy', (id) => madeEarly.get(id));

  // The same queries have been answered, and a write has committed, but their sender still waits.
  const { promise: answered, resolve: onAnswer } = deferred();
  const { promise: released, resolve: release } = deferred();
  const { query } = pool;
  pool.query = async (...args) => {
    pool.query = query;
    const result = await pool.query(...args);
    onAnswer();
    return released.then(() => result);
  };
  const earlier = Promise.all(ids.map((id) => find(id)));
  await answered;
  await retitle('newer');
  const duringEarlier = await titles('batched', find);
  release();
  const earlierTitles = (await earlier).map(({ title }) => title);

  const undo = new Error('Roll back');
  await prisma
    .$transaction(
      async (tx) => {
        await retitle('uncommitted', tx);
        // Both loads ask in one tick, so Prisma sends the second's query in the first's async context.
        const { promise: bothBegan, resolve: onLast } = deferred();
        let began = 0;
        await titles('in-transaction', async (id) => {
          if (++began === ids.length) onLast();
          await bothBegan;
          return find(id, tx);
        });
        throw undo;
      },
      { timeout: 60_000 },
    )
    .catch((error) => error === undo || Promise.reject(error));
  const afterRollback = await titles('in-transaction', find);
  return { lazy, earlierTitles, duringEarlier, afterRollback };
}

function deferred() {
  let resolve;
  return { promise: new Promise((given) => (resolve = given)), resolve };
}

void (async () => {
  const app = await NestFactory.createApplicationContext(AppModule, { logger: false });
  const cache = app.get(CacheService);
  const results = { batches: await batches(cache), failures: await failures(cache) };
  process.stdout.write(JSON.stringify(results), () => process.exit());
})();

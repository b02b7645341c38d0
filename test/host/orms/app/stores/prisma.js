import { setTimeout as sleep } from 'node:timers/promises';
import { readReplicas } from '@prisma/extension-read-replicas';
import { blogOn } from '../blogs/prisma.js';

export async function open({ dialect, url, replicaUrl }) {
  const { PrismaClient } = await import(`../generated/${dialect}/index.js`);
  const joins = await import(`../generated/${dialect}-joins/index.js`);
  const Adapter =
    dialect === 'mysql'
      ? (await import('@prisma/adapter-mariadb')).PrismaMariaDb
      : (await import('@prisma/adapter-pg')).PrismaPg;
  const connect = (to, Client = PrismaClient) =>
    new Client({ adapter: new Adapter(dialect === 'mysql' ? to : { connectionString: to }) });
  const prisma = connect(url);
  const replicated = prisma.$extends(readReplicas({ replicas: [connect(replicaUrl)] }));
  const find = async (id, client = prisma) =>
    (await client.note.findUnique({ where: { id } })).text;

  // Callers that come within some milliseconds of each other go on in the same tick.
  let meeting;
  const meet = () => (meeting ??= sleep(50).then(() => (meeting = undefined)));
  const waiting = prisma.$extends({
    query: { author: { findUnique: ({ args, query }) => meet().then(() => query(args)) } },
  });
  /** The first query is the caller's own in any case. Prisma may merge the second with another's. */
  const withAuthor = async (id, client) => {
    const [note] = await prisma.note.findMany({ where: { id } });
    await meet();
    return [note.text, (await client.author.findUnique({ where: { id } })).text];
  };

  let spans;
  return {
    forRoot: { url },
    row: (id) => prisma.note.findUnique({ where: { id } }),
    find,
    findOnReplica: (id) => find(id, replicated),
    write: (id, text, client = prisma) => client.note.update({ where: { id }, data: { text } }),
    transaction: (work) => prisma.$transaction(work, { maxWait: 60_000, timeout: 60_000 }),
    query: (sql) => prisma.$queryRawUnsafe(sql),
    blog: blogOn(prisma, connect(url, joins.PrismaClient)),
    reads: {
      /** It asks at the same moment as the last line of `withAuthor`, but before it. */
      async authorAlone(id) {
        await meet();
        return (await prisma.author.findUnique({ where: { id } })).text;
      },
      withAuthor: (id) => withAuthor(id, prisma),
      withAuthorAfterWaiting: (id) => withAuthor(id, waiting),
      async inBatchTransaction(id) {
        const queries = [prisma.note, prisma.author].map((rows) =>
          rows.findUnique({ where: { id } }),
        );
        return (await prisma.$transaction(queries)).map(({ text }) => text);
      },
    },
    actions: {
      async startTracing() {
        const { recordSpans } = await import('../spans.js');
        const { PrismaInstrumentation } = await import('@prisma/instrumentation');
        spans = recordSpans([new PrismaInstrumentation()]);
      },
      spans: () => spans(),
    },
  };
}

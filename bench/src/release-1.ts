import { join } from 'node:path';
import { Database, run, type Stack } from './breakwater.js';
import { withStack } from './with-stack.js';

/** Gives the program of release 1, which the first call builds from its commit. */
export async function buildRelease1(): Promise<string> {
  const builder = join(import.meta.dirname, '../../scripts/release-1.js');
  const { stdout } = await run(process.execPath, [builder]);
  return join(stdout.trim(), 'dist/src/main.js');
}

/** Like `withStack`, on a database that release 1 has migrated and seeded. */
export async function withRelease1Stack<T>(
  { mysqlUrl, products }: { mysqlUrl: string; products: number },
  work: (stack: Stack) => Promise<T>,
): Promise<T> {
  const program = await buildRelease1();
  const database = await Database.create(mysqlUrl);
  try {
    const options = { cwd: import.meta.dirname, env: { DATABASE_URL: database.url } };
    await run(process.execPath, [program, 'migrate'], options);
    await run(process.execPath, [program, 'seed', '--count', String(products)], options);
    return await withStack({ database }, work);
  } finally {
    await database.close();
  }
}

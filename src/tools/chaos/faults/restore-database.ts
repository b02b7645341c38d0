import { setTimeout as sleep } from 'node:timers/promises';
import { Backup, type Tables } from '../../rig/index.js';
import { now, type Restore, type Row, rowOf } from '../history.js';
import type { FaultKind, Scene } from './scene.js';

/** More than any product is changed between two restores. */
const VERSIONS_PER_ERA = 1_000_000;

/** MySQL loses the writes of the last few seconds, while the caches still hold them. */
export const RESTORE_DATABASE: FaultKind = {
  name: 'restore-database',
  breaks: 'mysql',
  async inflict(scene, draw) {
    const backup = await Backup.take(scene.stack.database);
    // A loss is sure to be noticed only if one of the lost writes had reached the log.
    if (!(await scene.writeElsewhere(draw))) return 'missed';
    await Promise.all([sleep(draw.forMs), scene.outlastBound()]);
    await scene.readEverywhere(draw.id);
    await restore(scene, backup);
    await scene.outlastBound();
    await scene.readEverywhere(draw.id);
  },
};

/**
 * The checker knows a value by its version, and after a plain restore a version could mean two
 * values. So a row that goes back gets its old contents and a version that is higher than any so
 * far. The cache never looks at versions, so this does not help it.
 */
async function restore({ restores }: Scene, backup: Backup): Promise<void> {
  const version = (restores.length + 1) * VERSIONS_PER_ERA;
  let done!: Omit<Restore, 'endMs'>;
  await backup.restoreAtOnce((saved, current) => {
    const startMs = now();
    const versions = new Map(current.products!.map((row) => [row.id, row.version]));
    const products = saved.products!.map((row) =>
      versions.get(row.id) === row.version ? row : { ...row, version },
    );
    const [before, after] = [rowsOf(current.products!, startMs), rowsOf(products, startMs)];
    done = { kind: 'restore', startMs, before, after };
    return { ...saved, products };
  });
  restores.push({ ...done, endMs: now() });
}

function rowsOf(products: Tables[string], atMs: number): Row[] {
  return products.map((columns) => rowOf(columns, { startMs: atMs, endMs: atMs }));
}

import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freshFolder } from '../../../test/support/index.js';
import { lockFolder } from './folder-lock.js';

describe('lockFolder', () => {
  it('refuses a second claim until the first is released', async () => {
    const folder = await freshFolder();
    const first = await lockFolder(folder);
    expect(await lockFolder(folder)).toBeUndefined();
    await first.release();
    const second = await lockFolder(folder);
    expect(second).toBeDefined();
    await second.release();
  });

  it('never lets two that race both win', async () => {
    const folder = await freshFolder();
    const claims = await Promise.all(Array.from({ length: 8 }, () => lockFolder(folder)));
    const won = claims.filter(Boolean);
    await Promise.all(won.map((lock) => lock.release()));
    expect(won.length).toBeLessThanOrEqual(1);
  });

  it('ignores the claim of a process that is gone', async () => {
    const folder = await freshFolder();
    writeFileSync(join(folder, `lock.${spawnSync('true').pid}.left-behind`), '');
    const lock = await lockFolder(folder);
    expect(lock).toBeDefined();
    await lock.release();
  });
});

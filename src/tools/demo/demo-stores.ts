import { randomBytes } from 'node:crypto';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Database } from '../rig/database.js';
import { type FolderLock, lockFolder } from '../launcher/folder-lock.js';
import { type MysqlServer, startMysql } from '../launcher/mysql-server.js';
import { type RedisServer, startRedis } from '../launcher/redis-server.js';

/** What a demo owns: its folder, which outlasts it, and its private servers, which do not. */
export class DemoStores {
  redis?: RedisServer;
  mysql?: MysqlServer;

  private constructor(
    private readonly folder: string,
    private readonly lock: FolderLock,
  ) {}

  static async open(folder: string): Promise<DemoStores> {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const lock = await lockFolder(folder);
    if (lock) return new DemoStores(folder, lock);
    throw new Error(
      `Another demo is using ${folder}. Stop it, or choose another folder with --data. If none is running, delete the lock.* file there.`,
    );
  }

  /** Made once, so that a `curl` line from the last run still works. */
  async apiKey(): Promise<string> {
    const file = join(this.folder, 'api-key');
    const saved = await readFile(file, 'utf8').catch(() => '');
    const key = saved.trim() || randomBytes(16).toString('hex');
    await writeFile(file, `${key}\n`, { mode: 0o600 });
    return key;
  }

  /** Returns the URL of the demo's database. */
  async startMysql(): Promise<string> {
    console.log(`Starting MySQL, with its data in ${this.folder}`);
    this.mysql = await startMysql({ keepIn: this.folder });
    const database = await Database.create(this.mysql.url, 'breakwater');
    await database.close();
    return database.url;
  }

  async startRedis(): Promise<string> {
    console.log('Starting Redis');
    const args = ['--maxmemory', '256mb', '--maxmemory-policy', 'allkeys-lru'];
    this.redis = await startRedis({ args });
    return this.redis.url;
  }

  async close(): Promise<void> {
    await Promise.all([this.mysql?.stop(), this.redis?.stop()]);
    await this.lock.release();
  }
}

import { type ChildProcess, spawn } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { leaveWill } from './last-will.js';

const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 30_000;
const KEPT_LOG_CHARACTERS = 1_000_000;
const FREEZE_TIMEOUT_MS = 1000;
const NEVER_NOTIFIED = new Int32Array(new SharedArrayBuffer(4));

export interface Command {
  file: string;
  args: string[];
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  /** The account to run as. Only root may choose one. */
  uid?: number;
  gid?: number;
}

/** A child that can be frozen, killed and started again, and that never outlives this process. */
export abstract class ManagedProcess {
  /** The end of what it has printed since it was last started. */
  logs = '';
  private child?: ChildProcess;
  /** Resolves with the exit code, or null after a signal. */
  exited: Promise<number | null> = Promise.resolve(null);

  protected abstract command(): Command;
  protected abstract isReady(): boolean | Promise<boolean>;

  get pid(): number | undefined {
    return this.child?.pid;
  }

  get running(): boolean {
    return this.child !== undefined;
  }

  /** Resolves once it is ready. If it ends instead, rejects with its last words. */
  async start(): Promise<void> {
    const command = this.command();
    const name = basename(command.file);
    if (this.running) throw new Error(`${name} is already running`);
    this.spawn(command);
    const giveUpAt = performance.now() + START_TIMEOUT_MS;
    while (!(await this.isReady())) {
      if (!this.running || performance.now() > giveUpAt) {
        await this.kill();
        throw new Error(`${name} did not start:\n${this.logs.slice(-2000).trim()}`);
      }
      await sleep(20);
    }
  }

  /** Its sockets stay open and nothing answers on them. */
  freeze(): void {
    if (this.child?.kill('SIGSTOP')) untilStopped(this.child.pid!);
  }

  resume(): void {
    this.child?.kill('SIGCONT');
  }

  /** A crash. `start()` brings it back on the same port and data. */
  async kill(): Promise<void> {
    this.child?.kill('SIGKILL');
    await this.exited;
  }

  /** Asks it to shut down, and returns its exit code. */
  async terminate(): Promise<number | null> {
    this.child?.kill('SIGTERM');
    this.resume();
    const timer = setTimeout(() => void this.kill(), STOP_TIMEOUT_MS);
    return this.exited.finally(() => clearTimeout(timer));
  }

  /** Kills it if it runs, and starts it on the same port and data. */
  async restart(): Promise<void> {
    await this.kill();
    await this.start();
  }

  private spawn({ file, args, ...options }: Command): void {
    // In a process group of its own, so that Ctrl-C reaches only us and we choose the order.
    const child = spawn(file, args, {
      ...options,
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    const revoke = child.pid ? leaveWill('kill -KILL "$1"', String(child.pid)) : undefined;
    const record = (text: string): void => {
      this.logs += text;
      if (this.logs.length > 2 * KEPT_LOG_CHARACTERS) {
        this.logs = this.logs.slice(-KEPT_LOG_CHARACTERS);
      }
    };
    this.logs = '';
    this.child = child;
    child.stdout.setEncoding('utf8').on('data', record);
    child.stderr.setEncoding('utf8').on('data', record);
    child.on('error', (error) => record(error.message));
    this.exited = new Promise((resolve) => {
      child.once('close', (code) => {
        revoke?.();
        this.child = undefined;
        resolve(code);
      });
    });
  }
}

/**
 * Blocks until a SIGSTOP has taken effect. Linux gives the signal to one thread, which then stops
 * the others. On a busy machine, those can answer requests until that thread gets its turn.
 */
function untilStopped(pid: number): void {
  const file = `/proc/${pid}/status`;
  const giveUpAt = performance.now() + FREEZE_TIMEOUT_MS;
  // Our child's file stays even if it dies, until our event loop has run again.
  while (existsSync(file) && performance.now() < giveUpAt) {
    if (/^State:\s+[TZ]/m.test(readFileSync(file, 'utf8'))) return;
    Atomics.wait(NEVER_NOTIFIED, 0, 0, 1);
  }
}

import { type Command, ManagedProcess } from '../launcher/managed-process.js';
import { breakwaterCommand, type Env } from './breakwater-command.js';

/** One `breakwater demo` in a process of its own, known by what it prints. */
export class Demo extends ManagedProcess {
  constructor(
    readonly data: string,
    private readonly options: { count?: number; env?: Env } = {},
  ) {
    super();
  }

  get dashboardLink(): string {
    return this.printed('Dashboard');
  }

  get apiKey(): string {
    return this.printed('API key');
  }

  /** What a further instance needs to join it. */
  get stores(): Env {
    return { DATABASE_URL: this.printed('MySQL'), REDIS_URL: this.printed('Redis') };
  }

  get ports(): number[] {
    return [...new Set(this.logs.match(/(?<=127\.0\.0\.1:)\d+/g))].map(Number);
  }

  protected command(): Command {
    // These lead to the servers that the launcher has already downloaded.
    const { HOME, XDG_CACHE_HOME } = process.env;
    const { count = 20, env } = this.options;
    const args = ['demo', '--count', String(count), '--data', this.data];
    return breakwaterCommand(args, { PORT: '0', HOME, XDG_CACHE_HOME, ...env });
  }

  protected isReady(): boolean {
    return this.logs.includes('Ctrl-C stops it');
  }

  private printed(label: string): string {
    return new RegExp(`^  ${label} +(\\S+)`, 'm').exec(this.logs)![1]!;
  }
}

import { join } from 'node:path';
import { type Command, ManagedProcess } from '../../../src/tools/launcher/managed-process.js';
import { freePort, LOOPBACK } from '../../../src/tools/launcher/ports.js';
import { atEndOfFile, freshProxy, HttpClient, type TcpProxy } from '../../support/index.js';

/** Matches a query for the blog's own rows, on the wire. It leaves out Breakwater's probes. */
export const BLOG_QUERY = /(?<! AS hex )FROM [`"]?(articles|tags|users)\b/;
const API_TOKEN = 'token';

interface Settings {
  folder: string;
  databaseUrl: string;
  redisUrl: string;
  /** With `off`, every read runs its query. */
  cache: 'strong' | 'off';
}

/** The blog in a process of its own, with the settings of `test-settings.cjs`. */
export class BlogInstance extends ManagedProcess {
  readonly http: HttpClient;
  /** Counted on their way to the database, so that a hit is not the library's own claim. */
  queries = 0;

  private constructor(
    private readonly settings: Settings,
    private readonly port: number,
    readonly databaseProxy: TcpProxy,
  ) {
    super();
    this.http = new HttpClient(`http://${LOOPBACK}:${port}`, { apiKey: API_TOKEN });
    // This hold matches nothing. It only gets to see each request.
    databaseProxy.holdRequest((text) => {
      if (BLOG_QUERY.test(text)) this.queries++;
      return false;
    });
  }

  static async start(settings: Settings): Promise<BlogInstance> {
    const proxy = await freshProxy(settings.databaseUrl);
    const instance = new BlogInstance(settings, await freePort(), proxy);
    atEndOfFile(() => instance.kill().then(() => instance.http.close()));
    await instance.start();
    return instance;
  }

  /** Gives the body, or nothing for a 404. */
  async read(path: string) {
    const reply = await this.http.get(encodeURI(path));
    if (reply.status === 404) return undefined;
    if (reply.status !== 200) throw new Error(`${path}: ${reply.text}\n${this.logs.slice(-2000)}`);
    const body = JSON.parse(reply.text);
    // The app asks for an article's tags in no particular order.
    body.tags?.sort((a, b) => a.id - b.id);
    return body;
  }

  protected command(): Command {
    const { folder, redisUrl, cache } = this.settings;
    return {
      file: process.execPath,
      args: ['--require', join(import.meta.dirname, 'test-settings.cjs'), 'dist/main.js'],
      cwd: folder,
      env: {
        DATABASE_URL: this.databaseProxy.url,
        REDIS_URL: redisUrl,
        PORT: String(this.port),
        BLOG_CACHE: cache,
        API_TOKEN,
      },
    };
  }

  protected isReady(): Promise<boolean> {
    return this.http.get('/').then(
      () => true,
      () => false,
    );
  }
}

import { cp, lstat, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from '../../../src/tools/launcher/programs.js';
import { freshFolder } from '../../support/index.js';

// npm hands its settings to scripts, and this checkout's are not the project's.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|config_local)_/.test(name)),
);

/** Somebody else's npm project, in a temporary folder. */
export class Project {
  constructor(readonly folder: string) {}

  static async create(): Promise<Project> {
    return new Project(await freshFolder());
  }

  /** Gives all that the command printed. If it fails, the error has that too. */
  async run(command: string, args: string[], more = {}): Promise<string> {
    const options = { cwd: this.folder, env: { ...env, ...more } };
    const { stdout, stderr } = await run(command, args, options).catch((error) => {
      throw new Error(`${error.message}\n${error.stdout}`);
    });
    return stdout + stderr;
  }

  /** For work that takes a whole core, so that it does not starve the test that runs beside it. */
  runGently(command: string, args: string[]): Promise<string> {
    return this.run('nice', ['-n', '15', command, ...args]);
  }

  /** A conflict between peers fails it, whatever the developer's npm is set to. */
  install(...packages: string[]): Promise<string> {
    const strictly = ['--no-force', '--no-legacy-peer-deps', '--strict-peer-deps', '--save-exact'];
    const quickly = ['--prefer-offline', '--ignore-scripts', '--no-audit', '--no-fund'];
    return this.runGently('npm', ['install', ...strictly, ...quickly, ...packages]);
  }

  /** Copies a folder of files in, and passes the text of each through `edit`. */
  async copy(from: string, to: string, edit = (text: string) => text): Promise<void> {
    await cp(from, join(this.folder, to), { recursive: true });
    for (const file of await readdir(from)) {
      await this.write(join(to, file), edit(await readFile(join(from, file), 'utf8')));
    }
  }

  write(file: string, content: string | object): Promise<void> {
    const text = typeof content === 'string' ? content : JSON.stringify(content);
    return writeFile(join(this.folder, file), text);
  }

  async versionOf(name: string): Promise<string> {
    const manifest = join(this.folder, 'node_modules', name, 'package.json');
    return JSON.parse(await readFile(manifest, 'utf8')).version;
  }

  /** What `node_modules` takes on a disk with blocks of 4 KB, which is more than its files' sizes. */
  async installedBytes(): Promise<number> {
    const modules = join(this.folder, 'node_modules');
    const paths = await readdir(modules, { recursive: true });
    const entries = await Promise.all(paths.map((path) => lstat(join(modules, path))));
    return entries.reduce((sum, { size }) => sum + Math.ceil(size / 4096) * 4096, 0);
  }
}

import { rename } from 'node:fs/promises';
import { join } from 'node:path';
import { type Command, ManagedProcess } from '../../../src/tools/launcher/managed-process.js';
import { atEndOfFile, HttpClient } from '../../support/index.js';
import { Project } from './project.js';

const DECORATORS = { experimentalDecorators: true, emitDecoratorMetadata: true };

/** Installs a stack and the core. The host app goes in twice: as CommonJS and as an ES module. */
export async function createHost({ packages, major }, tarball: string): Promise<Project> {
  const project = await Project.create();
  await project.write('package.json', { private: true, dependencies: packages });
  await project.install(tarball);

  const source = join(import.meta.dirname, 'host');
  await project.copy(source, 'module');
  // CommonJS projects leave the extension out, and Jest would not find the file with it.
  await project.copy(source, 'commonjs', (text) => text.replaceAll(".js';", "';"));
  for (const type of ['commonjs', 'module']) {
    await project.write(`${type}/package.json`, { type });
    const folder = join(project.folder, type);
    await rename(join(folder, 'own-tests.ts'), join(folder, 'app.spec.ts'));
    if (major < 12) continue;
    const asItIs = 'export const forTerminus = <const Report>(report: Report) => report;';
    await project.write(`${type}/terminus.ts`, asItIs);
  }
  await project.write('tsconfig.build.json', {
    compilerOptions: {
      ...DECORATORS,
      module: 'nodenext',
      target: 'es2022',
      types: ['node'],
      strict: true,
      skipLibCheck: true,
    },
  });
  return project;
}

/** Runs the host's tests in Jest, with the settings that `nest new` gives that version of Nest. */
export async function runInJest(project: Project, major: number, env: object): Promise<string> {
  const ofVersion =
    major === 10
      ? { module: 'commonjs', target: 'es2021' }
      : { module: 'nodenext', target: 'es2023', isolatedModules: true };
  const compilerOptions = { ...DECORATORS, ...ofVersion, skipLibCheck: true };
  await project.write('tsconfig.json', { compilerOptions, include: ['commonjs'] });
  await project.write('jest.config.json', {
    moduleFileExtensions: ['js', 'json', 'ts'],
    rootDir: 'commonjs',
    testRegex: '.*\\.spec\\.ts$',
    transform: { '^.+\\.(t|j)s$': 'ts-jest' },
    testEnvironment: 'node',
  });
  const cache = `--cacheDirectory=${join(project.folder, '.jest')}`;
  return project.run(process.execPath, ['node_modules/jest/bin/jest.js', cache], env);
}

/** Runs the host's compiled tests in Node's own runner, under the names that Jest gives its hooks. */
export async function runInNode(project: Project, env: object): Promise<string> {
  await project.write(
    'globals.mjs',
    `import { after, before, it } from 'node:test';
    Object.assign(globalThis, { it, beforeAll: (hook) => before(hook), afterAll: after });`,
  );
  const args = ['--test-reporter=tap', '--import=./globals.mjs', 'built/module/app.spec.js'];
  return project.run(process.execPath, args, env);
}

/** Checks the types, and compiles into `built`, so that Jest finds no `.js` beside a `.ts`. */
export async function build(project: Project): Promise<string> {
  const tsc = ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.build.json', '--outDir', 'built'];
  const printed = await project.runGently(process.execPath, tsc);
  await project.write('built/module/package.json', { type: 'module' });
  return printed;
}

export class HostApp extends ManagedProcess {
  http!: HttpClient;

  private constructor(private readonly given: Command) {
    super();
  }

  static async start(project: Project, { format, adapter }, env: object): Promise<HostApp> {
    const args = [`built/${format}/main.js`, adapter];
    const app = new HostApp({ file: process.execPath, args, cwd: project.folder, env: { ...env } });
    atEndOfFile(() => app.kill());
    await app.start();
    app.http = new HttpClient(app.url!);
    atEndOfFile(() => app.http.close());
    return app;
  }

  private get url(): string | undefined {
    return /Listening on (\S+)\n/.exec(this.logs)?.[1];
  }

  protected command(): Command {
    return this.given;
  }

  protected isReady(): boolean {
    return this.url !== undefined;
  }
}

import { cp, mkdir, readFile, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { run } from '../../../src/tools/launcher/programs.js';
import { ensureBuilt, freshFolder } from '../../support/index.js';

const ROOT = join(import.meta.dirname, '../../..');
export const BLOG = join(ROOT, 'examples/blog');
/** The command that wrote the blog's second migration. */
export const SETUP = ['setup', 'users', 'tags', 'articles', 'article_tags'];

export const isGenerated = (migration: string): boolean => migration.includes('-breakwater');

export function copyBlog(folder: string): Promise<void> {
  const filter = (path: string): boolean => !/\/(node_modules|dist)$/.test(path);
  return cp(BLOG, folder, { recursive: true, filter });
}

/**
 * A copy of the blog. Its packages are links to this checkout's, which saves an install.
 * `test/package` tries the blog on the real tarball.
 */
export async function linkedBlog(): Promise<string> {
  const folder = await freshFolder();
  await Promise.all([ensureBuilt(), copyBlog(folder)]);
  const manifest = JSON.parse(await readFile(join(folder, 'package.json'), 'utf8'));
  for (const name of Object.keys({ ...manifest.dependencies, ...manifest.devDependencies })) {
    const link = join(folder, 'node_modules', name);
    await mkdir(dirname(link), { recursive: true });
    await symlink(join(ROOT, 'node_modules', name), link);
  }
  await symlink(ROOT, join(folder, 'node_modules/nestjs-breakwater'));
  return folder;
}

export async function builtBlog(): Promise<string> {
  const folder = await linkedBlog();
  await compile(folder, '--noCheck');
  return folder;
}

export async function compile(folder: string, ...flags: string[]): Promise<void> {
  const tsc = join(ROOT, 'node_modules/typescript/bin/tsc');
  await run(process.execPath, [tsc, '-p', folder, ...flags]).catch(({ stdout }) => {
    throw new Error(`The blog does not compile:\n${stdout}`);
  });
}

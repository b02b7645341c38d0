import { existsSync } from 'node:fs';
import { pathToFileURL } from 'node:url';

/** CommonJS has its exports under `default`. A list counts as its items. */
export async function exportsOf(file: string): Promise<unknown[]> {
  if (/\.[cm]?ts$/.test(file))
    throw new Error(`Build ${file} first, and name the JavaScript file.`);
  if (!existsSync(file))
    throw new Error(`There is no file ${file}. Build your app first, or correct the path.`);
  const module: { default?: object } = await import(pathToFileURL(file).href);
  return [...Object.values(module), ...Object.values(module.default ?? {})].flat();
}

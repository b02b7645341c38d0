import { existsSync, readFileSync } from 'node:fs';
import { parse } from 'dotenv';

/**
 * Adds the file's variables to `env`. One that is already set wins. Node's own parser would lose
 * the variable after a line that is none, such as `; a note`.
 */
export function loadEnvFile(file: string, env: NodeJS.ProcessEnv): void {
  if (!existsSync(file)) return;
  // dotenv also reads `NAME: value`, and would take the line after a heading, `Keys:`, as a value.
  const text = readFileSync(file, 'utf8').replace(/^\s*[\w.-]+:$/gm, '');
  for (const [name, value] of Object.entries(parse(text))) env[name] ??= value;
}

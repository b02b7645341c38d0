import { existsSync, readFileSync } from 'node:fs';
import { parseEnv } from 'node:util';

/** Adds the file's variables to `env`. One that is already set wins. */
export function loadEnvFile(file: string, env: NodeJS.ProcessEnv): void {
  if (!existsSync(file)) return;
  // `process.loadEnvFile` would make a byte-order mark part of the first name. The decoder drops it.
  const text = new TextDecoder().decode(readFileSync(file));
  // After a line of spaces, Node 20's parser loses the next variable without a word.
  const lines = text.split(/[\r\n]/).map((line) => line.trim());
  for (const [name, value] of Object.entries(parseEnv(lines.join('\n')))) env[name] ??= value;
}

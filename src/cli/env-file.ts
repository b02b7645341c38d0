import { existsSync, readFileSync } from 'node:fs';
import { parseEnv } from 'node:util';

/** Adds the file's variables to `env`. One that is already set wins. */
export function loadEnvFile(file: string, env: NodeJS.ProcessEnv): void {
  if (!existsSync(file)) return;
  // `process.loadEnvFile` would make a byte-order mark part of the first name. The decoder drops it.
  const text = new TextDecoder().decode(readFileSync(file));
  for (const [name, value] of Object.entries(parseEnv(text))) env[name] ??= value;
}

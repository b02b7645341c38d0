import { readFileSync } from 'node:fs';
import { z } from 'zod';

export type Environment = Record<string, string | undefined>;

/** Names each bad variable and what is allowed. It never quotes a value, which may be a secret. */
export class ConfigError extends Error {
  constructor(readonly problems: string[]) {
    super(['The configuration is not valid:', ...problems].join('\n  '));
  }
}

/** Spaces around a value are dropped, and an empty value counts as not set. */
export function parseEnvironment<T>(schema: z.ZodType<T>, env: Environment): T {
  const trimmed = Object.entries(env).map(([name, value]) => [name, value?.trim() || undefined]);
  const result = schema.safeParse(Object.fromEntries(trimmed));
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) => `${String(path[0])} ${message}`);
  throw new ConfigError([...new Set(problems)]);
}

/** Reports a variable that is valid alone, but not beside the others. */
export function refuse(context: z.RefinementCtx, name: string, message: string): never {
  context.addIssue({ code: 'custom', path: [name], message });
  return z.NEVER;
}

/** A variable that `read` understands. Where it throws or returns nothing, `allowed` is shown. */
export function variable<T>(allowed: string, read: (text: string) => T | undefined): z.ZodType<T> {
  return z.string(`is required: set it to ${allowed}`).transform((text, context) => {
    try {
      const value = read(text);
      if (value !== undefined) return value;
    } catch {
      // What a parser throws may quote the value.
    }
    context.addIssue({ code: 'custom', message: `must be ${allowed}` });
    return z.NEVER;
  });
}

export function integer(min: number, max: number): z.ZodType<number> {
  return variable(`a whole number from ${min} to ${max}`, (text) => {
    const value = /^\d[\d_]*(e\d+)?$/i.test(text) ? Number(text.replaceAll('_', '')) : NaN;
    return value >= min && value <= max ? value : undefined;
  });
}

/** Finds a name whatever its letter case, hyphens and underscores. */
export function findName<Name extends string>(
  names: readonly Name[],
  text: string,
): Name | undefined {
  const fold = (name: string): string => name.toLowerCase().replace(/[-_ ]/g, '');
  return names.find((name) => fold(name) === fold(text));
}

export function choice<const Name extends string>(names: readonly Name[]): z.ZodType<Name> {
  return variable(`one of ${names.join(', ')}`, (text) => findName(names, text));
}

export const onOrOff = variable('on or off', (text) => {
  if (findName(['on', 'true', 'yes', '1'], text)) return true;
  return findName(['off', 'false', 'no', '0'], text) ? false : undefined;
});

export function list<T>(allowed: string, read: (item: string) => T | undefined): z.ZodType<T[]> {
  return variable(`a comma-separated list of ${allowed}`, (text) => {
    const items = text.split(',').map((item) => item.trim());
    const values = items.filter(Boolean).map(read);
    return values.length > 0 && values.every((value) => value !== undefined) ? values : undefined;
  });
}

/** The certificates themselves, read from the path that the variable holds. */
export const caFile = variable('the path of a readable file of PEM certificates', (path) => {
  const pem = readFileSync(path, 'utf8');
  return pem.includes('-----BEGIN CERTIFICATE-----') ? pem : undefined;
});

/** A URL's host as a socket wants it: an IPv6 address loses its brackets. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[(.*)\]$/, '$1');
}

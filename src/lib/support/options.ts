import { z } from 'zod';

/**
 * Injects the checked options of `forRoot`. Each class declares the type of the part that it reads.
 */
export const BREAKWATER_OPTIONS = Symbol('BreakwaterOptions');

/** Throws an error that lists every wrong option, and what each must be. That stops the boot. */
export function checkOptions(subject: string, schema: z.ZodType, options: unknown): void {
  const { error } = schema.safeParse(options);
  if (!error) return;
  const faults = error.issues.map((issue) =>
    issue.code === 'unrecognized_keys'
      ? `there is no option ${issue.keys.map((key) => [...issue.path, key].join('.')).join(' or ')}`
      : `${issue.path.join('.') || 'the options'} must be ${issue.message}`,
  );
  throw new Error(`${subject}: ${faults.join('; ')}.`);
}

export function numberFrom(least: number): z.ZodOptional {
  const rule = `a number, ${least} or more`;
  return z.number(rule).min(least, rule).optional();
}

export function oneOf(choices: readonly string[]): z.ZodType {
  return z.enum(choices, `one of ${choices.join(', ')}`);
}

export const aFunction = z.custom((value) => typeof value === 'function', 'a function');

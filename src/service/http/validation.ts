import { HttpStatus, type ArgumentMetadata, type PipeTransform } from '@nestjs/common';
import { z } from 'zod';
import { ProblemException } from './problem.js';

const MAX_ERRORS_SHOWN = 20;

export interface FieldError {
  /** As in JavaScript: `price`, `items[3].images[0]`. */
  field: string;
  message: string;
}

/** A problem's `detail`, from the first few of its causes. */
export function sentenceOf(causes: string[]): string {
  const more = causes.length > MAX_ERRORS_SHOWN ? ['and more'] : [];
  return `${[...causes.slice(0, MAX_ERRORS_SHOWN), ...more].join('; ')}.`;
}

export function invalidRequest(errors: FieldError[]): ProblemException {
  const shown = errors.slice(0, MAX_ERRORS_SHOWN);
  const detail = sentenceOf(errors.map(({ field, message }) => `${field} ${message}`));
  return new ProblemException(HttpStatus.BAD_REQUEST, 'invalid-request', detail, { errors: shown });
}

/** A schema's messages continue a sentence that starts with the field's name. */
export function valid<T>(schema: z.ZodType<T>): PipeTransform<unknown, T> {
  return {
    transform(input: unknown, { type }: ArgumentMetadata): T {
      if (input === undefined) {
        throw invalidRequest([{ field: type, message: 'is empty: send a JSON object' }]);
      }
      const result = schema.safeParse(input);
      if (result.success) return result.data;
      const issues = result.error.issues.slice(0, MAX_ERRORS_SHOWN + 1);
      throw invalidRequest(issues.flatMap((issue) => fieldErrors(issue, type)));
    },
  };
}

function fieldErrors(issue: z.core.$ZodIssue, whole: string): FieldError[] {
  if (issue.code !== 'unrecognized_keys') {
    return [{ field: z.core.toDotPath(issue.path) || whole, message: issue.message }];
  }
  return issue.keys.slice(0, MAX_ERRORS_SHOWN + 1).map((key) => ({
    field: z.core.toDotPath([...issue.path, key.slice(0, 64)]),
    message: 'is not a known field',
  }));
}

/** One message for every way in which a field can be wrong, so that it says what is right. */
export function mustBe(what: string): { error: (issue: { input?: unknown }) => string } {
  return { error: ({ input }) => (input === undefined ? 'is required' : `must be ${what}`) };
}

/** What `mustBe` was told for this schema, if it was used. */
export function ruleOf(schema: z.core.$ZodType): string | undefined {
  const message = schema._zod.def.error?.({ input: null } as never);
  return typeof message === 'string' ? /^must be (.+)/.exec(message)?.[1] : undefined;
}

/** Room for any number or code, with leading zeros to spare. */
export const MAX_TOKEN_LENGTH = 64;

/** Trimmed text. If it is too long, the checks that follow are skipped: zod would run them all. */
export function shortText(max: number, rule: ReturnType<typeof mustBe>): z.ZodString {
  return z
    .string(rule)
    .trim()
    .max(max, { ...rule, abort: true });
}

/** Takes `5` and `"5"`, and nothing that `Number` would also turn into a number, like `null`. */
export function wholeNumber(min: number, max: number): z.ZodType<number> {
  const rule = mustBe(`a whole number from ${min} to ${max}`);
  return z.preprocess(
    digitsAsNumber,
    z
      .int({ ...rule, abort: true })
      .min(min, rule)
      .max(max, rule),
  );
}

function digitsAsNumber(input: unknown): unknown {
  const text = typeof input === 'string' ? input.trim() : '';
  return text.length <= MAX_TOKEN_LENGTH && /^\d+$/.test(text) ? Number(text) : input;
}

/** Counts first: zod would check every item of a list before it looked at the length. */
export function listOf<T>(item: z.ZodType<T>, max: number, what: string): z.ZodType<T[]> {
  const rule = mustBe(`a list of at most ${max} ${what}`);
  return z.preprocess(
    (input) => (Array.isArray(input) && input.length > max ? null : input),
    z.array(item, rule).meta({ maxItems: max }),
  );
}

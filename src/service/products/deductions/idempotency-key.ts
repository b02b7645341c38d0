import { createParamDecorator } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import { invalidRequest } from '../../http/validation.js';

/** Many clients use the second name. If it were ignored, their retries would sell again. */
const HEADERS = ['idempotency-key', 'x-idempotency-key'];

/** The request's key, if it has one. Node would join a repeated header into a different key. */
export const IdempotencyKey = createParamDecorator((_: unknown, context): string | undefined => {
  const { headersDistinct } = context.switchToHttp().getRequest<FastifyRequest>().raw;
  const sent = HEADERS.map((name) => headersDistinct[name]).find(Boolean) ?? [];
  const [key, other] = new Set(sent.map(parseKey));
  return other === undefined ? key : refuse('must be sent once');
});

/**
 * The IETF draft quotes the key, and most clients do not. Both spellings are the same key. Spaces
 * inside the quotes are part of it.
 */
function parseKey(header: string): string {
  const key = /^"(.*)"$/.exec(header)?.[1]?.replace(/\\(["\\])/g, '$1') ?? header;
  const isValid = /^[ -~]{1,255}$/.test(key) && key.trim();
  return isValid ? key : refuse('must be 1 to 255 printable ASCII characters');
}

function refuse(message: string): never {
  throw invalidRequest([{ field: 'Idempotency-Key', message }]);
}

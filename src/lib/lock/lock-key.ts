import { type ExecutionContext, HttpStatus } from '@nestjs/common';
import { BreakwaterException } from '../support/breakwater.exception.js';
import type { HttpRequest } from '../support/http.js';
import type { Call } from '../nest/calls/call.js';
import type { LockedRoute } from './locked-route.js';

const MAX_KEY_LENGTH = 512;

export function keyOfRequest(route: LockedRoute, execution: ExecutionContext): string {
  const { key = 'id' } = route;
  const request = execution.getArgByIndex<HttpRequest>(0);
  return checked(route, typeof key === 'string' ? request.params[key] : key(request, execution));
}

export function keyOfCall(
  route: LockedRoute,
  { input }: Call,
  execution: ExecutionContext,
): string {
  const { key } = route;
  if (typeof key === 'function') return checked(route, key(input, execution));
  if (key === undefined && typeof input !== 'object') return checked(route, input);
  return checked(route, (key ?? 'id').split('.').reduce(fieldOf, input));
}

function fieldOf(value: unknown, name: string): unknown {
  return typeof value === 'object' && value !== null ? Reflect.get(value, name) : undefined;
}

/** An object is refused: as text, all objects would be the same key. */
function checked({ name, parseKey }: LockedRoute, value: unknown): string {
  const raw = typeof value === 'number' || typeof value === 'bigint' ? String(value) : value;
  if (typeof raw === 'string') {
    const parsed = parseKey ? parseKey(raw) : raw;
    if (parsed && parsed.length <= MAX_KEY_LENGTH) return parsed;
  }
  const message = `The ${name} lock needs a key of 1 to ${MAX_KEY_LENGTH} characters.`;
  throw new BreakwaterException(HttpStatus.BAD_REQUEST, 'invalid-key', message);
}

import { HttpStatus } from '@nestjs/common';
import type { FastifyInstance, FastifyReply } from 'fastify';

/** What every read says by itself: a browser or proxy must ask again before it uses its copy. */
export const ASK_AGAIN = 'no-cache';

/**
 * Replaces the `Cache-Control` of the reads that others may keep. It looks at the finished answer, so
 * one rule covers a single product, a list and the fast path.
 */
export function setCacheControl(fastify: FastifyInstance, directives: string): void {
  // Every hook costs every request.
  if (directives === ASK_AGAIN) return;
  // `no-cache` still lets a browser or proxy store the answer, so it must not weaken `no-store`.
  const isStricter = directives.includes('no-store');
  fastify.addHook('onSend', (_request, reply, payload, done) => {
    if (reply.hasHeader('cache-status') && (isStricter || isCurrent(reply))) {
      reply.header('cache-control', directives);
    }
    done(null, payload);
  });
}

/** A stale answer or an error that a CDN kept would outlast the outage that caused it. */
function isCurrent(reply: FastifyReply): boolean {
  const isSuccess = [HttpStatus.OK, HttpStatus.NOT_MODIFIED].includes(reply.statusCode);
  return isSuccess && !String(reply.getHeader('cache-status')).includes('detail=stale');
}

import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { FastifyReply } from 'fastify';

type Reply = FastifyAdapter['reply'];

/**
 * Nest's adapter, with a shortcut for a body that is text already, as a cached one is. Nest first
 * checks whether a body is a file, a stream or an error, and that is a noticeable part of a hit.
 */
export class TextAdapter extends FastifyAdapter {
  override reply(...[reply, body, status]: Parameters<Reply>): ReturnType<Reply> {
    const isPlainText = typeof body === 'string' && status === undefined;
    return isPlainText ? (reply as FastifyReply).send(body) : super.reply(reply, body, status);
  }
}

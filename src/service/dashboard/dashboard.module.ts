import { join } from 'node:path';
import { Module, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyAdapter } from '@nestjs/platform-fastify';
import fastifyStatic from '@fastify/static';
import type { FastifyReply } from 'fastify';

/** The page holds an admin key and shows what users wrote, so it may run only its own files. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ');

const HEADERS = {
  'content-security-policy': POLICY,
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
};

/** Serves the files in `public`. They hold no data: the page asks `/admin/stats`, with a key. */
@Module({})
export class DashboardModule implements OnModuleInit {
  constructor(private readonly host: HttpAdapterHost<FastifyAdapter>) {}

  onModuleInit(): void {
    this.host.httpAdapter.getInstance().register(fastifyStatic, {
      root: join(import.meta.dirname, 'public'),
      prefix: '/dashboard/',
      // One route for each file, so that no path is ever looked up on the disk.
      wildcard: false,
      decorateReply: false,
      setHeaders: (reply: FastifyReply) => void reply.headers(HEADERS),
    });
  }
}

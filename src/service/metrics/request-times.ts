import { Injectable } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyAdapter } from '@nestjs/platform-fastify';
import type { onResponseHookHandler } from 'fastify';
import { bucketOf, emptyHistogram } from './latency.js';

export interface RouteTimes {
  method: string;
  /** The pattern, such as `/products/:id`, and never a request's own path. */
  route: string;
  histogram: number[];
  totalMs: number;
  statuses: Map<number, number>;
}

/**
 * Times every answer. Each route gets a hook of its own, which already holds the route's counts,
 * so a request costs three additions, and no label object or promise.
 */
@Injectable()
export class RequestTimes {
  readonly routes: RouteTimes[] = [];

  constructor({ httpAdapter }: HttpAdapterHost<FastifyAdapter>) {
    httpAdapter.getInstance().addHook('onRoute', (route) => {
      const hook = this.hookFor(String(route.method), route.url);
      route.onResponse = [route.onResponse ?? [], hook].flat();
    });
  }

  private hookFor(method: string, route: string): onResponseHookHandler {
    const statuses = new Map<number, number>();
    const times = { method, route, histogram: emptyHistogram(), totalMs: 0, statuses };
    this.routes.push(times);
    return (_request, { elapsedTime, statusCode }, done) => {
      times.histogram[bucketOf(elapsedTime)]!++;
      times.totalMs += elapsedTime;
      statuses.set(statusCode, (statuses.get(statusCode) ?? 0) + 1);
      done();
    };
  }
}

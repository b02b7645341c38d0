import { Controller, Get } from '@nestjs/common';
import { Throttle, ThrottleModule, Throttles } from '../../src/lib/index.js';
import { breakwaterOn, startHostApp } from '../support/host-app.js';

/** One route, `/NAME`, for each policy. A request's client is its `x-client` header. */
export async function startThrottledApp(redis, policies, { breakwater, ...options } = {}) {
  const controllers = Object.keys(policies).map((name) => {
    @Controller(name)
    class ThrottledController {
      @Get()
      @Throttle(name)
      answer() {
        return 'ok';
      }
    }
    return ThrottledController;
  });
  const throttle = ThrottleModule.forRoot({
    policies,
    clientOf: (request) => request.headers['x-client'],
  });
  const imports = [breakwaterOn(redis, breakwater), throttle];
  const host = await startHostApp({ imports, controllers }, options);
  const ask = (policy, client) => host.http.get(`/${policy}`, { 'x-client': client });
  return { ...host, ask, throttles: host.app.get(Throttles) };
}

export async function countAdmitted(count, ask) {
  const replies = await Promise.all(Array.from({ length: count }, (_, index) => ask(index)));
  expect(replies.filter(({ status }) => status !== 200 && status !== 429)).toEqual([]);
  return replies.filter(({ status }) => status === 200).length;
}

/** Asks without HTTP, for tests that need more requests than a socket carries quickly. */
export async function isAdmitted(throttle, request) {
  const response = { header: () => undefined };
  return (
    throttle.admitNow(request, response) || throttle.admit(request, response).catch(() => false)
  );
}

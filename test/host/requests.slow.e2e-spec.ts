import { All, Controller, Injectable } from '@nestjs/common';
import { currentRequest } from '../../src/lib/host/requests.js';
import { BreakwaterModule, Cacheable } from '../../src/lib/index.js';
import { ADAPTERS, breakwaterOn, startHostApp } from '../support/host-app.js';
import { waitFor } from '../support/index.js';
import { notesStores } from '../support/notes-app.js';

@Injectable()
class Finder {
  @Cacheable({ dependsOn: () => [] })
  async find() {}
}

describe.each(ADAPTERS)('the context of a request, on %s', (adapter) => {
  async function start(providers) {
    const seen = { middleware: [], handler: [], afterwards: [] };

    @Controller()
    class Routes {
      @All('any')
      async any() {
        seen.handler.push(currentRequest());
        setTimeout(() => seen.afterwards.push(currentRequest()), 20);
        return 'ok';
      }
    }

    // Like some body parsers, it goes on from an event of the body.
    const middleware = (request, _response, next) => {
      seen.middleware.push(currentRequest());
      if (request.method !== 'DELETE') return next();
      request.on('end', () => next()).resume();
    };
    const { redis, dataSource } = await notesStores();
    const imports = [breakwaterOn(redis, { dataSource }), BreakwaterModule.forFeature([])];
    const { http } = await startHostApp(
      { imports, providers, controllers: [Routes] },
      { adapter, beforeInit: (app) => app.use(middleware) },
    );
    return { http, seen };
  }

  it("lasts from the app's first middleware to the end of the response", async () => {
    const { http, seen } = await start([Finder]);
    await http.get('/any');
    await http.send('POST', '/any', { text: 'x'.repeat(90_000) });
    await http.send('DELETE', '/any');
    await http.get('/any');

    expect(seen.handler.map(({ onlyReads }) => onlyReads)).toEqual([true, false, false, true]);
    expect(new Set(seen.handler).size).toBe(4);
    seen.handler.forEach((request, index) => expect(seen.middleware[index]).toBe(request));
    await waitFor(() => seen.afterwards.length === 4);
    expect(seen.afterwards.filter(Boolean)).toEqual([]);
  });

  it('is not entered in an app that has no use for it', async () => {
    const { http, seen } = await start([]);
    await http.get('/any');
    expect(seen.handler).toEqual([undefined]);
  });
});

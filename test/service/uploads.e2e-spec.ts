import { draft, expectProblem, startApp, type TestApp } from '../support/app.js';
import { API_KEY } from '../support/index.js';
import { refusals } from '../support/metrics.js';
import { head, rawClient } from '../support/raw-client.js';

const MIB = 2 ** 20;
const JSON_BODY = { 'content-type': 'application/json' };
const KEY = { authorization: `Bearer ${API_KEY}` };

let app: TestApp;
beforeAll(async () => {
  app = await startApp();
});

describe('a body that nobody will use', () => {
  it.each([
    ['POST /products/bulk', 401],
    ['POST /products', 401],
    ['PATCH /products/1', 401],
    ['POST /products/1/deductions', 401],
    ['POST /admin/warm-up', 401],
    ['POST /nowhere', 404],
    ['POST /products/1', 405],
  ])('is not waited for: %s gets %i from the headers alone', async (line, status) => {
    const client = await rawClient(app.url);
    client.socket.write(head(line, { ...JSON_BODY, 'content-length': 1000 }));
    expect(await client.answers()).toEqual([status]);
  });

  it.each([
    ['POST /products/bulk', 401],
    ['GET /products/1', 200],
  ])('is not read if it is large: %s gets %i, and the connection ends', async (line, status) => {
    let serverSide;
    app.nest.getHttpServer().once('connection', (socket) => (serverSide = socket));
    const client = await rawClient(app.url);
    client.socket.write(head(line, { ...JSON_BODY, 'content-length': 4 * MIB }));
    client.socket.write(Buffer.alloc(4 * MIB, ' '));
    await client.closed();

    expect(client.statuses()).toEqual([status]);
    expect(client.received).toMatch(/^connection: close/im);
    expect(serverSide.bytesRead).toBeLessThan(MIB);
  });

  it('does not cost an ordinary client its 401', async () => {
    const before = await refusals(app, 'unauthorized');
    const request = app.reader.post('/products/bulk').type('json');
    expectProblem(await request.send(' '.repeat(4 * MIB)), 401, 'unauthorized');
    expect(await refusals(app, 'unauthorized')).toBe(before + 1);
  });
});

it('keeps the connection after a large body that was used, and a small one that was not', async () => {
  const body = JSON.stringify([draft()]).padEnd(MIB);
  const client = await rawClient(app.url);
  client.socket.write(
    head('POST /products/bulk', { ...JSON_BODY, ...KEY, 'content-length': MIB }) + body,
  );
  client.socket.write(`${head('POST /products', { ...JSON_BODY, 'content-length': 2 })}{}`);
  client.socket.write(head('GET /products/1'));
  expect(await client.answers(3)).toEqual([200, 401, 200]);
});

it('ends a silent connection, slow headers and a slow body after the timeout', async () => {
  const impatient = await startApp({ env: { HTTP_TIMEOUT_MS: '1000' } });
  const starts = [
    '',
    'GET /products/1 HTTP/1.1\r\nX-Slow: ',
    head('POST /products', { ...JSON_BODY, ...KEY, 'content-length': 100_000 }),
  ];
  await Promise.all(
    starts.map(async (start) => {
      const client = await rawClient(impatient.url);
      client.socket.write(start);
      const drip = setInterval(() => start && client.socket.write(' '), 130);
      await client.closed().finally(() => clearInterval(drip));
      expect(client.statuses()).toEqual([408]);
      expect(client.received).toContain('within 1000 ms');
    }),
  );
  expect(await refusals(impatient, 'slow-request')).toBe(3);
});

describe('a value that is far too long', () => {
  const long = (character: string) => character.repeat(200_000);

  it.each([
    ['sku', long('x')],
    ['name', long('x')],
    ['description', long('x')],
    ['category', long('x')],
    ['price', long('1')],
    ['currency', long('x')],
    ['status', long('x')],
    ['stock', long('0')],
    ['version', long('0')],
  ])('is refused as %s', async (field, value) => {
    const response = await app.writer.post('/products').send(draft({ [field]: value }));
    const { errors } = expectProblem(response, 400, 'invalid-request');
    expect(errors.map((error) => error.field)).toEqual([field]);
  });

  it('is refused as an id to warm up', async () => {
    const response = await app.writer.post('/admin/warm-up').send({ ids: [`${long('0')}1`] });
    expect(expectProblem(response, 400, 'invalid-request').errors[0].field).toBe('ids[0]');
  });

  const host = (length: number) =>
    Array.from({ length }, (_, at) => String.fromCodePoint(0x4e00 + (at % 20_000))).join('');

  it.each([
    ['of 200,000 characters', `https://${host(200_000)}/a.jpg`],
    ['that fills the URL', `https://${host(2000)}/a.jpg`],
    ['behind a user name', `https://me:secret@${host(2000)}/a.jpg`],
    ['behind spare slashes', `https:/\t/\\/${host(2000)}/a.jpg`],
    ['of another scheme', `ftp://${host(2000)}/a.jpg`],
  ])("never reaches the URL parser as an image's host %s", async (_, url) => {
    const parse = jest.spyOn(URL, 'parse');
    const images = [url, 'https://a.test/'];
    const response = await app.writer.post('/products/bulk').send([draft({ images })]);
    const parsed = parse.mock.calls.map(([text]) => text.slice(0, 20));
    parse.mockRestore();

    expect(parsed).toEqual(['https://a.test/']);
    const { errors } = expectProblem(response, 400, 'invalid-request');
    expect(errors.map(({ field }) => field)).toEqual(['items[0].images[0]']);
  });

  it('is not mistaken for a long path, user name or query', async () => {
    const filler = 'x'.repeat(1900);
    const images = [
      `https://a.test/${filler}`,
      `HTTP://${filler}@a.test`,
      `http://a.test?${filler}`,
    ];
    expect((await app.create({ images })).images).toEqual(images);
  });
});

import { Clients } from './clients.js';

const clients = new Clients((request) => request.headers.authorization);
const idOf = (ip, authorization) => clients.idOf({ ip, headers: { authorization }, params: {} });

describe('Clients', () => {
  it.each([
    ['192.0.2.1', '::ffff:192.0.2.1'],
    ['192.0.2.1', '::FFFF:c000:201'],
    ['192.0.2.1', '192.0.2.1:4711'],
    ['2001:db8:0:1::1', '2001:0DB8:0000:0001:ffff:ffff:ffff:ffff'],
    ['2001:db8:0:1::1', '[2001:db8:0:1::2]:4711'],
    ['fe80::1', 'fe80::2%eth0'],
    [undefined, 'not an address'],
    [undefined, '1'.repeat(65)],
  ])('takes %s and %s for one client', (one, other) => {
    expect(idOf(other)).toBe(idOf(one));
  });

  it.each([
    ['192.0.2.1', '192.0.2.2'],
    ['::ffff:192.0.2.1', '::ffff:192.0.2.2'],
    ['2001:db8:0:1::1', '2001:db8:0:2::1'],
  ])('tells %s from %s', (one, other) => {
    expect(idOf(other)).not.toBe(idOf(one));
  });

  it('knows a named client from any address', () => {
    expect(idOf('192.0.2.1', 'key')).toBe(idOf('192.0.2.2', 'key'));
  });

  it("does not let a name spend an address's quota", () => {
    expect(idOf('192.0.2.2', '192.0.2.1')).not.toBe(idOf('192.0.2.1'));
  });
});

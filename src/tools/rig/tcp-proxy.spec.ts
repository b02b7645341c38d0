import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { atEndOfFile, freshProxy, waitFor } from '../../../test/support/index.js';

async function echoBehindProxy() {
  const server = { heard: '' };
  const listener = createServer((socket) => {
    socket.on('data', (chunk) => (server.heard += chunk)).on('error', () => undefined);
    socket.pipe(socket);
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  atEndOfFile(() => listener.close());
  const proxy = await freshProxy(`tcp://127.0.0.1:${listener.address().port}`);

  const dial = () => {
    const socket = connect(proxy.port, '127.0.0.1').on('error', () => undefined);
    const client = {
      socket,
      heard: '',
      hears: (text) => waitFor(() => client.heard.endsWith(text)),
      echoes: (text) => (socket.write(text), client.hears(text)),
    };
    socket.on('data', (chunk) => (client.heard += chunk));
    atEndOfFile(() => socket.destroy());
    return client;
  };
  return { proxy, server, dial };
}

describe('TcpProxy', () => {
  it('holds one reply after the server has seen the request, and lets others pass', async () => {
    const { proxy, server, dial } = await echoBehindProxy();
    const hold = proxy.holdReply(/load/);
    const client = dial();
    client.socket.write('load');
    await hold.reached;
    expect(server.heard).toBe('load');
    await dial().echoes('load');
    expect(client.heard).toBe('');
    hold.release();
    await client.hears('load');
  });

  it('holds a request, and what follows it, from the server', async () => {
    const { proxy, server, dial } = await echoBehindProxy();
    const hold = proxy.holdRequest((text) => text === 'first');
    const client = dial();
    client.socket.write('first');
    await hold.reached;
    client.socket.write('second');
    await dial().echoes('other');
    expect(server.heard).toBe('other');
    hold.release();
    await client.hears('firstsecond');
  });

  it('holds only on the connection that sent the earlier statement', async () => {
    const { proxy, dial } = await echoBehindProxy();
    const hold = proxy.holdReply(/COMMIT/, { after: /UPDATE/ });
    const writer = dial();
    await writer.echoes('UPDATE');
    await dial().echoes('COMMIT');
    writer.socket.write('COMMIT');
    await hold.reached;
    expect(writer.heard).toBe('UPDATE');
  });

  it('holds every match when asked to', async () => {
    const { proxy, server, dial } = await echoBehindProxy();
    const hold = proxy.holdReply(/load/, { every: true });
    const clients = [dial(), dial()];
    for (const { socket } of clients) socket.write('load');
    await waitFor(() => server.heard === 'loadload');
    await dial().echoes('other');
    expect(clients.map(({ heard }) => heard)).toEqual(['', '']);
    hold.release();
    await Promise.all(clients.map((client) => client.hears('load')));
  });

  it('passes nothing and closes nothing while silent', async () => {
    const { proxy, server, dial } = await echoBehindProxy();
    const client = dial();
    await client.echoes('a');
    proxy.silence();
    client.socket.write('b');
    await sleep(100);
    expect([server.heard, client.socket.closed]).toEqual(['a', false]);
    proxy.restore();
    await client.hears('ab');
  });

  it('strands old connections and serves new ones', async () => {
    const { proxy, server, dial } = await echoBehindProxy();
    const old = dial();
    await old.echoes('a');
    proxy.strand();
    old.socket.write('lost');
    await dial().echoes('b');
    expect([server.heard, old.socket.closed]).toEqual(['ab', false]);
  });

  it('ends old and new connections while cut', async () => {
    const { proxy, dial } = await echoBehindProxy();
    const old = dial();
    await old.echoes('a');
    proxy.cut();
    const refused = dial();
    await waitFor(() => old.socket.closed && refused.socket.closed);
    proxy.restore();
    await dial().echoes('b');
    expect(proxy.connections).toBe(1);
  });

  it('delays replies', async () => {
    const { proxy, dial } = await echoBehindProxy();
    proxy.delayMs = 80;
    const startedAt = performance.now();
    await dial().echoes('a');
    expect(performance.now() - startedAt).toBeGreaterThanOrEqual(80);
  });
});
